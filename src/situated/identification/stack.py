"""What was measured, as a stack that a study can use."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import tomlkit

from situated.commands.identify.figures import value_of
from situated.core.errors import format_list
from situated.core.text import escape_unprintable
from situated.evidence.format import encode, holds_objects
from situated.identification.by_channel import Channels
from situated.identification.by_replay import Fitted
from situated.identification.channel.measurement import Measurement
from situated.study.changes import apply_changes

_DELAY = "actuator.delay.ms"
_GAIN = "actuator.gain.factor"
_SLEW = "actuator.slew.per_second"
_BACKLASH = "actuator.backlash.width"
_LAGS = ("actuator.lag", "actuator.second_lag", "actuator.third_lag", "actuator.fourth_lag")
_NEUTRAL = {_DELAY: 0, **{f"{lag}.ms": 0 for lag in _LAGS}, _GAIN: 1, _SLEW: math.inf, _BACKLASH: 0}
_NO_LIMIT = 1e9
"""The top speed of a channel that shows none, beside one that does."""
_NOISE = "sensor.noise.std"
_UNKNOWN = "unknown"
"""What the file has in place of a number that the log cannot tell. A study refuses it."""
_USE = '# In a study, use it as stack = "PATH" or arms.NAME = "PATH".'
_CHANNELS = (
    "# Lag and gain are those of everything between the command and the state. If your world has those\n"
    "# dynamics already, keep only the delay. The noise is the root mean square over the channels."
)
_RINGS = (
    "A response that rings or leads is no plain lag. To measure it, give the study a [world] that does, and fit that."
)
_RESTS_ON_THE_DELAY = (
    "The other fitted values hold only beside the true delay, so the measured stack has none of them. Declare the "
    "delay in the study's stack, and fit them again."
)


def _inline(value: Any) -> str:
    if value is None or (isinstance(value, list) and None in value):
        return f"[{', '.join(map(_inline, value))}]" if value else f'"{_UNKNOWN}"'
    holder = tomlkit.array()  # in which a table is written on one line
    holder.append(value)
    return holder.as_string()[1:-1]


def _short(value: float | None) -> float | None:
    return value if value is None or isinstance(value, int) else float(f"{value:.4g}")


def _untold_delays(fitted: Fitted) -> list[str]:
    return [path for path in fitted.delays if fitted.findings[path].estimate is None]


def _of_a_fit(fitted: Fitted) -> dict[str, Any]:
    """A fit holds only beside the stack that its study declared."""
    if untold := _untold_delays(fitted):
        return dict.fromkeys(untold)
    values = {path: _short(value_of(finding.estimate)) for path, finding in fitted.findings.items()}
    parts = apply_changes(fitted.model.stack, [(path, value) for path, value in values.items() if value is not None])
    declared = {f"{part}.{key}": value for part, keys in parts.items() for key, value in keys.items()}
    return values if holds_objects(encode(parts)) else declared | values


def _of_one_channel(measured: Measurement | None) -> dict[str, float | None]:
    values: dict[str, float | None] = {**_NEUTRAL, _DELAY: None, _GAIN: None, f"{_LAGS[0]}.ms": None}
    if measured is None:
        return values
    values[_DELAY] = value_of(measured.delay_ms)
    values[_GAIN] = value_of(measured.gain)
    parts = measured.parts
    if measured.lag_ms and parts.lags_ms is not None:
        values |= {f"{lag}.ms": ms for lag, ms in zip(_LAGS, parts.lags_ms or (0,), strict=False)}
    if measured.gain:  # which comes before these two in a stack
        values[_SLEW] = abs(measured.gain.value) * parts.top_speed or math.inf
        values[_BACKLASH] = abs(measured.gain.value) * parts.backlash
    return values


def _of_channels(measured: Channels) -> dict[str, Any]:
    """A list is in the order of the commands."""
    by_place = {channel.place: channel.measurement for channel in measured.channels}
    channels = [_of_one_channel(by_place.get(place)) for place in range(measured.commands)]
    stack: dict[str, Any] = {}
    for path, neutral in _NEUTRAL.items():
        if all(channel[path] == neutral for channel in channels):
            continue
        part = path.rpartition(".")[0]
        if part in _LAGS[1:]:
            stack[f"{part}.kind"] = "lag"
        values = [_NO_LIMIT if channel[path] == math.inf else _short(channel[path]) for channel in channels]
        stack[path] = values if len(set(values)) > 1 else values[0]
    noises = [measurement.noise_std.value for measurement in by_place.values() if measurement.noise_std]
    stack[_NOISE] = _short(math.hypot(*noises) / math.sqrt(len(noises))) if len(noises) == len(by_place) else None
    return stack


def measured_stack(measured: Channels | Fitted) -> dict[str, Any]:
    """What the log could not tell is None."""
    return _of_a_fit(measured) if isinstance(measured, Fitted) else _of_channels(measured)


def _reasons(measured: Channels | Fitted) -> Iterator[str]:
    if isinstance(measured, Fitted):
        if 0 < len(_untold_delays(measured)) < len(measured.findings):
            yield _RESTS_ON_THE_DELAY
    elif any(channel.measurement.lag_ms and channel.measurement.parts.lags_ms is None for channel in measured.channels):
        yield _RINGS


def unfinished(stack: Mapping[str, Any], measured: Channels | Fitted) -> list[str]:
    """A warning, if the stack is still to be finished."""
    paths = [path for path, value in stack.items() if value is None or (isinstance(value, list) and None in value)]
    if not paths:
        return []
    warning = (
        f'The measured stack has "{_UNKNOWN}" in {format_list(paths, 4)}. No study can use it until you put in numbers '
        "of "
        "your own, or remove those lines."
    )
    return [" ".join([warning, *_reasons(measured)])]


def stack_file(stack: Mapping[str, Any], measured: Channels | Fitted) -> str:
    lines = [f"{tomlkit.key(path.split('.')).as_string()} = {_inline(value)}" for path, value in stack.items()]
    return "\n".join(
        [
            "# Measured from a log.",
            _USE,
            *([] if isinstance(measured, Fitted) else [_CHANNELS]),
            *(f"# {escape_unprintable(text)}" for text in unfinished(stack, measured)),
            "[stack]",
            *lines,
            "",
        ]
    )
