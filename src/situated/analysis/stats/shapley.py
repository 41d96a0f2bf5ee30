"""Sharing a loss among changes: Shapley values, interactions, and the smallest sets that fail."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.stats.differences import Estimate, mcnemar
from situated.analysis.stats.intervals import bounded_mean, chance_at_most
from situated.analysis.stats.repeated_looks import estimate_after_topping_up
from situated.core.arrays import Floats, Ints, Mask

MOST_EXACT = 8
_TAIL = 0.025

Subset = frozenset[int]
NOTHING: Subset = frozenset()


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

    def lost(self, before: Subset, after: Subset) -> Floats:
        """What each episode loses from one set to the other, in three rows: at least, as counted, and at most."""
        counted = self.won[before].astype(np.float64) - self.won[after]
        return np.array([counted - self.is_open[after], counted, counted + self.is_open[before]])

    def shows_loss(self, before: Subset, after: Subset, tail: float | None) -> bool:
        """Whichever way the open episodes went. `tail` is the chance of error, or None if nothing is random."""
        least = self.lost(before, after)[0]
        if least.sum() <= 0 or not tail:
            return bool(least.sum() > 0)

        def at(growth: float, _: float) -> Estimate:
            losses = self._by_unit(least, growth)
            if losses.sum() <= 0:
                return Estimate(0.0, None, 1.0)
            if np.isin(losses, (-1, 0, 1)).all():
                return Estimate(1.0, None, float(mcnemar((losses > 0).sum(), (losses < 0).sum())))
            return Estimate(1.0, None, 2 * chance_at_most((losses + 1) / 2, 0.5))

        p_value = estimate_after_topping_up(at, float(self.growth.max()), tail).p_value
        return p_value is not None and p_value <= 2 * tail

    def interval(self, rows: Floats, reach: float, tail: float | None) -> list[float] | None:
        """For the mean of rows such as `lost` gives, which lie within `reach` of 0. None if it is known exactly."""
        if not tail:
            return _interval(rows, reach, None)

        def at(growth: float, own_tail: float) -> Estimate:
            by_unit = np.array([self._by_unit(row, growth) for row in rows])
            return Estimate(0.0, _interval(by_unit, reach, own_tail), None)

        return estimate_after_topping_up(at, float(self.growth.max()), tail).interval

    def _by_unit(self, values: Floats, growth: float) -> Floats:
        units = self.units[self.growth <= growth]
        sizes = np.bincount(units)
        return np.asarray(np.bincount(units, values[self.growth <= growth])[sizes > 0] / sizes[sizes > 0])


class Part(NamedTuple):
    value: float
    interval: list[float] | None
    play: float
    """How far the open episodes could move the value."""


def _interval(rows: Floats, reach: float, tail: float | None) -> list[float] | None:
    """As `Outcomes.interval`, for columns that are independent and were taken all at once."""
    least, _, most = rows
    if np.array_equal(least, most):
        return bounded_mean(least, -reach, reach, tail) if tail else None
    if not tail:
        return [float(least.mean()), float(most.mean())]
    return [bounded_mean(least, -reach, reach, tail)[0], bounded_mean(most, -reach, reach, tail)[1]]


class Design:
    """Which sets of changes are run: all of them for a few changes, and otherwise those along sampled orders."""

    def __init__(self, count: int, orders: int) -> None:
        self.count, self.everything = count, frozenset(range(count))
        draw = np.random.default_rng(0).permutation
        forward = [] if count <= MOST_EXACT else [draw(count).tolist() for _ in range(math.ceil(orders / 2))]
        self.orders = [order for each in forward for order in (each, each[::-1])]
        sizes = range(count + 1) if count <= MOST_EXACT else (0, 1, 2)
        subsets = {frozenset(members) for size in sizes for members in combinations(range(count), size)}
        subsets |= {frozenset(order[: length + 1]) for order in self.orders for length in range(count)}
        self.subsets = sorted(subsets, key=lambda subset: (len(subset), sorted(subset)))

    def shapley(self, change: int, outcomes: Outcomes, *, sampled: bool) -> Part:
        """Its mean addition to the loss over every order of the changes, with an interval for seeds and orders."""

        def added(before: Subset) -> Floats:
            return outcomes.lost(before, before | {change})

        if self.orders:
            by_order, by_episode = [], np.zeros(())
            for order in self.orders:
                addition = added(frozenset(order[: order.index(change)]))
                by_order.append(addition.mean(axis=1))
                by_episode = by_episode + addition
            by_episode /= len(self.orders)
        else:
            others = [subset for subset in self.subsets if change not in subset]
            shares = (added(other) / (self.count * math.comb(self.count - 1, len(other))) for other in others)
            by_episode = sum(shares, np.zeros(()))
        least, value, most = by_episode.mean(axis=1).tolist()
        play = max(value - least, most - value)
        if not self.orders:
            return Part(value, outcomes.interval(by_episode, 1, _TAIL if sampled else None), play)
        draws = np.reshape(by_order, (-1, 2, 3)).mean(axis=1).T  # an order and its reverse are one draw
        ends = np.array([least, most])
        gaps = np.array(_interval(draws, 1, _TAIL / 2 if sampled else _TAIL)) - ends
        if sampled:
            gaps += np.array(outcomes.interval(by_episode, 1, _TAIL / 2)) - ends
        return Part(value, np.clip(ends + gaps, -1, 1).tolist(), play)

    def shares(self, change: int, values: Mapping[Subset, Floats]) -> Floats:
        """What a change adds to each episode's value, on average over the orders."""
        weights: Counter[Subset] = Counter(frozenset(order[: order.index(change)]) for order in self.orders)
        if not self.orders:
            others = (subset for subset in self.subsets if change not in subset)
            weights.update(
                {other: math.factorial(len(other)) * math.factorial(self.count - 1 - len(other)) for other in others}
            )
        added = (weight * (values[before | {change}] - values[before]) for before, weight in weights.items())
        return sum(added, np.zeros(())) / weights.total()

    def interactions(self, outcomes: Outcomes, basis: str) -> Iterator[dict[str, Any]]:
        """What two changes lose together, beyond the sum of what each loses alone."""
        pairs = list(combinations(range(self.count), 2))
        for pair in pairs:
            tail = _TAIL / len(pairs) if basis == "sampled" else None
            both, (first, second) = frozenset(pair), (frozenset([change]) for change in pair)
            extra = outcomes.lost(first, both) - outcomes.lost(NOTHING, second)[::-1]
            interval, value = outcomes.interval(extra, 2, tail), float(extra[1].mean())
            low, high = interval or (value, value)
            beaten = sum(outcomes.shows_loss(both, alone, tail and tail / 2) for alone in (first, second))
            kind = "compound" if low > 0 else ("overlap", "offset", "cancel")[beaten] if high < 0 else None
            yield {
                "changes": pair,
                "together": float(outcomes.lost(NOTHING, both)[1].mean()),
                "interaction": value,
                "interval": interval,
                "kind": None if basis == "repeated" else kind,
            }


def smallest(failing: Sequence[Subset]) -> list[Subset]:
    """Those that hold no other. They must come in order of size."""
    kept: list[Subset] = []
    for subset in failing:
        if not any(other <= subset for other in kept):
            kept.append(subset)
    return kept
