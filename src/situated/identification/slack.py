"""What a log's own times leave open of a delay."""

from typing import NamedTuple

from situated.identification.world.grid import commands_fall_between_steps
from situated.logs.segments import Signals

_OFF_THE_GRID = 1 / 8
"""In steps, the most by which averaging a command over a step was seen to move a delay."""


class Slack(NamedTuple):
    shifts_ms: list[float]
    """Each is a distance by which a delay may be off. Its interval is widened by them."""
    warnings: list[str]


def slack_of(signals: Signals, world_dt: float | None = None) -> Slack:
    slack = Slack([], [])
    skew_ms = 1000 * max((segment.skew for segment in signals.segments), key=abs)
    if skew_ms:
        slack.shifts_ms.append(skew_ms)
        slack.warnings.append(
            "The state and the command may be timed by different clocks. By their times of receipt, the delay would "
            f"be {abs(skew_ms):.3g} ms {'longer' if skew_ms > 0 else 'shorter'}, and its interval allows for that. If "
            'the recorder ran beside the controller, set log.clock = "receipt".'
        )
    if world_dt and commands_fall_between_steps(signals, world_dt):
        reach_ms = 1000 * _OFF_THE_GRID * world_dt
        slack.shifts_ms.extend([skew_ms - reach_ms, skew_ms + reach_ms, -reach_ms, reach_ms])
        slack.warnings.append(
            f"The command changes between the world's steps of {1000 * world_dt:g} ms, and the intervals allow for "
            "that. A shorter world.dt narrows them."
        )
    return slack
