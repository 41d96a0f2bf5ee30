"""Opening an ONNX file, and opening it again with room for a batch."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
import onnxruntime
from numpy.typing import NDArray

from situated.controllers.onnx_rows import keeps_rows_apart
from situated.core.errors import InputError
from situated.core.text import brief


def _model(path: Path, *, with_weights: bool) -> Any:
    try:
        return onnx.load(str(path), format="protobuf", load_external_data=with_weights)
    except Exception as error:  # protobuf and onnx share no narrower base
        raise InputError(f"{path.name} is not a readable ONNX model ({brief(str(error))}). Export it again.") from None


def sidecars(path: Path) -> list[str]:
    """The files beside the model that hold its weights."""
    tensors = _model(path, with_weights=False).graph.initializer
    return sorted({entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"})


def _session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # a sum split over threads could change its bits
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_session(path: Path) -> Any:
    for name in sidecars(path):
        if not (path.parent / name).is_file():
            raise InputError(f"{path.name} keeps its weights in {name}, which is missing. Copy it beside the model.")
    try:
        return _session(str(path))
    except Exception as error:
        raise InputError(f"ONNX Runtime cannot load {path.name}: {brief(str(error), 200)} Export it again.") from None


def _every_tensor(model: Any, feed: dict[str, NDArray[Any]]) -> dict[str, Any]:
    exposed = deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    return weights | feed | dict(zip(names, _session(exposed.SerializeToString()).run(names, feed), strict=True))


def open_for_batches(path: Path, feed: dict[str, NDArray[Any]], output: str) -> Any:
    """A session that takes many readings like `feed` at once, or None if they might affect each other's `output`."""
    try:
        model = _model(path, with_weights=True)
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        del model.graph.value_info[:]
        if not keeps_rows_apart(model, feed, output, _every_tensor(model, feed)):
            return None
        for value in model.graph.input:
            if value.name in feed:
                value.type.tensor_type.shape.dim[0].dim_param = "episodes"
        for value in model.graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
        return _session(model.SerializeToString())
    except Exception:  # row by row is always right
        return None
