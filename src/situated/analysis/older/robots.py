"""How earlier releases simulated a robot wrongly, as far as their evidence shows it."""

from collections.abc import Iterator

from situated.analysis.older.stored_warnings import find_warned_faults
from situated.analysis.summary import Summary
from situated.core.errors import format_list
from situated.evidence.reader import Evidence

_EFFORTS = ("torque", "power", "saturation")
_MOST_METRICS_NAMED = 4
_WARNED_OF = {
    "servos leave out the delay": "the servos left out the delay of the model's actuators",
    "The model has no motor on": "a servo drove a joint that has no motor",
    "start is outside the range": "the joints' stops threw the robot at its start",
    "already fallen where it starts": "a robot that began as fallen was counted as failing",
    "does not prolong it": "a push that was given a length acted only once",
}
"""What was wrong, keyed by a phrase of the warning that earlier releases stored."""


def check_efforts(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if a metric of effort saw only the last physics step of each command."""
    names = [name for name, metric in evidence.study.metrics.items() if metric.get("of") in _EFFORTS]
    if names and evidence.world.is_robot:
        yield (
            f"Only the last physics step of each command counted in {format_list(names, _MOST_METRICS_NAMED)}, and a "
            "servo's torque is least there. Every physics step now counts. Run the study again."
        )


def check_physics(evidence: Evidence, summary: Summary) -> Iterator[str]:
    """Warn if the robot was simulated in a way that today is corrected or refused."""
    if faults := find_warned_faults(evidence, _WARNED_OF):
        yield f"Here {format_list(faults, between=', and ')}. Run the study again."
