"""The two tests of whether a mean reaches a goal: one for a run of a planned size, and one for a run that stops early.

Each gives two one-sided bounds on the mean. A pass is false with a chance of at most the test's level, and so is a
failure.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from situated.analysis.stats import betting
from situated.analysis.stats.goals import Scores
from situated.analysis.stats.intervals import lower_bound
from situated.analysis.stats.repeated_looks import SPARE_SHARE, lower_after_topping_up, spare_level
from situated.analysis.stats.terms import Interval, Verdict
from situated.core.arrays import Floats

_POWER_DEVIATE = 0.8416
"""The normal deviate for a power of 80%, so that a run of the suggested size decides a goal four times in five."""


class Decision(NamedTuple):
    """A verdict and what it rests on."""

    verdict: Verdict
    bounds: Interval | None = None
    """The one-sided bounds on the mean, in the measure's units. None if no test was made."""
    decided_at: int | None = None
    """After how many episodes the verdict was reached, where they were read in order."""


class Needed(NamedTuple):
    """How many independent observations would decide a goal, if it goes on as it has. Either may be infinite."""

    afresh: float
    """The observations of a new run."""
    by_topping_up: float
    """The observations in all, if more are added to this run."""


@dataclass(frozen=True)
class MeanTest(ABC):
    """A test of whether a mean reaches a goal. `choose_test` picks the one that holds for a run."""

    level: float
    """The chance of a wrong verdict, which is 1 minus the confidence."""

    @abstractmethod
    def decide(self, scores: Scores) -> Decision:
        """Judge the observations of a run."""

    @abstractmethod
    def fewest_to_pass(self, share: float, per_seed: int = 1) -> float:
        """Count the seeds that a new run takes to pass, if nothing goes wrong. It is infinite for a share of 1.

        Args:
            share: The mean score that is asked for.
            per_seed: How many independent observations the tasks of one seed give.
        """

    @abstractmethod
    def observations_needed(self, scores: Scores) -> Needed | None:
        """Estimate how large a run would decide a goal that these scores leave open, if the test can say.

        Their mean must not lie right at the goal.
        """


class FixedTest(MeanTest):
    """The test for a run whose size was planned, whether or not seeds were added to it afterwards.

    Its bounds are Clopper-Pearson's for counts, and otherwise Gaffke's.
    """

    def decide(self, scores: Scores) -> Decision:
        passing, failing = self._claims(scores)
        bounds = scores.goal.to_units([passing.lower_bound(), 1 - failing.lower_bound()])
        return Decision(scores.goal.judge_bounds(*bounds), bounds)

    def fewest_to_pass(self, share: float, per_seed: int = 1) -> float:
        if share == 1:
            return math.inf
        if share == 0:
            return 1
        return math.ceil(_shortest_perfect_run(share, self.level) / per_seed)

    def observations_needed(self, scores: Scores) -> Needed:
        passing, failing = self._claims(scores)
        claim = passing if scores.least_mean > scores.goal.score else failing
        more_than_now = len(scores.low) + 1
        return Needed(max(claim.needed_afresh(), more_than_now), max(claim.needed_by_topping_up(), more_than_now))

    def _claims(self, scores: Scores) -> tuple["_Claim", "_Claim"]:
        """Give the claim that a pass must show, and the one that a failure must show of the shortfalls."""
        passing = _Claim(scores.low, scores.goal.score, scores, self.level)
        failing = _Claim(1 - scores.high, 1 - scores.goal.score, scores, self.level)
        return passing, failing


class BettingTest(MeanTest):
    """The test for a run in which looks at the episodes decide when to stop, where the fixed test does not hold.

    It reads one observation for each seed, in order, up to the first that decides.
    """

    def decide(self, scores: Scores) -> Decision:
        low = np.minimum(scores.low, 1)
        verdict, read = betting.decide(low, scores.high, scores.goal.score, self.level)
        bounds = scores.goal.to_units(betting.bounds(low[:read], scores.high[:read], self.level))
        if verdict == "inconclusive":
            return Decision(verdict, bounds)
        return Decision(verdict, bounds, decided_at=int(scores.sizes[:read].sum()))

    def fewest_to_pass(self, share: float, per_seed: int = 1) -> float:
        return betting.fewest_to_pass([], share, self.level)

    def fewest_to_pass_after(self, scores: Scores) -> float:
        """Count the seeds that a pass takes in all, if nothing goes wrong after these."""
        return betting.fewest_to_pass(np.minimum(scores.low, 1), scores.goal.score, self.level)

    def observations_needed(self, scores: Scores) -> None:
        """Give no estimate, since a run that stops early finds its own size."""
        return


def choose_test(level: float, *, stops_early: bool) -> MeanTest:
    """Pick the test that holds for a run, by whether its arms stop once they are decided."""
    if stops_early:
        return BettingTest(level)
    return FixedTest(level)


def _shortest_perfect_run(share: float, level: float) -> int:
    """Count the successes in a row whose chance, at a true rate of `share`, is at most the level."""
    return math.ceil(math.log(level) / math.log(share))


@dataclass(frozen=True)
class _Claim:
    """The claim, for the fixed test, that the mean of some outcomes is at least a figure."""

    outcomes: Floats
    figure: float
    scores: Scores
    """The observations from which the outcomes come."""
    level: float

    def lower_bound(self) -> float:
        """Bound the mean of the outcomes from below."""
        if self.scores.is_first.all():
            return lower_bound(self.outcomes, self.level, self.scores.sizes)
        return lower_after_topping_up(self.outcomes, self.scores.is_first, self.level, self._spare_level())

    def _spare_level(self) -> float:
        if self.scores.goal.is_unbounded:  # However small the first run was, large outcomes could have passed it.
            return SPARE_SHARE * self.level
        first_count = int(self.scores.is_first.sum())
        return spare_level(self.level, first_count, self.figure, is_binomial=self.scores.are_counts)

    def needed_afresh(self) -> float:
        """Estimate the observations with which a new run would show the claim, by the normal approximation."""
        from scipy.special import ndtri

        if (self.outcomes == 1).all():
            return _shortest_perfect_run(self.figure, self.level)
        mean = float(np.average(self.outcomes, weights=self.scores.sizes))
        lead = mean - self.figure
        deviate = float(ndtri(1 - self.level))
        if self.scores.are_counts:
            deviation_at_figure = math.sqrt(self.figure * (1 - self.figure))
            deviation_at_mean = math.sqrt(mean * (1 - mean))
            spread = deviate * deviation_at_figure + _POWER_DEVIATE * deviation_at_mean
            return (spread / lead) ** 2 + 1 / lead
        # The bound allows for a worst outcome that the sample has not shown.
        for_the_unseen = -math.log(self.level) * mean / lead
        return ((deviate + _POWER_DEVIATE) * float(self.outcomes.std()) / lead) ** 2 + for_the_unseen

    def needed_by_topping_up(self) -> float:
        """Estimate the observations, these included, with which a later look would show the claim."""
        outcomes = np.minimum(self.outcomes, 1)
        by_betting = betting.likely_to_pass(outcomes, self.figure, self._spare_level(), _POWER_DEVIATE)
        return max(by_betting, self.needed_afresh())
