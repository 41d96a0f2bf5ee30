"""The second side minus the first, within tasks that weigh alike, where some episodes may share their draws.

Episodes that share draws form one unit, which may hold several tasks and both sides. Only units are taken to be
independent. Where each unit is one episode or one pair, and all weigh alike, the tests are the classical exact ones.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from situated.analysis.stats import differences
from situated.analysis.stats.differences import NEGLIGIBLE_SPREAD, Estimate, Inference
from situated.analysis.stats.intervals import chance_at_most, lower_bound
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats, Ints, Mask

DIGITS = 12
"""Sums of weights are rounded to this many decimals, so that a unit with only successes has a share of exactly 1."""
_LEAST_TAIL = 1e-15
"""Where the search for a p-value ends."""
_LOG_TAIL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Sample:
    """One side's episodes. Each array has a value for each episode."""

    tasks: Ints
    units: Ints
    """Equal, on this side or the other, for the episodes that share draws."""
    is_known: bool = False
    """Whether nothing in it is random."""

    @cached_property
    def cells(self) -> Ints:
        """Each episode's task, numbered without gaps."""
        return np.unique(self.tasks, return_inverse=True)[1]

    @cached_property
    def task_sizes(self) -> Ints:
        """The number of episodes in each task."""
        return np.bincount(self.cells)

    @cached_property
    def weights(self) -> Floats:
        """Each episode's weight. The weights add up to 1, and to the same in each task."""
        return 1 / (len(self.task_sizes) * self.task_sizes[self.cells])

    @property
    def is_even(self) -> bool:
        """Whether every task has equally many episodes."""
        return not np.ptp(self.task_sizes)

    def mean(self, values: Floats | Mask) -> float:
        """Average a value for each episode so that the tasks weigh alike."""
        if self.is_even:
            return float(values.mean())
        return float(self.weights @ values)

    def residuals(self, values: Floats) -> Floats:
        """Give each episode's weighted residual, scaled so that their squares add up to the variance of the mean."""
        if self.task_sizes.min() < 2:  # One episode shows no spread, so differences between tasks stand in for it.
            return self.weights * (values - self.mean(values)) * math.sqrt(len(values) / max(1, len(values) - 1))
        sizes = self.task_sizes[self.cells]
        means = np.bincount(self.cells, values)[self.cells] / sizes
        return np.asarray(self.weights * (values - means) * np.sqrt(sizes / (sizes - 1)))


class _Gains(NamedTuple):
    """How well each unit of one independent group went for the second side."""

    shares: Floats
    """From 0 to 1."""
    weights: Floats


