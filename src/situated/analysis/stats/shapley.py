"""Sharing a loss among changes: Shapley values, interactions, and the smallest sets that fail.

The changes are numbered from 0. A loss is a fall in the success rate. Where some episodes are open, an array of losses
has three rows: at least, as counted, and at most. An open episode is one that ended in error or was not scored.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from situated.analysis.stats.differences import Estimate, mcnemar
from situated.analysis.stats.intervals import bounded_mean, chance_at_most
from situated.analysis.stats.repeated_looks import estimate_after_topping_up
from situated.analysis.stats.terms import TAIL_95, Basis, Interval
from situated.core.arrays import Floats, Ints, Mask

MOST_EXACT = 8
"""The most changes of which every set is run."""
_ORDERS_SEED = 0
"""The sampled orders are the same every time, so that a stored answer can be checked."""

Subset = frozenset[int]
NOTHING: Subset = frozenset()

InteractionKind = Literal["compound", "overlap", "offset", "cancel"]
_KINDS_OF_RELIEF: tuple[InteractionKind, ...] = ("overlap", "offset", "cancel")
"""For two changes that lose less than their sum: together they beat neither of them alone, one, or both."""


@dataclass(frozen=True)
class Outcomes:
    """Each set's episodes, side by side."""

    won: Mapping[Subset, Mask]
    is_open: Mapping[Subset, Mask]
    """An error or an unscored episode, which may or may not have been a success."""
    units: Ints
    """The independent observation that each episode belongs to. All have equally many episodes."""
    growth: Floats
    """For each episode, how large the sample was when it was added, as a multiple of the first run."""

    def losses(self, before: Subset, after: Subset) -> Floats:
        """Give what each episode loses from one set to the other, with the shape (3, episodes)."""
        counted = self.won[before].astype(np.float64) - self.won[after]
        return np.array([counted - self.is_open[after], counted, counted + self.is_open[before]])

    def mean_loss(self, subset: Subset) -> float:
        """Give what a set of changes loses against none, with open episodes counted as no success."""
        _, counted, _ = self.losses(NOTHING, subset)
        return float(counted.mean())

    def shows_loss(self, before: Subset, after: Subset, tail: float | None) -> bool:
        """Say whether a loss is shown, whichever way the open episodes went.

        `tail` is the chance of error, or None if nothing is random.
        """
        least, _, _ = self.losses(before, after)
        if least.sum() <= 0:
            return False
        if not tail:
            return True

        def test_at(growth: float, _: float) -> Estimate:
            losses = self._mean_by_unit(least, growth)
            if losses.sum() <= 0:
                return Estimate(0.0, None, 1.0)
            if np.isin(losses, (-1, 0, 1)).all():
                return Estimate(1.0, None, float(mcnemar((losses > 0).sum(), (losses < 0).sum())))
            return Estimate(1.0, None, 2 * chance_at_most((losses + 1) / 2, 0.5))

        p_value = estimate_after_topping_up(test_at, float(self.growth.max()), tail).p_value
        return p_value is not None and p_value <= 2 * tail

    def bound_mean(self, losses: Floats, reach: float, tail: float | None) -> Interval | None:
        """Give the interval for the mean of three rows of losses, or None if that mean is known exactly.

        Args:
            losses: An array with the shape (3, episodes).
            reach: How far from 0 a loss can lie.
            tail: The chance of error at each end, or None if nothing is random.
        """
        if not tail:
            return _bound_independent(losses, reach, None)

        def bound_at(growth: float, look_tail: float) -> Estimate:
            by_unit = np.array([self._mean_by_unit(row, growth) for row in losses])
            return Estimate(0.0, _bound_independent(by_unit, reach, look_tail), None)

        return estimate_after_topping_up(bound_at, float(self.growth.max()), tail).interval

    def _mean_by_unit(self, values: Floats, growth: float) -> Floats:
        """Average the episodes of each unit that had been run when the sample was so large."""
        had_run = self.growth <= growth
        units = self.units[had_run]
        sizes = np.bincount(units)
        totals = np.bincount(units, values[had_run])
        return np.asarray(totals[sizes > 0] / sizes[sizes > 0])


def _bound_independent(losses: Floats, reach: float, tail: float | None) -> Interval | None:
    """Do as `Outcomes.bound_mean` does, for columns that are independent and were taken all at once."""
    least, _, most = losses
    is_decided = np.array_equal(least, most)
    if not tail:
        if is_decided:
            return None
        return [float(least.mean()), float(most.mean())]
    if is_decided:
        return bounded_mean(least, -reach, reach, tail)
    return [bounded_mean(least, -reach, reach, tail)[0], bounded_mean(most, -reach, reach, tail)[1]]


class ShapleyValue(NamedTuple):
    """One change's part of a loss."""

    value: float
    interval: Interval | None
    play: float
    """How far the open episodes could move the value."""


class Interaction(NamedTuple):
    """How two changes act together."""

    changes: tuple[int, int]
    together: float
    """What they lose together."""
    excess: float
    """How much more that is than the sum of what each loses alone."""
    interval: Interval | None
    """For the excess. The intervals of all pairs hold together."""
    kind: InteractionKind | None
    """None where the data support no interaction."""


