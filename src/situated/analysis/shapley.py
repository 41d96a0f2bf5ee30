"""Sharing a loss among changes: Shapley values, interactions, and the smallest sets that fail."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from situated.analysis.intervals import bounded_mean
from situated.core.arrays import Floats

MOST_EXACT = 8
_TAIL = 0.025

Subset = frozenset[int]
Losses = Callable[[Subset], Floats]
"""For each episode, 1 if only the reference succeeded, -1 if only these changes' arm did, and otherwise 0."""


class Design:
    """Which sets of changes are run: all of them for a few changes, and otherwise those along sampled orders."""

    def __init__(self, count: int, orders: int) -> None:
        self.count, self.everything = count, frozenset(range(count))
        draw = np.random.default_rng(0).permutation
        forward = [] if count <= MOST_EXACT else [draw(count).tolist() for _ in range(math.ceil(orders / 2))]
        self.orders = [order for each in forward for order in (each, each[::-1])]
        sizes = range(count + 1) if count <= MOST_EXACT else (0, 1, 2)
        subsets = {frozenset(each) for size in sizes for each in combinations(range(count), size)}
        subsets |= {frozenset(order[: length + 1]) for order in self.orders for length in range(count)}
        self.subsets = sorted(subsets, key=lambda subset: (len(subset), sorted(subset)))

    def shapley(self, change: int, losses: Losses, *, sampled: bool) -> tuple[float, list[float] | None]:
        """Its mean addition to the loss over every order of the changes, with an interval for seeds and orders."""

        def added(before: Subset) -> Floats:
            return losses(before | {change}) - losses(before)

        if not self.orders:
            others = [subset for subset in self.subsets if change not in subset]
            mean = np.sum(
                [added(each) / (self.count * math.comb(self.count - 1, len(each))) for each in others], axis=0
            )
            return float(mean.mean()), bounded_mean(mean, -1, 1, _TAIL) if sampled else None
        additions = np.array([added(frozenset(order[: order.index(change)])) for order in self.orders])
        value, tail = float(additions.mean()), _TAIL / (1 + sampled)
        by_order = additions.mean(axis=1).reshape(-1, 2).mean(axis=1)  # an order and its reverse are one draw
        sources = [by_order, *([additions.mean(axis=0)] if sampled else [])]
        gaps = sum(np.array(bounded_mean(each, -1, 1, tail)) - value for each in sources)
        return value, np.clip(value + gaps, -1, 1).tolist()

    def interactions(self, losses: Losses, *, sampled: bool) -> Iterator[dict[str, Any]]:
        """What two changes lose together, beyond the sum of what each loses alone."""
        pairs = list(combinations(range(self.count), 2))
        for pair in pairs:
            together, (first, second) = losses(frozenset(pair)), (losses(frozenset([each])) for each in pair)
            extra = together - first - second
            interval = bounded_mean(extra, -2, 2, _TAIL / len(pairs)) if sampled else None
            low, high = interval or [extra.mean()] * 2
            beaten = sum(together.mean() < alone.mean() for alone in (first, second))
            kind = "compound" if low > 0 else ("overlap", "offset", "cancel")[beaten] if high < 0 else None
            yield {
                "changes": pair,
                "together": float(together.mean()),
                "interaction": float(extra.mean()),
                "interval": interval,
                "kind": kind,
            }


def smallest(failing: Sequence[Subset]) -> list[Subset]:
    """Those that hold no other. They must come in order of size."""
    kept: list[Subset] = []
    for subset in failing:
        if not any(other <= subset for other in kept):
            kept.append(subset)
    return kept
