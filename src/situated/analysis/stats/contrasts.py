"""The second side minus the first, within tasks that weigh alike, where some episodes may share their draws.

Episodes that share draws form one unit, which may hold several tasks and both sides. Only units are taken to be
independent. Where each unit is one episode or one pair, and all weigh alike, the tests are the classical exact ones.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from situated.analysis.stats import differences
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.intervals import chance_at_most, share_bounds
from situated.core.arrays import Floats, Ints, Mask

_DIGITS = 12
"""Sums of weights are rounded to these, so that a unit in which everything succeeded has a share of exactly 1."""
_LEAST_TAIL = 1e-15


@dataclass(frozen=True)
class Sample:
    """One side's episodes."""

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
        return np.bincount(self.cells)

    @cached_property
    def weights(self) -> Floats:
        """They add up to 1, and to the same in each task."""
        return 1 / (len(self.task_sizes) * self.task_sizes[self.cells])

    @property
    def is_even(self) -> bool:
        return not np.ptp(self.task_sizes)

    def mean(self, values: Floats | Mask) -> float:
        return float(values.mean() if self.is_even else self.weights @ values)

    def residuals(self, values: Floats) -> Floats:
        """Weighted, and scaled so that their squares add up to the variance of the mean."""
        if self.task_sizes.min() < 2:  # one episode shows no spread, so differences between tasks stand in for it
            return self.weights * (values - self.mean(values)) * math.sqrt(len(values) / max(1, len(values) - 1))
        sizes = self.task_sizes[self.cells]
        means = np.bincount(self.cells, values)[self.cells] / sizes
        return np.asarray(self.weights * (values - means) * np.sqrt(sizes / (sizes - 1)))


