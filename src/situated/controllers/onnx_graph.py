"""Opening an ONNX file, and opening it again with room for a batch."""

from pathlib import Path
from typing import Any

import onnx
import onnxruntime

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


def open_for_batches(path: Path) -> Any:
    """A session whose inputs take any size on their first axis, or None. Whether it computes the same is unchecked."""
    try:
        model = _model(path, with_weights=True)
        weights = {tensor.name for tensor in model.graph.initializer}
        for value in (*model.graph.input, *model.graph.output):
            if value.name not in weights and value.type.tensor_type.shape.dim:
                value.type.tensor_type.shape.dim[0].dim_param = "episodes"
        del model.graph.value_info[:]
        return _session(model.SerializeToString())
    except Exception:
        return None
