"""Each channel's whole response, in the terms of a margin."""

from collections.abc import Collection

import numpy as np

from situated.identification.against.doubts import Doubt, Obstacle, UnsimulatedPart, UntoldResponse
from situated.identification.against.margins import Margins, MarginSide
from situated.identification.against.measured import MeasuredValue
from situated.identification.against.simulated import ALIKE, Response, SimulatedRobot, factor_between
from situated.identification.by_channel import MeasuredChannel, MeasuredChannels
from situated.identification.channel.measurement import Measurement
from situated.identification.uncertainty import Estimate, Interval

_MEASURED_KINDS = ("delay", "lag", "noise", "gain")
"""The kinds of stage whose strength a channel's measurement gives."""
_NO_TIME_MS = 0.5
"""A delay or a lag that exceeds the simulation's by no more than this counts as the same."""


def _pick_estimate(measurement: Measurement, kind: str) -> Estimate | None:
    """Give a channel's figure for one of the `_MEASURED_KINDS`."""
    estimates = {
        "delay": measurement.delay_ms,
        "lag": measurement.lag_ms,
        "noise": measurement.noise_std,
        "gain": measurement.gain,
    }
    return estimates[kind]


def _divide_by_scale(noise: MeasuredValue, scale: float | list[float]) -> MeasuredValue:
    """Give a noise as a multiple of a stage's `scale`.

    A log does not say which channel of the reading a state is, so a verdict must hold on the scale of every one.
    """
    if noise.estimate is None:
        return noise
    scales = [factor for factor in np.atleast_1d(scale).tolist() if factor > 0]
    low, high = noise.estimate.interval
    on_any_channel = Estimate(noise.estimate.value / min(scales), (low / max(scales), high / min(scales)))
    return noise._replace(estimate=on_any_channel)


def _bound_equivalent_delay(delay_ms: Estimate, measurement: Measurement, simulated: Response) -> Interval:
    """Give the range from the delay alone to the longest delay that could do the same harm as the whole response.

    Plain lags turn the phase by less than a delay of their length. A delay margin shrinks about as the loop speeds up.
    Both ends are in milliseconds, beyond the delay that the simulation has elsewhere.
    """
    low, high = delay_ms.interval
    if measurement.total_ms and measurement.gain:
        ringing = measurement.parts.ringing
        ringing_ms = max(0.0, ringing.extra_ms - simulated.ringing.extra_ms)
        high = max(high, measurement.total_ms.interval[1] + ringing_ms - simulated.lag_ms)
        high *= min(ALIKE, factor_between(measurement.gain.value, simulated.gain))
        high *= min(ALIKE, max(1.0, ringing.peak / simulated.ringing.peak))
        if measurement.lag_ms and measurement.lag_ms.value < simulated.lag_ms:
            high *= min(ALIKE, factor_between(measurement.lag_ms.value, simulated.lag_ms))
    return max(0.0, low - simulated.delay_ms), max(0.0, high - simulated.delay_ms)


def _bound_added_lag(lag_ms: Estimate, simulated: Response, *, has_known_plant: bool) -> Interval:
    """Give the range of the lag that a channel has beyond the simulation's, in milliseconds."""
    low, high = (max(0.0, end - simulated.lag_ms) for end in lag_ms.interval)
    if not has_known_plant:  # Such a world may have any part of it already.
        low = 0.0
    return low, high


def _find_unsimulated_shape(measurement: Measurement, gain: float, simulated: Response) -> UnsimulatedPart | None:
    """Find ringing, a speed limit or backlash that a channel with this `gain` has, and the simulation lacks."""
    parts = measurement.parts
    gain_magnitude = abs(gain)
    if parts.ringing.peak > ALIKE * simulated.ringing.peak:
        return UnsimulatedPart("peak", parts.ringing.peak, simulated.ringing.peak)
    if parts.top_speed and ALIKE * gain_magnitude * parts.top_speed < simulated.top_speed:
        return UnsimulatedPart("top_speed", gain_magnitude * parts.top_speed, simulated.top_speed)
    noise_std = measurement.noise_std.value if measurement.noise_std else 0.0
    if gain_magnitude * parts.backlash > max(noise_std, ALIKE * simulated.backlash):
        return UnsimulatedPart("backlash", gain_magnitude * parts.backlash, simulated.backlash)
    return None


