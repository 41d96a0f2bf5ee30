"""Identification of a whole log without a world: each state is measured against the command that it follows."""

from dataclasses import replace
from typing import NamedTuple

from situated.identification.channel.measurement import Measurement, measure_channel
from situated.identification.pairing import Pairing, pair_up
from situated.identification.slack import Slack, find_slack
from situated.logs.segments import Signals


class MeasuredChannel(NamedTuple):
    """The names of a state and of the command that it follows, and what the log shows of the two."""

    state: str
    command: str
    command_index: int
    measurement: Measurement


class MeasuredChannels(NamedTuple):
    """What a log shows without a world."""

    channels: list[MeasuredChannel]
    """One for each state that follows a command."""
    command_count: int
    """How many commands the log has. One may have no state."""
    pairing: Pairing
    slack: Slack

    @property
    def has_unfollowed_command(self) -> bool:
        """Whether some command has no state in the log."""
        return len({channel.command_index for channel in self.channels}) < self.command_count


def _allow_for_slack(measurement: Measurement, slack: Slack) -> Measurement:
    """Widen the interval of each figure that includes the delay, by the uncertainty of the log's timestamps."""
    if measurement.delay_ms:
        measurement = replace(measurement, delay_ms=measurement.delay_ms.widened(*slack.shifts_ms))
    if measurement.total_ms:
        measurement = replace(measurement, total_ms=measurement.total_ms.widened(*slack.shifts_ms))
    return measurement


def measure_channels(signals: Signals) -> MeasuredChannels:
    """Pair a log's states with its commands, and measure each pair."""
    pairing = pair_up(signals)
    slack = find_slack(signals)
    channels = [
        MeasuredChannel(
            state=signals.states[pair.state],
            command=signals.commands[pair.command],
            command_index=pair.command,
            measurement=_allow_for_slack(measure_channel(signals, pair.state, pair.command), slack),
        )
        for pair in pairing.pairs
    ]
    return MeasuredChannels(channels=channels, command_count=len(signals.commands), pairing=pairing, slack=slack)
