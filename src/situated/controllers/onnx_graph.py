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
from situated.core.text import truncate

_FATAL_ONLY = 4
"""The level at which ONNX Runtime logs least."""

Feed = dict[str, NDArray[Any]]
"""A value for each input of a graph, by name."""


def _load_model(path: Path, *, with_weights: bool) -> Any:
    try:
        return onnx.load(str(path), format="protobuf", load_external_data=with_weights)
    except Exception as error:  # protobuf and onnx share no narrower base.
        raise InputError(
            f"{path.name} is not a readable ONNX model ({truncate(str(error))}). Export it again."
        ) from None


def list_weight_files(path: Path) -> list[str]:
    """Name the files beside the model that hold its weights."""
    tensors = _load_model(path, with_weights=False).graph.initializer
    entries = [entry for tensor in tensors for entry in tensor.external_data]
    return sorted({entry.value for entry in entries if entry.key == "location"})


def _start_session(model: str | bytes) -> Any:
    """Start a quiet session on the CPU, from a model's path or its bytes."""
    options = onnxruntime.SessionOptions()
    # A sum that is split over threads could change its bits.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_session(path: Path) -> Any:
    """Open the graph as it was exported, in an ONNX Runtime session."""
    for name in list_weight_files(path):
        if not (path.parent / name).is_file():
            raise InputError(f"{path.name} keeps its weights in {name}, which is missing. Copy it beside the model.")
    try:
        return _start_session(str(path))
    except Exception as error:
        raise InputError(
            f"ONNX Runtime cannot load {path.name}: {truncate(str(error), 200)} Export it again."
        ) from None


def open_for_batches(path: Path, feed: Feed, output: str) -> Any:
    """Open a session that takes many readings at once, or give None if they might affect each other's answers.

    Args:
        path: The model's file.
        feed: The inputs for one reading, each with a first axis of length one.
        output: The name of the output that is the action.
    """
    try:
        model = _load_model(path, with_weights=True)
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        del model.graph.value_info[:]
        if not keeps_rows_apart(model, feed, output, _compute_every_tensor(model, feed)):
            return None
        _free_batch_axis(model, feed)
        return _start_session(model.SerializeToString())
    except Exception:  # Row by row is always right.
        return None


def _compute_every_tensor(model: Any, feed: Feed) -> dict[str, Any]:
    """Run the graph once, and give the value of each weight, input and node's output, by name."""
    exposed = deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = _start_session(exposed.SerializeToString()).run(names, feed)
    return weights | feed | dict(zip(names, values, strict=True))


def _free_batch_axis(model: Any, feed: Feed) -> None:
    """Edit the model so that its inputs' first axis, and its outputs' shapes, may be of any size."""
    for port in model.graph.input:
        if port.name in feed:
            port.type.tensor_type.shape.dim[0].dim_param = "episodes"
    for port in model.graph.output:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
