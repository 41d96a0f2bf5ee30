"""A test by betting, after Waudby-Smith and Ramdas. It stays valid however often it is looked at.

Outcomes lie in [0, 1]. A mixture of five bets that their mean is above a figure can grow large only if it is.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.core.arrays import Floats

_RATIOS = np.array([6, 2.5, 1.5, 1.15])
_LOG_WEIGHTS = np.log([0.25, 0.25, 0.25, 0.15, 0.1])


class Decision(NamedTuple):
    verdict: str
    read: int
    """How many outcomes it took, or all of them if it is inconclusive."""


@np.errstate(divide="ignore")
def _gains(outcomes: ArrayLike) -> Floats:
    """The logarithm of what each bet pays, along a new last axis. The first stakes everything."""
    x = np.asarray(outcomes, np.float64)[..., None]
    return np.concatenate([np.log(x), np.log1p((_RATIOS - 1) * x)], axis=-1)


@np.errstate(invalid="ignore")
def _log_wealth(gains: Floats, count: ArrayLike, figure: ArrayLike) -> Floats:
    each = _LOG_WEIGHTS + gains - np.asarray(count)[..., None] * _gains(figure)
    return np.asarray(np.logaddexp.reduce(np.where(np.isnan(each), -np.inf, each), axis=-1))


def _gains_of_counts(won: ArrayLike, count: ArrayLike) -> Floats:
    """Exact for outcomes of 0 and 1. For others with the same sum it is less than their own, which is safe."""
    lost = np.where(np.less(won, count), -np.inf, 0.0)[..., None]
    return np.concatenate([lost, np.asarray(won)[..., None] * np.log(_RATIOS)], axis=-1)


def log_wealth(outcomes: Floats, figure: float) -> Floats:
    """After each outcome."""
    return _log_wealth(_gains(outcomes).cumsum(axis=0), np.arange(1, len(outcomes) + 1), figure)


def decide(low: Floats, high: Floats, figure: float, level: float) -> Decision:
    """Whether the mean is at least the figure. Each outcome is known only to lie from `low` to `high`."""
    passes, fails = (
        wealth >= -math.log(level) for wealth in (log_wealth(low, figure), log_wealth(1 - high, 1 - figure))
    )
    if not (is_decided := passes | fails).any():
        return Decision("inconclusive", len(low))
    return Decision("pass" if passes[first := int(is_decided.argmax())] else "fail", first + 1)


def _root(gains: Floats, count: ArrayLike, level: float) -> Floats:
    low, high = np.zeros(gains.shape[:-1]), np.ones(gains.shape[:-1])
    for _ in range(48):
        middle = (low + high) / 2
        is_above = _log_wealth(gains, count, middle) >= -math.log(level)
        low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
    return low


def lower_bound(outcomes: Floats, level: float) -> float:
    """A bound on the mean that holds however many outcomes were taken, and for whatever reason."""
    return float(_root(_gains(outcomes).sum(axis=0), len(outcomes), level))


def bounds(low: Floats, high: Floats, level: float) -> list[float]:
    """The two one-sided bounds on the mean."""
    return [lower_bound(low, level), 1 - lower_bound(1 - high, level)]


def bounds_of_counts(won: Floats, count: Floats, level: float) -> Floats:
    lower, rest = (_root(_gains_of_counts(own, count), count, level) for own in (won, count - won))
    return np.stack([lower, 1 - rest], axis=-1)


def fewest_to_pass(outcomes: ArrayLike, figure: float, level: float) -> float:
    """How many outcomes it takes in all, if every one after these is 1."""
    if figure == 1:
        return math.inf
    seen = np.asarray(outcomes, np.float64)
    gains, low, high = _gains(seen).sum(axis=0), 0, 2**40
    while high - low > 1:
        more = (low + high) // 2
        is_enough = _log_wealth(gains + more * _gains(1.0), len(seen) + more, figure) >= -math.log(level)
        low, high = (low, more) if is_enough else (more, high)
    return len(seen) + high


def likely_to_pass(outcomes: Floats, figure: float, level: float, deviate: float) -> float:
    """How many outcomes it takes in all, if later ones are drawn as these were and fall short by `deviate` errors."""
    if (outcomes == 1).all():
        return fewest_to_pass(outcomes, figure, level)
    needed = [math.inf]
    for log_weight, gains in zip(_LOG_WEIGHTS, (_gains(outcomes) - _gains(figure)).T, strict=True):
        if not np.isfinite(gains).all() or gains.mean() <= 0:
            continue
        # The m that are still to come must gain what is lacking: m mean - deviate sqrt(m) deviation = lacking.
        lacking = max(0.0, -math.log(level) - log_weight - gains.sum())
        scatter = deviate * gains.std()
        root = (scatter + math.sqrt(scatter**2 + 4 * gains.mean() * lacking)) / (2 * gains.mean())
        needed.append(len(outcomes) + root**2)
    return min(needed)
