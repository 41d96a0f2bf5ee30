"""What `blame` finds, as a typed record."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.blame import RATE_DIGITS, ChangeShare, PairInteraction
from situated.analysis.blame_failures import FailingSet
from situated.analysis.blame_metrics import MetricShares
from situated.analysis.conditions import StatedConditions
from situated.analysis.stats.terms import Basis
from situated.core.records import Record, inline, optional

BlameVerdict = Literal["fail", "none"]
"""Whether some set of the changes is shown to be why the arm misses the requirement."""


@dataclass(frozen=True, kw_only=True)
class BlameFindings(Record):
    """The answer of `blame`. A loss is a fall in the success rate."""

    name: str
    """The study's name."""
    controller: str
    arm: str
    basis: Basis
    orders: int | None
    """How many orders of the changes were sampled. None if every set was run."""
    assisted: bool
    """Whether a success after an intervention counts."""
    rates: list[float]
    """The success rate with no change, and with all of them."""
    loss: float
    changes: list[ChangeShare]
    interactions: list[PairInteraction]
    beyond_pairs: float
    """The part of the loss that single changes and the interactions of pairs do not predict."""
    requirement: str
    """What a set of the changes may fail, in words."""
    smallest_failing: list[FailingSet]
    warnings: list[str]
    stated: StatedConditions = inline()
    metrics: dict[str, MetricShares] | None = optional()
    undecided_episodes: int | None = optional()
    """The episodes that ended in error or could not be scored. They are counted as the answer is stored."""

    @property
    def verdict(self) -> BlameVerdict:
        return "fail" if self.smallest_failing else "none"

    @property
    def is_shared(self) -> bool:
        """Whether the data show a loss to share out."""
        return any(change.share is not None for change in self.changes)

    def rate_after(self, loss: float) -> float:
        """Give the success rate that is left of the reference's after a loss."""
        return round(self.rates[0] - loss, RATE_DIGITS)
