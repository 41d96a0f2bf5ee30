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
_NOISE = "sensor.noise.std"
_UNKNOWN = "unknown"
"""What the file has in place of a number that the log cannot tell. A study refuses it."""
_USE = '# In a study, use it as stack = "PATH" or arms.NAME = "PATH".'
_CHANNELS = (
    "# Lag and gain are those of everything between the command and the state. If your world has that\n"
    "# dynamics already, keep only the delay. The noise is the root mean square over the channels."
)


def _inline(value: Any) -> str:
    if value is None or (isinstance(value, list) and None in value):
        return f"[{', '.join(map(_inline, value))}]" if value else f'"{_UNKNOWN}"'
    (holder := tomlkit.array()).append(value)  # in which a table is written on one line
    return holder.as_string()[1:-1]


def _short(value: float | None) -> float | None:
    return value if value is None or isinstance(value, int) else float(f"{value:.4g}")


def measured_stack(found: Mapping[str, Any], declared: Parts) -> dict[str, Any]:
    """What the log could not tell is None. A fit holds only beside the stack that its study `declared`."""
    if "fitted" in found:
        fitted = {path: _short(finding["value"]) for path, finding in found["fitted"].items()}
        parts = apply(declared, [(path, value) for path, value in fitted.items() if value is not None])
        whole = {f"{part}.{key}": value for part, keys in parts.items() for key, value in keys.items()}
        return fitted if holds_objects(encode(parts)) else whole | fitted
    stack: dict[str, Any] = {}
    for quantity, (path, neutral) in _PATHS.items():
        values = [_short(channel[quantity]) for channel in found["channels"]]
        if any(value != neutral for value in values):
            stack[path] = values if len(set(values)) > 1 else values[0]
    noises = [channel["noise_std"] for channel in found["channels"]]
    stack[_NOISE] = None if None in noises else _short(math.sqrt(sum(noise**2 for noise in noises) / len(noises)))
    return stack


def unmeasured(stack: Mapping[str, Any]) -> list[str]:
    """A warning, if the stack is still to be finished."""
    paths = [path for path, value in stack.items() if value is None or (isinstance(value, list) and None in value)]
    if not paths:
        return []
    return [
        f'The measured stack has "{_UNKNOWN}" in {listing(paths, 4)}, where the log cannot tell. No study can use it '
        "until you put in numbers of your own, or remove those lines."
    ]


def stack_file(found: Mapping[str, Any]) -> str:
    lines = [f"{tomlkit.key(path.split('.')).as_string()} = {_inline(value)}" for path, value in found["stack"].items()]
    return "\n".join(
        [
            "# Measured from a log.",
            _USE,
            *([] if "fitted" in found else [_CHANNELS]),
            *(f"# {printable(text)}" for text in unmeasured(found["stack"])),
            "[stack]",
            *lines,
            "",
        ]
    )
