"""What was measured, as a stack that a study can use."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from situated.core.rounding import round_to_digits
from situated.evidence.format import encode, holds_objects
from situated.identification.by_channel import MeasuredChannels
from situated.identification.by_replay import FittedPaths
from situated.identification.channel.measurement import Measurement
from situated.study.changes import apply_changes

MeasuredStack = dict[str, Any]
"""The values of a study's `[stack]`, by dotted path. One that the log cannot identify is None, in a list too."""

_DELAY = "actuator.delay.ms"
_GAIN = "actuator.gain.factor"
_SLEW = "actuator.slew.per_second"
_BACKLASH = "actuator.backlash.width"
_NOISE = "sensor.noise.std"
_FURTHER_LAGS = ("actuator.second_lag.ms", "actuator.third_lag.ms", "actuator.fourth_lag.ms")
"""These stages are not named for their kind, so a stack must state it."""
_FIRST_LAG = "actuator.lag.ms"
_LAGS = (_FIRST_LAG, *_FURTHER_LAGS)
_NEUTRAL = {_DELAY: 0, **dict.fromkeys(_LAGS, 0), _GAIN: 1, _SLEW: math.inf, _BACKLASH: 0}
"""By each path that a channel can give, the value at which it changes nothing."""
_NO_LIMIT = 1e9
"""The top speed of a channel that shows none, beside one that does."""
_DIGITS = 4


def _round_for_study(value: float | None) -> float | None:
    """Keep a few significant digits of a value, unless it is an integer."""
    if value is None or isinstance(value, int):
        return value
    return round_to_digits(value, _DIGITS)


def _build_from_fit(fit: FittedPaths) -> MeasuredStack:
    """Put the fitted values on top of the study's declared stack, since they hold only beside that."""
    if untold_delays := fit.untold_delays:  # The other values hold only beside the true delay.
        return dict.fromkeys(untold_delays)
    fitted_values: MeasuredStack = dict.fromkeys(fit.findings)
    for path, finding in fit.findings.items():
        if finding.estimate:
            fitted_values[path] = _round_for_study(finding.estimate.value)
    changes = [(path, value) for path, value in fitted_values.items() if value is not None]
    parts = apply_changes(fit.study.stack, changes)
    if holds_objects(encode(parts)):  # No file can hold a Python object.
        return fitted_values
    declared_values = {f"{part}.{key}": value for part, keys in parts.items() for key, value in keys.items()}
    return declared_values | fitted_values


def _values_of_channel(measurement: Measurement | None) -> dict[str, float | None]:
    """Give one command's value at each path of `_NEUTRAL`. A command that no state follows has no measurement."""
    values: dict[str, float | None] = {**_NEUTRAL, _DELAY: None, _GAIN: None, _FIRST_LAG: None}
    if measurement is None:
        return values
    parts = measurement.parts
    if measurement.delay_ms:
        values[_DELAY] = measurement.delay_ms.value
    if measurement.lag_ms and parts.lags_ms is not None:
        values[_FIRST_LAG] = 0
        values.update(zip(_LAGS, parts.lags_ms, strict=False))
    if measurement.gain:
        values[_GAIN] = measurement.gain.value
        # In a stack the gain comes first, so these two are in the state's units.
        gain = abs(measurement.gain.value)
        if top_speed := gain * parts.top_speed:
            values[_SLEW] = top_speed
        values[_BACKLASH] = gain * parts.backlash
    return values


def _combine_channels(values: Sequence[float | None]) -> float | list[float | None] | None:
    """Round the channels' values at one path, and give one for all of them if they are then equal."""
    rounded_values: list[float | None] = []
    for value in values:
        if value == math.inf:
            rounded_values.append(_NO_LIMIT)
        else:
            rounded_values.append(_round_for_study(value))
    if len(set(rounded_values)) > 1:
        return rounded_values
    return rounded_values[0]


def _pool_noise(measurements: Collection[Measurement]) -> float | None:
    """Give the root mean square of the channels' noise, or None unless the log identifies it for each."""
    deviations = [measurement.noise_std.value for measurement in measurements if measurement.noise_std]
    if len(deviations) < len(measurements):
        return None
    return math.hypot(*deviations) / math.sqrt(len(deviations))


def _build_from_channels(measured: MeasuredChannels) -> MeasuredStack:
    """Give each stage that some channel needs. A list of values is in the order of the commands."""
    measurements = {channel.command_index: channel.measurement for channel in measured.channels}
    values_by_command = [_values_of_channel(measurements.get(index)) for index in range(measured.command_count)]
    stack: MeasuredStack = {}
    for path, neutral in _NEUTRAL.items():
        values = [command_values[path] for command_values in values_by_command]
        if all(value == neutral for value in values):
            continue
        if path in _FURTHER_LAGS:
            part = path.rpartition(".")[0]
            stack[f"{part}.kind"] = "lag"
        stack[path] = _combine_channels(values)
    stack[_NOISE] = _round_for_study(_pool_noise(measurements.values()))
    return stack


def build_stack(measured: MeasuredChannels | FittedPaths) -> MeasuredStack:
    """Express what was measured as a study's stack."""
    if isinstance(measured, FittedPaths):
        return _build_from_fit(measured)
    return _build_from_channels(measured)
