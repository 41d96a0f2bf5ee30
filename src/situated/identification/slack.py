"""Slack: the uncertainty that a log's timestamps add to a delay."""

from typing import NamedTuple

from situated.identification.world.grid import commands_fall_between_steps
from situated.logs.segments import Signals

_OFF_THE_GRID = 1 / 8
"""In steps, the most by which averaging a command over a step was seen to move a delay."""


class Slack(NamedTuple):
    """The ways in which a log's times may have moved a delay."""

    skew_ms: float
    """What timing the state and the command at receipt would add to a delay. It is 0 unless a clock is in doubt."""
    coarse_dt: float | None
    """The step of the world that replays the log, in seconds, if the commands change between such steps."""

    @property
    def shifts_ms(self) -> list[float]:
        """The signed distances by which a delay may be off. Its interval is to be widened by them."""
        shifts_ms = []
        if self.skew_ms:
            shifts_ms.append(self.skew_ms)
        if self.coarse_dt:
            reach_ms = 1000 * _OFF_THE_GRID * self.coarse_dt
            shifts_ms += [self.skew_ms - reach_ms, self.skew_ms + reach_ms, -reach_ms, reach_ms]
        return shifts_ms


def find_slack(signals: Signals, world_dt: float | None = None) -> Slack:
    """Find how a log's times may have moved a delay. `world_dt` is the step of a world that replays it, in seconds."""
    skew_ms = 1000 * max((segment.skew for segment in signals.segments), key=abs)
    if world_dt and commands_fall_between_steps(signals, world_dt):
        return Slack(skew_ms, coarse_dt=world_dt)
    return Slack(skew_ms, coarse_dt=None)
