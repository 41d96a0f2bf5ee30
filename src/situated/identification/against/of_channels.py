"""Each channel's whole response, in the terms of a margin."""

from collections.abc import Iterator, Mapping
from typing import Any

from situated.evidence.reader import Evidence
from situated.identification.against.measured import Measured
from situated.identification.against.simulated import ALIKE, Response, Simulated, kind_of, ratio
from situated.identification.by_channel import Channels, MeasuredChannel
from situated.identification.channel.measurement import Measurement
from situated.identification.uncertainty import Interval

_QUANTITIES = {"delay": "delay_ms", "lag": "lag_ms", "noise": "noise_std", "gain": "gain"}
"""By kind of stage."""
_NO_TIME_MS = 0.5
_UNFOLLOWED = "Some commands have no state in the log, so they were not measured. Log their states, or leave them out."
_LACKS = (
    "It also shows {}, where the simulation is known to have {}. Put the difference in the study's stack and find the "
    "margin again, or give the log's study a [world] to fit."
)


def _kind(path: str, others: Mapping[str, Any]) -> str:
    return kind_of(path.rpartition(".")[0], others)


def _as_a_delay(measured: Measurement, simulated: Response) -> Interval:
    """From the delay alone to the longest that could do the same harm as the whole response.

    Plain lags turn the phase by less than a delay of their length. A margin shrinks about as the loop gets quicker.
    """
    assert measured.delay_ms
    low, high = measured.delay_ms.interval
    if measured.total_ms and measured.gain:
        ringing = max(0.0, measured.parts.ringing.extra_ms - simulated.ringing.extra_ms)
        high = max(high, measured.total_ms.interval[1] + ringing - simulated.lag_ms)
        high *= min(ALIKE, ratio(measured.gain.value, simulated.gain))
        high *= min(ALIKE, max(1.0, measured.parts.ringing.peak / simulated.ringing.peak))
        if measured.lag_ms and measured.lag_ms.value < simulated.lag_ms:
            high *= min(ALIKE, ratio(measured.lag_ms.value, simulated.lag_ms))
    return max(0.0, low - simulated.delay_ms), max(0.0, high - simulated.delay_ms)


def _unsimulated_parts(measured: Measurement, simulated: Response) -> Iterator[tuple[str, str]]:
    """What the log shows, and what the simulation has in its place."""
    assert measured.gain
    parts, gain = measured.parts, abs(measured.gain.value)
    if parts.ringing.peak > ALIKE * simulated.ringing.peak:
        yield f"ringing that amplifies a motion {parts.ringing.peak:.3g} times", f"{simulated.ringing.peak:.3g}"
    if parts.top_speed and ALIKE * gain * parts.top_speed < simulated.top_speed:
        yield f"a top speed of {gain * parts.top_speed:.3g} a second", "no such limit"
    noise = measured.noise_std.value if measured.noise_std else 0.0
    if gain * parts.backlash > max(noise, ALIKE * simulated.backlash):
        yield f"a backlash of {gain * parts.backlash:.3g}", f"{simulated.backlash:.3g}"


def _lack(measured: Measurement, kind: str, simulated: Response, *, is_delay_judged: bool) -> str | None:
    if not (measured.delay_ms and measured.lag_ms and measured.gain):
        return f"The log does not tell the whole response: {measured.cannot_tell}."
    lacks = list(_unsimulated_parts(measured, simulated))
    if kind != "gain" and ratio(measured.gain.value, simulated.gain) > ALIKE:
        lacks.insert(0, (f"a gain of {measured.gain.value:.3g}", f"{simulated.gain:.3g}"))
    times = {"delay": (measured.delay_ms, simulated.delay_ms), "lag": (measured.lag_ms, simulated.lag_ms)}
    for name, (estimate, simulated_ms) in times.items():
        is_judged = kind == name or is_delay_judged  # a delay's verdict counts the lag too
        if not is_judged and estimate.interval[0] > ALIKE * simulated_ms + _NO_TIME_MS:
            lacks.append((f"a {name} of {estimate.value:.3g} ms", f"{simulated_ms:.3g} ms"))
    return _LACKS.format(*lacks[0]) if lacks else None


class ChannelFindings:
    def __init__(self, measured: Channels, evidence: Evidence, *, is_asked: bool) -> None:
        """The `evidence` is the margin's. It `is_asked` if the user named its path."""
        self._channels = measured.channels
        self._lacks_a_state = len({channel.place for channel in measured.channels}) < measured.commands
        self._dt = evidence.world.dt
        self._is_asked = is_asked
        self._simulated = Simulated(evidence.study.world, evidence.reference["stack"], self._dt, measured.commands)

    def has(self, path: str, others: Mapping[str, Any]) -> bool:
        slot, key = path.partition(".")[0], path.rpartition(".")[2]
        is_time = key == "ms" or (key == "steps" and bool(self._dt))
        is_measured = (slot, key) == ("sensor", "std") or (slot in ("sensor", "actuator") and is_time)
        is_measured |= self._is_asked and key == "factor"  # a channel's gain is a factor only where it should be 1
        return is_measured and _kind(path, others) in _QUANTITIES and "channels" not in others

    def _of_one(self, channel: MeasuredChannel, path: str, kind: str, *, is_delay_judged: bool) -> Measured:
        measured = channel.measurement
        estimate = getattr(measured, _QUANTITIES[kind])
        if estimate is None:
            return Measured(None, channel.state)
        simulated = self._simulated.counterpart(channel.place, measured.lag_ms, measured.gain, path)
        judged = None
        if kind == "delay":
            judged = _as_a_delay(measured, simulated)
        elif kind == "lag":  # a world that is not known may have any part of it already
            low, high = (max(0.0, end - simulated.lag_ms) for end in estimate.interval)
            judged = low if self._simulated.knows_its_plant else 0.0, high
        elif kind == "gain":
            judged = estimate.scaled(1 / simulated.gain).interval
        lack = _lack(measured, kind, simulated, is_delay_judged=is_delay_judged)
        if self._lacks_a_state:
            lack = lack or _UNFOLLOWED
        return Measured(estimate, channel.state, judged=judged, lack=lack)

    def at(self, path: str, others: Mapping[str, Any], judged: Mapping[str, Mapping[str, Any]]) -> list[Measured]:
        """`judged` has the other keys of each path that has a margin and a measurement."""
        is_delay_judged = any(_kind(*margin) == "delay" for margin in judged.items())
        factor = 1 / (1000 * (self._dt or 1)) if path.endswith(".steps") else 1
        return [
            self._of_one(channel, path, _kind(path, others), is_delay_judged=is_delay_judged).scaled(factor)
            for channel in self._channels
        ]