class Contrast:
    def __init__(self, first: Sample, second: Sample) -> None:
        self._first = first
        self._second = second
        names, places = np.unique(np.concatenate([first.units, second.units]), return_inverse=True)
        self._count = len(names)
        self._first_places, self._second_places = np.split(places, [len(first.units)])
        self._first_weights = self._of_first(first.weights)
        self._second_weights = self._of_second(second.weights)
        has_first = self._first_weights > 0
        has_second = self._second_weights > 0
        self.is_paired = bool((has_first & has_second).all())
        """Whether every unit has both sides."""
        self.has_pairs = bool((has_first & has_second).any())
        # The units of a side that is known add no doubt.
        groups = [has_first & has_second]
        groups += [] if first.is_known else [has_first & ~has_second]
        groups += [] if second.is_known else [has_second & ~has_first]
        self._groups = [group for group in groups if group.any()]
        is_single = all(np.bincount(own).max() == 1 for own in (self._first_places, self._second_places))
        self.is_classical = is_single and first.is_even and second.is_even and self.is_paired == self.has_pairs
        """Whether McNemar's test, Fisher's or the binomial one applies."""

    def _of_first(self, values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(self._first_places, values, self._count), np.float64)

    def _of_second(self, values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(self._second_places, values, self._count), np.float64)

    def rates(self, first: Mask, second: Mask, tail: float | None) -> Estimate:
        """Without a `tail`, nothing is tested."""
        if self._first.is_even and self._second.is_even:
            gained = int(second.sum()) * len(first) - int(first.sum()) * len(second)
            difference = gained / (len(first) * len(second))
        else:
            difference = round(self._second.mean(second) - self._first.mean(first), _DIGITS) + 0.0
        if not tail:
            return Estimate(difference, None, None)
        if self.is_classical:
            return Estimate(difference, *self._classical(first, second, tail))
        # A unit goes best for the second side if all its own episodes succeed there, and all the first's fail.
        sizes = self._first_weights + self._second_weights
        gains = self._of_second(self._second.weights * second) + self._of_first(self._first.weights * ~first)
        shares = np.round(gains / sizes, _DIGITS)
        groups = [(shares[group], sizes[group]) for group in self._groups]
        return Estimate(difference, _joined(difference, groups, tail), _p_value(difference, groups))

    def _classical(self, first: Mask, second: Mask, tail: float) -> tuple[list[float], float]:
        if self.is_paired:
            gains = self._of_second(second) - self._of_first(first)
            lost = int((gains < 0).sum())
            gained = int((gains > 0).sum())
            return differences.paired_rates(lost, gained, len(first), tail), float(differences.mcnemar(lost, gained))
        before = int(first.sum()), len(first)
        after = int(second.sum()), len(second)
        if self._first.is_known:
            return differences.against_known(after, float(first.mean()), tail)
        if self._second.is_known:
            return differences.against_known((int((~first).sum()), len(first)), float((~second).mean()), tail)
        return differences.unpaired_rates(before, after, tail), differences.fisher(before, after)

    def means(self, first: Floats, second: Floats, tail: float | None) -> Estimate:
        """By Student's t on the units: the paired test where all are pairs, and Welch's where none is."""
        difference = self._second.mean(second) - self._first.mean(first)
        if not tail:
            return Estimate(difference, None, None)
        errors = self._of_second(self._second.residuals(second)) - self._of_first(self._first.residuals(first))
        variances = np.array([errors[group] @ errors[group] for group in self._groups])
        counts = np.array([int(group.sum()) for group in self._groups])
        if counts.sum() <= len(counts) or (counts.min() < 2 and not self.has_pairs):
            return Estimate(difference, None, None)
        if math.sqrt(variances.sum() * counts.sum()) <= 1e-9 * abs(difference) or not variances.any():
            # The difference is the same in every unit, which leaves only the sign test.
            p_value = float(differences.mcnemar(0, counts[0] * bool(difference))) if len(counts) == 1 else None
            return Estimate(difference, None, p_value)
        freedoms = np.array([self._freedom(group) for group in self._groups])
        return Estimate(difference, *differences.welch(difference, variances, freedoms, tail))

    def _freedom(self, group: Mask) -> float:
        """The degrees of freedom of a group's variance. Tasks that weigh more for each episode count for less."""
        sample, places = self._first, self._first_places
        if not self._first_weights[group].any():
            sample, places = self._second, self._second_places
        sizes = np.bincount(sample.cells[group[places]])
        sizes = sizes[sizes > 0]
        freedom = int(group.sum()) - 1.0
        if sizes.min() > 1:
            freedom = min(freedom, (1 / sizes).sum() ** 2 / (1 / (sizes**2 * (sizes - 1))).sum())
        return max(1.0, freedom)


def _joined(difference: float, groups: list[tuple[Floats, Floats]], tail: float) -> list[float]:
    """Independent groups' distances to their own bounds add in squares, as in Newcombe's interval."""
    below, above = [], []
    for shares, sizes in groups:
        mean = float(np.average(shares, weights=sizes))
        low, high = share_bounds(shares, tail, sizes)
        below.append(sizes.sum() * (mean - low))
        above.append(sizes.sum() * (high - mean))
    return [max(-1.0, difference - math.hypot(*below)), min(1.0, difference + math.hypot(*above))]


def _p_value(difference: float, groups: list[tuple[Floats, Floats]]) -> float:
    """Twice the tail at which the interval just reaches zero."""
    from scipy.optimize import brentq

    if not difference:
        return 1.0
    if difference < 0:
        return _p_value(-difference, [(1 - shares, sizes) for shares, sizes in groups])
    if len(groups) == 1:
        shares, sizes = groups[0]
        level = float(np.average(shares, weights=sizes)) - difference / sizes.sum()
        return min(1.0, 2 * chance_at_most(shares, level, sizes)) if level > 0 else 0.0

    def low(log_tail: float) -> float:
        return _joined(difference, groups, math.exp(log_tail))[0]

    least, most = math.log(_LEAST_TAIL), math.log(0.5)
    if low(most) <= 0:
        return 1.0
    if low(least) >= 0:
        return 2 * _LEAST_TAIL
    return 2 * math.exp(brentq(low, least, most, xtol=1e-4))