def _is_longer(time_ms: Estimate, simulated_ms: float) -> bool:
    """Whether a measured time is clearly longer than the simulation's."""
    return time_ms.interval[0] > ALIKE * simulated_ms + _NO_TIME_MS


def _find_unsimulated(
    measurement: Measurement, simulated: Response, kind: str, *, is_delay_judged: bool
) -> Doubt | None:
    """Give the first thing that a channel may have and the simulation lacks, apart from what is being judged.

    Args:
        measurement: The channel's measured figures.
        simulated: Its counterpart in the simulation.
        kind: The kind of stage whose margin the channel is set against.
        is_delay_judged: Whether it is set against some delay's margin, be that this margin or another.
    """
    delay_ms = measurement.delay_ms
    lag_ms = measurement.lag_ms
    gain = measurement.gain
    if not (delay_ms and lag_ms and gain):
        return UntoldResponse(measurement.cannot_tell)
    if kind != "gain" and factor_between(gain.value, simulated.gain) > ALIKE:
        return UnsimulatedPart("gain", gain.value, simulated.gain)
    if unsimulated_part := _find_unsimulated_shape(measurement, gain.value, simulated):
        return unsimulated_part
    if is_delay_judged:  # A delay's verdict counts the lag too.
        return None
    if _is_longer(delay_ms, simulated.delay_ms):
        return UnsimulatedPart("delay", delay_ms.value, simulated.delay_ms)
    if kind != "lag" and _is_longer(lag_ms, simulated.lag_ms):
        return UnsimulatedPart("lag", lag_ms.value, simulated.lag_ms)
    return None


class ChannelConverter:
    """Expresses a log's channels in the terms of some margins."""

    def __init__(self, measured: MeasuredChannels, margins: Margins) -> None:
        self._measured = measured
        self._is_path_chosen = margins.is_path_chosen
        self._study = margins.study
        self._step_ms = margins.study.step_ms
        self._robot = SimulatedRobot(margins.study, measured.command_count)

    def is_measured(self, side: MarginSide) -> bool:
        """Whether a channel's figures include the parameter that a margin varies."""
        if side.kind not in _MEASURED_KINDS or "channels" in side.other_keys:
            return False
        slot = side.path.partition(".")[0]
        key = side.path.rpartition(".")[2]
        if key == "factor":  # A channel's gain is a factor only where it should be 1, which only the user knows.
            return self._is_path_chosen
        if key == "std":
            return slot == "sensor"
        is_time = key == "ms" or (key == "steps" and bool(self._step_ms))
        return is_time and slot in ("sensor", "actuator")

    def convert(self, side: MarginSide, judged_sides: Collection[MarginSide]) -> list[MeasuredValue]:
        """Give each channel's value at a margin's path. `judged_sides` has one side of each path that is judged."""
        is_delay_judged = any(judged.kind == "delay" for judged in judged_sides)
        values = [
            self._convert_channel(channel, side, is_delay_judged=is_delay_judged) for channel in self._measured.channels
        ]
        if side.path.endswith(".steps"):
            return [value.scaled(1 / self._step_ms) for value in values]
        if scale := self._study.find_scale(side):
            return [_divide_by_scale(value, scale) for value in values]
        return values

    def _convert_channel(self, channel: MeasuredChannel, side: MarginSide, *, is_delay_judged: bool) -> MeasuredValue:
        """Give one channel's value at a margin's path. A time is in milliseconds."""
        measurement = channel.measurement
        estimate = _pick_estimate(measurement, side.kind)
        if estimate is None:
            return MeasuredValue(None, state=channel.state)
        simulated = self._robot.find_counterpart(channel.command_index, measurement.lag_ms, measurement.gain, side.path)

        effective_interval = None
        if side.kind == "delay":
            effective_interval = _bound_equivalent_delay(estimate, measurement, simulated)
        elif side.kind == "lag":
            effective_interval = _bound_added_lag(estimate, simulated, has_known_plant=self._robot.has_known_plant)
        elif side.kind == "gain":
            effective_interval = estimate.scaled(1 / simulated.gain).interval

        doubt = _find_unsimulated(measurement, simulated, side.kind, is_delay_judged=is_delay_judged)
        if doubt is None and self._measured.has_unfollowed_command:
            doubt = Obstacle.UNFOLLOWED_COMMAND
        return MeasuredValue(estimate, state=channel.state, effective_interval=effective_interval, bars_inside=doubt)
