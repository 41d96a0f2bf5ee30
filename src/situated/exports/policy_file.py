"""What a policy's own file shows of it: its kind, its recurrent inputs, its action and its metadata."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from situated.core.errors import needs_extra
from situated.exports.export import Metadata
from situated.exports.terms import motion_tracking_error

_ACTION_OUTPUTS = ("actions", "action", "continuous_actions")
"""What exporters call the output that is the action."""


@dataclass(frozen=True, kw_only=True)
class PolicyFile:
    """What can be told from a policy's file. A TorchScript file shows only its kind."""

    kind: Literal["onnx", "torchscript"]
    state: dict[str, str] = field(default_factory=dict)
    """Its recurrent inputs, each with the output that feeds it."""
    output: str | None = None
    """The output that is the action, where there are several and its name tells."""
    metadata: Metadata = field(default_factory=dict)
    input_size: int | None = None
    """How many numbers it is fed, apart from its state."""


def read_policy(path: Path) -> PolicyFile:
    """Look into a policy's file. Any that does not end in `.onnx` is taken to be TorchScript."""
    if path.suffix.lower() != ".onnx":
        return PolicyFile(kind="torchscript")
    with needs_extra("onnx", "onnx", "onnxruntime"):
        from situated.controllers.onnx_graph import open_session
    session = open_session(path)
    inputs = {port.name: port for port in session.get_inputs()}
    outputs = [port.name for port in session.get_outputs()]
    if "time_step" in inputs:
        raise motion_tracking_error('its input "time_step"')
    state = _match_state(inputs, outputs)
    return PolicyFile(
        kind="onnx",
        state=state,
        output=_find_action([name for name in outputs if name not in state.values()]),
        metadata=dict(session.get_modelmeta().custom_metadata_map),
        input_size=sum(_size_of(port) for name, port in inputs.items() if name not in state),
    )


def _match_state(inputs: Iterable[str], outputs: list[str]) -> dict[str, str]:
    """Pair each recurrent input with the output that is named after it, as `h_out` is after `h_in` or `h`."""
    state = {}
    for name in inputs:
        for output in (re.sub("_in$", "_out", name), f"{name}_out", f"next_{name}"):
            if output in outputs and output != name:
                state[name] = output
    return state


def _find_action(outputs: list[str]) -> str | None:
    """Pick the action by its name. Give None if there is only one output, or if no name tells."""
    if len(outputs) <= 1:
        return None
    return next((name for name in outputs if name in _ACTION_OUTPUTS), None)


def _size_of(port: Any) -> int:
    """Count the numbers that an input takes. An axis of no fixed size is the batch's, and counts as one."""
    return math.prod(size for size in port.shape if isinstance(size, int))
