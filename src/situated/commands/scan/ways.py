"""The ways in which a scan's episodes fail, in words. A robot's falls are always told apart from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from situated.analysis.scans.outcomes import TERMINATED
from situated.evidence.reader import Evidence
from situated.reporting.phrases import join_with_and
from situated.scoring.metrics.tracking import TrackingMetric
from situated.scoring.outcomes import read_rule

OPEN_WAYS = ("error", "unscored")
"""The ways of not succeeding that show nothing about the controller."""
_WORDS = {
    TERMINATED: "terminated early",
    "assisted": "needed help",
    "aborted": "ended in an abort",
    "diverged": "diverged",
    "error": "ended in error",
    "unscored": "could not be scored",
    "truncated": "ended in an early truncation",
    # The kinds of success rule.
    "final": "ended outside the tolerance",
    "arrive": "never came within the tolerance",
    "settle": "did not settle within the tolerance",
    "terminate": "ran out of time",
    "return": "earned too little reward",
    "info": "lacked the world's flag of success",
}
"""What an episode did that failed in each way. The words suit one episode as well as many."""
_UNDER_ANOTHER_RULE = "failed the study's rule"


@dataclass(frozen=True)
class Ways:
    """Puts the ways of failing into the words of one study.

    Attributes:
        special: The words for each of its limits, and for a robot's fall.
        can_fall: Whether it is of a robot with a free base, whose falls are counted even if it has none.
    """

    special: Mapping[str, str] = field(default_factory=dict)
    can_fall: bool = False

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        rule = read_rule(evidence)
        can_fall = bool(evidence.world.free_base)
        special = {}
        for name in rule.bounds:
            if can_fall and isinstance(rule.named_metrics[name], TrackingMetric):
                special[name] = "stayed up but missed a command"
            else:
                special[name] = f"broke the limit on {name}"
        if evidence.world.is_robot:
            special[TERMINATED] = "fell"
        return cls(special, can_fall)

    def describe(self, way: str) -> str:
        """Say what an episode did that failed in one way, as in "fell"."""
        return self.special.get(way) or _WORDS.get(way, _UNDER_ANOTHER_RULE)

    def count(self, failed_by: Mapping[str, int], episodes: int) -> str:
        """Say how many of some episodes failed in each way, in a sentence that follows the count of their successes."""
        failures = sum(failed_by.values())
        if not failures:
            return ""
        if failures == 1:
            return f"The one that failed {self.describe(next(iter(failed_by)))}."
        counts = dict(failed_by)
        if self.can_fall:
            counts = {TERMINATED: 0} | counts
        if len(counts) == 1:
            subject = "All" if failures == episodes else "The other"
            return f"{subject} {failures:,} {self.describe(next(iter(counts)))}."
        clauses = []
        for way, count in counts.items():
            number = f"{count:,}" if count else "none"
            clauses.append(f"{number} {self.describe(way)}")
        return f"Of the {failures:,} that failed, {join_with_and(clauses)}."
