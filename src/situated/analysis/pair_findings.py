"""What the comparison of two sides finds, as records. Every difference is the second side minus the first."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.stats.terms import Basis, Interval
from situated.core.records import OMITTED, Json, Omitted, Record, inline, keyed, optional

DifferenceVerdict = Literal["better", "worse", "equivalent", "undecided", "higher", "lower"]
"""How the second side stands to the first. A metric is `higher` or `lower`, since more of it need not be better."""

RateTest = Literal["exact", "bounded", "topped up", "betting"]
"""Which test the rates got: a classical exact one, Gaffke's bounds on units, a stricter one, or the betting test."""


@dataclass(frozen=True, kw_only=True)
class SideCounts(Record):
    """Which side is meant, and how many of its episodes succeeded."""

    folder: str
    controller: str
    arm: str
    episodes: int
    autonomous: int
    assisted: int


@dataclass(frozen=True, kw_only=True)
class RateDifference(Record):
    """The difference in a success rate, within tasks that weigh alike."""

    difference: float
    interval: Interval | None
    """Where nothing is random, it is what errors and unscored episodes leave open."""
    p_value: float | None
    reason: str | None = optional()
    """Why the sides cannot be compared within tasks."""
    decided_at: int | Omitted | None = OMITTED
    """For the betting test, after how many of each side's episodes it was decided, or None if it was not."""
    at_worst: float | None = optional()
    """For a gate, the lower bound on the difference."""
    adjusted_p_value: float | None = optional()
    """The p-value after Holm's correction, if there are several pairs."""
    verdict: DifferenceVerdict = "undecided"


@dataclass(frozen=True, kw_only=True)
class MeanDifference(Record):
    """The difference in a mean return or a metric's mean, within tasks that weigh alike."""

    difference: float | None
    interval: Interval | None
    p_value: float | None
    reason: str | None = optional()
    """Why the means cannot be compared. There is then no difference."""
    adjusted_p_value: float | None = optional()
    """The p-value after Holm's correction, if there are several pairs."""
    verdict: DifferenceVerdict = "undecided"


@dataclass(frozen=True, kw_only=True)
class DiscordantEpisode(Record):
    """A pair of episodes of which just one succeeded."""

    task: int
    seed: int
    succeeded: Literal["first", "second"]


@dataclass(frozen=True, kw_only=True)
class Discordance(Record):
    """The pairs in which just one side succeeded. A pair with an error or an unscored episode is left out."""

    only_first: int
    only_second: int
    episodes: list[DiscordantEpisode]
    """The first of those pairs."""


@dataclass(frozen=True, kw_only=True)
class PairComparison(Record):
    """The comparison of two sides."""

    sides: list[SideCounts]
    basis: Basis
    paired: bool
    unpaired_because: str | None
    test: RateTest | None
    left_out: int
    """The episodes of tasks that only one side has."""
    success: RateDifference = inline()
    """The difference in the rate of all successes, with help or without."""
    autonomous: RateDifference
    returns: MeanDifference | None = keyed("return")
    """None if some return is missing, or a run stopped early."""
    discordant: Discordance | None
    """None unless the episodes are paired."""
    metrics: dict[str, MeanDifference] | None = optional()
    """For each metric that means the same on both sides."""
    untested: str | Omitted | None = OMITTED
    """For a gate, why it cannot pass however the rates compare, or None if it can."""

    def to_json(self) -> Json:
        """Give its keys, of which the verdict on success comes last."""
        keys = super().to_json()
        for key in ("adjusted_p_value", "verdict"):
            if key in keys:
                keys[key] = keys.pop(key)
        return keys