class Contrast:
    """The comparison of two samples. Its methods take a value for each episode of either.

    Attributes:
        is_paired: Whether every unit has both sides.
        has_pairs: Whether any unit has both sides.
        is_classical: Whether McNemar's test, Fisher's or the binomial one applies.
    """

    def __init__(self, first: Sample, second: Sample) -> None:
        self._first = first
        self._second = second
        labels, units = np.unique(np.concatenate([first.units, second.units]), return_inverse=True)
        self._unit_count = len(labels)
        self._first_units, self._second_units = np.split(units, [len(first.units)])
        self._first_weights = self._sum_first(first.weights)
        self._second_weights = self._sum_second(second.weights)

        has_first = self._first_weights > 0
        has_second = self._second_weights > 0
        has_both = has_first & has_second
        self.is_paired = bool(has_both.all())
        self.has_pairs = bool(has_both.any())

        # The units of a side that is known add no doubt.
        groups = [has_both]
        if not first.is_known:
            groups.append(has_first & ~has_second)
        if not second.is_known:
            groups.append(has_second & ~has_first)
        self._groups = [group for group in groups if group.any()]

        has_single_episodes = np.bincount(self._first_units).max() == np.bincount(self._second_units).max() == 1
        is_even = first.is_even and second.is_even
        self.is_classical = bool(has_single_episodes) and is_even and self.is_paired == self.has_pairs

    def _sum_first(self, values: Floats | Mask) -> Floats:
        """Add up the first side's values in each unit."""
        return np.asarray(np.bincount(self._first_units, values, self._unit_count), np.float64)

    def _sum_second(self, values: Floats | Mask) -> Floats:
        """Add up the second side's values in each unit."""
        return np.asarray(np.bincount(self._second_units, values, self._unit_count), np.float64)

    def rates(self, first: Mask, second: Mask, tail: float | None) -> Estimate:
        """Estimate the difference in success rates.

        Args:
            first: Whether each of the first side's episodes succeeded.
            second: Whether each of the second side's episodes succeeded.
            tail: The chance of error at each end of the interval. Without one, nothing is tested.
        """
        difference = self._rate_difference(first, second)
        if not tail:
            return Estimate(difference, None, None)
        if self.is_classical:
            return Estimate(difference, *self._test_classically(first, second, tail))
        # A unit goes best for the second side if all its own episodes succeed there, and all the first's fail.
        weights = self._first_weights + self._second_weights
        gains = self._sum_second(self._second.weights * second) + self._sum_first(self._first.weights * ~first)
        shares = np.round(gains / weights, DIGITS)
        groups = [_Gains(shares[group], weights[group]) for group in self._groups]
        return Estimate(difference, _join_bounds(difference, groups, tail), _find_p_value(difference, groups))

    def _rate_difference(self, first: Mask, second: Mask) -> float:
        if self._first.is_even and self._second.is_even:
            gained = int(second.sum()) * len(first) - int(first.sum()) * len(second)
            return gained / (len(first) * len(second))
        # Adding 0.0 turns -0.0 into 0.0.
        return round(self._second.mean(second) - self._first.mean(first), DIGITS) + 0.0

    def _test_classically(self, first: Mask, second: Mask, tail: float) -> Inference:
        """Use McNemar's test on pairs, the binomial test against a known side, and otherwise Fisher's."""
        if self.is_paired:
            gains = self._sum_second(second) - self._sum_first(first)
            lost = int((gains < 0).sum())
            gained = int((gains > 0).sum())
            interval = differences.paired_rates(lost, gained, len(first), tail)
            return Inference(interval, float(differences.mcnemar(lost, gained)))
        first_counts = (int(first.sum()), len(first))
        second_counts = (int(second.sum()), len(second))
        if self._first.is_known:
            return differences.compare_with_known(second_counts, float(first.mean()), tail)
        if self._second.is_known:
            first_failures = (int((~first).sum()), len(first))
            return differences.compare_with_known(first_failures, float((~second).mean()), tail)
        interval = differences.unpaired_rates(first_counts, second_counts, tail)
        return Inference(interval, differences.fisher(first_counts, second_counts))

    def means(self, first: Floats, second: Floats, tail: float | None) -> Estimate:
        """Estimate the difference in means by Student's t on the units. `tail` is as for `rates`.

        That is the paired test where all units are pairs, and Welch's where none is. There is no interval if the units
        are too few, or show no spread.
        """
        difference = self._second.mean(second) - self._first.mean(first)
        if not tail:
            return Estimate(difference, None, None)
        errors = self._sum_second(self._second.residuals(second)) - self._sum_first(self._first.residuals(first))
        variances = np.array([errors[group] @ errors[group] for group in self._groups])
        counts = np.array([int(group.sum()) for group in self._groups])
        if counts.sum() <= len(counts) or (counts.min() < 2 and not self.has_pairs):  # Too few units show a spread.
            return Estimate(difference, None, None)
        if math.sqrt(variances.sum() * counts.sum()) <= NEGLIGIBLE_SPREAD * abs(difference):
            # The difference is the same in every unit, which leaves only the sign test, and that needs one group.
            if len(counts) > 1:
                return Estimate(difference, None, None)
            differing = counts[0] if difference else 0
            return Estimate(difference, None, float(differences.mcnemar(0, differing)))
        freedoms = np.array([self._degrees_of_freedom(group) for group in self._groups])
        return Estimate(difference, *differences.welch(difference, variances, freedoms, tail))

    def _degrees_of_freedom(self, group: Mask) -> float:
        """Give the degrees of freedom of a group's variance. Tasks that weigh more for each episode count for less."""
        if self._first_weights[group].any():
            tasks = self._first.cells[group[self._first_units]]
        else:
            tasks = self._second.cells[group[self._second_units]]
        sizes = np.bincount(tasks)
        sizes = sizes[sizes > 0]
        freedom = int(group.sum()) - 1.0
        if sizes.min() > 1:
            freedom = min(freedom, (1 / sizes).sum() ** 2 / (1 / (sizes**2 * (sizes - 1))).sum())
        return max(1.0, freedom)


def _join_bounds(difference: float, groups: list[_Gains], tail: float) -> Interval:
    """Bound the difference by adding in squares each group's distance to its own bounds, as Newcombe's does."""
    return [_join_low_bounds(difference, groups, tail), _join_high_bounds(difference, groups, tail)]


def _join_low_bounds(difference: float, groups: list[_Gains], tail: float) -> float:
    distances = []
    for shares, weights in groups:
        mean = float(np.average(shares, weights=weights))
        distances.append(weights.sum() * (mean - lower_bound(shares, tail, weights)))
    return max(-1.0, difference - math.hypot(*distances))


def _join_high_bounds(difference: float, groups: list[_Gains], tail: float) -> float:
    distances = []
    for shares, weights in groups:
        mean = float(np.average(shares, weights=weights))
        high = 1 - lower_bound(1 - shares, tail, weights)
        distances.append(weights.sum() * (high - mean))
    return min(1.0, difference + math.hypot(*distances))


def _find_p_value(difference: float, groups: list[_Gains]) -> float:
    """Find twice the tail at which the interval just reaches zero."""
    from scipy.optimize import brentq

    if not difference:
        return 1.0
    if difference < 0:
        mirrored = [_Gains(1 - group.shares, group.weights) for group in groups]
        return _find_p_value(-difference, mirrored)
    if len(groups) == 1:
        shares, weights = groups[0]
        null_mean = float(np.average(shares, weights=weights)) - difference / weights.sum()
        if null_mean > 0:
            return min(1.0, 2 * chance_at_most(shares, null_mean, weights))
        return 0.0

    def low_end(log_tail: float) -> float:
        return _join_low_bounds(difference, groups, math.exp(log_tail))

    least = math.log(_LEAST_TAIL)
    most = math.log(0.5)
    if low_end(most) <= 0:
        return 1.0
    if low_end(least) >= 0:
        return 2 * _LEAST_TAIL
    return 2 * math.exp(brentq(low_end, least, most, xtol=_LOG_TAIL_TOLERANCE))
