"""A requirement's one-sided bounds, by the test that fits how its seeds were taken, and how many would settle it."""

import math
from dataclasses import dataclass

import numpy as np

from situated.analysis.scores import Scores
from situated.analysis.stats import betting
from situated.analysis.stats.intervals import lower_bound
from situated.analysis.stats.repeated_looks import lower_after_topping_up, spare_level
from situated.core.arrays import Floats

_POWER_DEVIATE = 0.8416  # a run of the suggested size settles it four times in five


@dataclass(frozen=True)
class _Claim:
    """That the mean of some outcomes is at least a figure. To fail a requirement is to show that of its shortfalls."""

    outcomes: Floats
    figure: float
    scores: Scores
    level: float

    def lower_bound(self) -> float:
        if self.scores.is_first.all():
            return lower_bound(self.outcomes, self.level, self.scores.sizes)
        return lower_after_topping_up(self.outcomes, self.scores.is_first, self.level, self._spare())

    def _spare(self) -> float:
        first_count = int(self.scores.is_first.sum())
        return spare_level(self.level, first_count, self.figure, is_binomial=self.scores.are_counts)

    def needed_afresh(self) -> float:
        from scipy.special import ndtri

        mean = float(np.average(self.outcomes, weights=self.scores.sizes))
        lead = mean - self.figure
        deviate = float(ndtri(1 - self.level))
        if (self.outcomes == 1).all():
            return math.ceil(math.log(self.level) / math.log(self.figure))
        if self.scores.are_counts:
            spread = deviate * math.sqrt(self.figure * (1 - self.figure)) + _POWER_DEVIATE * math.sqrt(
                mean * (1 - mean)
            )
            return (spread / lead) ** 2 + 1 / lead
        # The bound allows for a worst outcome that the sample has not shown.
        unseen = -math.log(self.level) * mean / lead
        return ((deviate + _POWER_DEVIATE) * float(self.outcomes.std()) / lead) ** 2 + unseen

    def needed_by_topping_up(self) -> float:
        by_betting = betting.likely_to_pass(np.minimum(self.outcomes, 1), self.figure, self._spare(), _POWER_DEVIATE)
        return max(by_betting, self.needed_afresh())


def _claims(scores: Scores, level: float) -> tuple[_Claim, _Claim]:
    return _Claim(scores.low, scores.goal, scores, level), _Claim(1 - scores.high, 1 - scores.goal, scores, level)


def fixed_bounds(scores: Scores, level: float) -> list[float]:
    """For a run whose size was planned, whether or not seeds were added to it afterwards."""
    passing, failing = _claims(scores, level)
    return [passing.lower_bound(), 1 - failing.lower_bound()]


@dataclass(frozen=True)
class Needed:
    """How many independent observations would settle a requirement, if it goes on as it has. Either may be infinite."""

    afresh: float
    by_topping_up: float


def observations_needed(scores: Scores, level: float) -> Needed:
    """The mean must not lie right at the goal."""
    passing, failing = _claims(scores, level)
    claim = passing if np.average(scores.low, weights=scores.sizes) > scores.goal else failing
    more_than_now = len(scores.low) + 1
    return Needed(max(claim.needed_afresh(), more_than_now), max(claim.needed_by_topping_up(), more_than_now))