class Design:
    """Which sets of changes are run: all of them for a few changes, and otherwise those along sampled orders.

    Attributes:
        count: The number of changes.
        everything: The set of all changes.
        orders: The sampled orders, each followed by its reverse. It is empty if every set is run.
        subsets: The sets to run, smallest first. They include every single change and every pair.
    """

    def __init__(self, count: int, orders: int) -> None:
        self.count = count
        self.everything = frozenset(range(count))
        self.orders: list[list[int]] = []
        largest_whole_size = count
        if count > MOST_EXACT:
            largest_whole_size = 2
            generator = np.random.default_rng(_ORDERS_SEED)
            for _ in range(math.ceil(orders / 2)):
                order = generator.permutation(count).tolist()
                self.orders += [order, order[::-1]]

        subsets: set[Subset] = set()
        for size in range(largest_whole_size + 1):
            subsets.update(map(frozenset, combinations(range(count), size)))
        for order in self.orders:
            subsets.update(frozenset(order[:length]) for length in range(1, count + 1))
        self.subsets = sorted(subsets, key=lambda subset: (len(subset), sorted(subset)))

    def _subsets_without(self, change: int) -> list[Subset]:
        return [subset for subset in self.subsets if change not in subset]

    def _predecessors(self, change: int) -> list[Subset]:
        """Give the changes that come before one in each sampled order."""
        return [frozenset(order[: order.index(change)]) for order in self.orders]

    def shapley(self, change: int, outcomes: Outcomes, *, sampled: bool) -> ShapleyValue:
        """Estimate what a change adds to the loss, on average over the orders in which the changes can be made.

        Its 95% interval allows for the seeds if the episodes are `sampled`, and for the orders if those are.
        """
        if self.orders:
            return self._shapley_over_sampled_orders(change, outcomes, sampled=sampled)
        by_episode = np.zeros(())
        for before in self._subsets_without(change):
            added = outcomes.losses(before, before | {change})
            by_episode = by_episode + added / (self.count * math.comb(self.count - 1, len(before)))
        least, value, most = by_episode.mean(axis=1).tolist()
        tail = TAIL_95 if sampled else None
        return ShapleyValue(value, outcomes.bound_mean(by_episode, 1, tail), play=max(value - least, most - value))

    def _shapley_over_sampled_orders(self, change: int, outcomes: Outcomes, *, sampled: bool) -> ShapleyValue:
        by_order = []
        by_episode = np.zeros(())
        for before in self._predecessors(change):
            added = outcomes.losses(before, before | {change})
            by_order.append(added.mean(axis=1))
            by_episode = by_episode + added
        by_episode /= len(self.orders)
        least, value, most = by_episode.mean(axis=1).tolist()

        draws = np.reshape(by_order, (-1, 2, 3)).mean(axis=1).T  # An order and its reverse are one draw.
        ends = np.array([least, most])
        tail = TAIL_95 / 2 if sampled else TAIL_95  # The orders and the seeds share the chance of error.
        margins = np.array(_bound_independent(draws, reach=1, tail=tail)) - ends
        if sampled:
            margins += np.array(outcomes.bound_mean(by_episode, 1, tail)) - ends
        return ShapleyValue(value, np.clip(ends + margins, -1, 1).tolist(), play=max(value - least, most - value))

    def average_additions(self, change: int, values: Mapping[Subset, Floats]) -> Floats:
        """Give what a change adds to each episode's value, on average over the orders."""
        weights = Counter(self._predecessors(change))
        if not self.orders:
            for before in self._subsets_without(change):
                weights[before] = math.factorial(len(before)) * math.factorial(self.count - 1 - len(before))
        total = np.zeros(())
        for before, weight in weights.items():
            total = total + weight * (values[before | {change}] - values[before])
        return total / weights.total()

    def interactions(self, outcomes: Outcomes, basis: Basis) -> Iterator[Interaction]:
        """Measure the interaction of each pair of changes."""
        pairs = list(combinations(range(self.count), 2))
        for pair in pairs:
            tail = TAIL_95 / len(pairs) if basis == "sampled" else None
            interaction = _measure_interaction(pair, outcomes, tail)
            if basis == "repeated":
                interaction = interaction._replace(kind=None)
            yield interaction


def _measure_interaction(pair: tuple[int, int], outcomes: Outcomes, tail: float | None) -> Interaction:
    both = frozenset(pair)
    first = frozenset([pair[0]])
    second = frozenset([pair[1]])
    # The excess is least where the loss that is subtracted is most, so those rows are reversed.
    excesses = outcomes.losses(first, both) - outcomes.losses(NOTHING, second)[::-1]
    excess = float(excesses[1].mean())
    interval = outcomes.bound_mean(excesses, reach=2, tail=tail)  # Each of the two losses lies within 1 of 0.
    low, high = Estimate(excess, interval, None).ends

    kind: InteractionKind | None = None
    if low > 0:
        kind = "compound"
    elif high < 0:
        half_tail = tail / 2 if tail else None
        beaten = sum(outcomes.shows_loss(both, alone, half_tail) for alone in (first, second))
        kind = _KINDS_OF_RELIEF[beaten]
    return Interaction(pair, outcomes.mean_loss(both), excess, interval, kind)


def keep_minimal(subsets: Sequence[Subset]) -> list[Subset]:
    """Keep the sets that hold none of the others. They must come in order of size."""
    minimal: list[Subset] = []
    for subset in subsets:
        if not any(other <= subset for other in minimal):
            minimal.append(subset)
    return minimal
