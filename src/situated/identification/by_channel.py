"""A log without a world: each state, measured against the command that it follows."""

from dataclasses import replace
from typing import Any, NamedTuple

from situated.commands.identify.figures import fit_of, interval_of, value_of
from situated.core.errors import format_list
from situated.identification.channel.measurement import Measurement, measure_channel
from situated.identification.pairing import Pairing, pair_up
from situated.identification.slack import slack_of
from situated.logs.segments import Signals

_QUANTITIES = ("delay_ms", "lag_ms", "total_ms", "gain", "noise_std")


class MeasuredChannel(NamedTuple):
    state: str
    command: str
    place: int
    """Of the command."""
    measurement: Measurement

    def as_json(self) -> dict[str, Any]:
        measured = self.measurement
        estimates = {name: getattr(measured, name) for name in _QUANTITIES}
        parts, gain = measured.parts, abs(value_of(measured.gain) or 0.0)
        return {
            "state": self.state,
            "command": self.command,
            **{name: value_of(estimate) for name, estimate in estimates.items()},
            "intervals": {name: interval_of(estimate) for name, estimate in estimates.items()},
            "top_speed": gain * parts.top_speed or None,
            "backlash": gain * parts.backlash or None,
            "peak": parts.ringing.peak if measured.lag_ms else None,
            "cannot_tell": measured.cannot_tell,
            "fit": fit_of(measured.quality),
        }


class Channels(NamedTuple):
    channels: list[MeasuredChannel]
    commands: int
    """How many the log has. One may have no state."""
    paired_by: str
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        return {"channels": [channel.as_json() for channel in self.channels], "paired_by": self.paired_by}


def _of_the_pairing(signals: Signals, pairing: Pairing) -> list[str]:
    warnings = []
    if pairing.basis == "fit":
        pairs = (f"{signals.states[state]} follows {signals.commands[command]}" for state, command in pairing.pairs)
        warnings.append(
            f"The commands are not in the states' order, so the motion paired them: {format_list(pairs, 6)}."
        )
    paired = {pair.state for pair in pairing.pairs}
    if alone := [name for place, name in enumerate(signals.states) if place not in paired]:
        warnings.append(f"No command belongs to {format_list(alone, 4)}, so nothing is measured there.")
    return warnings


def measure_channels(signals: Signals) -> Channels:
    pairing = pair_up(signals)
    slack = slack_of(signals)
    channels = []
    for state, command in pairing.pairs:
        measured = measure_channel(signals, state, command)
        measured = replace(
            measured,
            delay_ms=measured.delay_ms and measured.delay_ms.widened(*slack.shifts_ms),
            total_ms=measured.total_ms and measured.total_ms.widened(*slack.shifts_ms),
        )
        channels.append(MeasuredChannel(signals.states[state], signals.commands[command], command, measured))
    warnings = [*_of_the_pairing(signals, pairing), *slack.warnings]
    return Channels(channels, len(signals.commands), pairing.basis, warnings)
