"""What was measured, as a stack that a study can use."""

import math
from collections.abc import Mapping
from typing import Any

import tomlkit

from situated.core.errors import listing
from situated.core.text import printable
from situated.evidence.format import encode, holds_objects
from situated.study.changes import Parts, apply

_PATHS = {"delay_ms": ("actuator.delay.ms", 0), "lag_ms": ("actuator.lag.ms", 0), "gain": ("actuator.gain.factor", 1)}
_USE = '# In a study, use it as stack = "PATH" or arms.NAME = "PATH".'
_CHANNELS = (
    "# Lag and gain are those of everything between the command and the state. If your world has that\n"
    "# dynamics already, keep only the delay. The noise is the root mean square over the channels."
)


def _inline(value: Any) -> str:
    (holder := tomlkit.array()).append(value)  # in which a table is written on one line
    return holder.as_string()[1:-1]


def _short(value: float) -> float:
    return float(f"{value:.4g}")


def measured_stack(found: Mapping[str, Any], declared: Parts) -> dict[str, Any]:
    """It leaves out what the log could not tell. A fit holds only beside the stack that its study `declared`."""
    if "fitted" in found:
        fitted = {
            path: own["value"] if isinstance(own["value"], int) else _short(own["value"])
            for path, own in found["fitted"].items()
            if own["value"] is not None
        }
        parts = apply(declared, list(fitted.items()))
        whole = {f"{part}.{key}": value for part, keys in parts.items() for key, value in keys.items()}
        return fitted if holds_objects(encode(parts)) else whole
    stack: dict[str, Any] = {}
    for quantity, (path, neutral) in _PATHS.items():
        values = [neutral if own[quantity] is None else _short(own[quantity]) for own in found["channels"]]
        if any(value != neutral for value in values):
            stack[path] = values if len(set(values)) > 1 else values[0]
    if noises := [own["noise_std"] ** 2 for own in found["channels"] if own["noise_std"] is not None]:
        stack["sensor.noise.std"] = _short(math.sqrt(sum(noises) / len(noises)))
    return stack


def unmeasured(found: Mapping[str, Any]) -> list[str]:
    """A warning, if a list in the stack has to be filled up."""
    channels = found.get("channels", [])
    names = [own["state"] for own in channels if own["delay_ms"] is None]
    warning = f"The measured stack gives {listing(names, 4)} no delay, since the log cannot tell it. Put in your own."
    return [warning] if 0 < len(names) < len(channels) else []


def stack_file(found: Mapping[str, Any]) -> str:
    lines = [f"{tomlkit.key(path.split('.')).as_string()} = {_inline(value)}" for path, value in found["stack"].items()]
    return "\n".join(
        [
            "# Measured from a log.",
            _USE,
            *([] if "fitted" in found else [_CHANNELS]),
            *(f"# {printable(text)}" for text in unmeasured(found)),
            "[stack]",
            *lines,
            "",
        ]
    )
