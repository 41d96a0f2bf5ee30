"""What was measured, as a stack that a study can use."""

import math
from collections.abc import Mapping
from typing import Any

import tomlkit

_PATHS = {"delay_ms": ("actuator.delay.ms", 0), "lag_ms": ("actuator.lag.ms", 0), "gain": ("actuator.gain.factor", 1)}
_USE = '# In a study, use it as stack = "PATH" or arms.NAME = "PATH".'
_CHANNELS = (
    "# Lag and gain are those of everything between the command and the state. If your world has that\n"
    "# dynamics already, keep only the delay. The noise is the root mean square over the channels."
)


def _short(value: float) -> float:
    return float(f"{value:.4g}")


def measured_stack(found: Mapping[str, Any]) -> dict[str, Any]:
    """It leaves out what the log could not tell."""
    if "fitted" in found:
        return {
            path: own["value"] if isinstance(own["value"], int) else _short(own["value"])
            for path, own in found["fitted"].items()
            if own["value"] is not None
        }
    stack: dict[str, Any] = {}
    for quantity, (path, neutral) in _PATHS.items():
        values = [neutral if own[quantity] is None else _short(own[quantity]) for own in found["channels"]]
        if any(value != neutral for value in values):
            stack[path] = values if len(set(values)) > 1 else values[0]
    if noises := [own["noise_std"] ** 2 for own in found["channels"] if own["noise_std"] is not None]:
        stack["sensor.noise.std"] = _short(math.sqrt(sum(noises) / len(noises)))
    return stack


def stack_file(found: Mapping[str, Any]) -> str:
    lines = [
        f"{tomlkit.key(path.split('.')).as_string()} = {tomlkit.item(value).as_string()}"
        for path, value in found["stack"].items()
    ]
    return "\n".join(
        ["# Measured from a log.", _USE, *([] if "fitted" in found else [_CHANNELS]), "[stack]", *lines, ""]
    )
