"""How earlier releases simulated a robot wrongly, as far as their evidence shows it."""

from collections.abc import Iterator

from situated.analysis.summary import Summary
from situated.core.errors import listing
from situated.evidence.reader import Evidence

_EFFORTS = ("torque", "power", "saturation")
_WARNED_OF = {
    "servos leave out the delay": "the servos left out the delay of the model's actuators",
    "The model has no motor on": "a servo drove a joint that has no motor",
    "start is outside the range": "the joints' stops threw the robot at its start",
    "already fallen where it starts": "a robot that began as fallen was counted as failing",
    "does not prolong it": "a push that was given a length acted only once",
}
"""By some words of a warning that those releases stored, what is no longer done."""


def efforts_at_one_instant(evidence: Evidence, summary: Summary) -> Iterator[str]:
    names = [name for name, metric in evidence.study.metrics.items() if metric.get("of") in _EFFORTS]
    if names and evidence.world.is_robot:
        yield (
            f"Only the last physics step of each command counted in {listing(names, 4)}, and a servo's torque is least "
            "there. Every physics step now counts. Run the study again."
        )


def doubted_physics(evidence: Evidence, summary: Summary) -> Iterator[str]:
    stored = " ".join(evidence.warnings)
    if faults := [fault for words, fault in _WARNED_OF.items() if words in stored]:
        yield f"Here {listing(faults, between=', and ')}. Run the study again."
