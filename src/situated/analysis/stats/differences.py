"""Tests and intervals for the second side's rate or mean minus the first's.

The intervals on rates are melded from Clopper-Pearson's beta distributions, so they exclude zero exactly when the
exact test rejects.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.analysis.stats.intervals import clopper_pearson
from situated.core.arrays import Floats

_NODES = 400


class Estimate(NamedTuple):
    """A difference, with its interval and two-sided p-value where it was tested."""

    difference: float
    interval: list[float] | None
    p_value: float | None


def mcnemar(only_first: ArrayLike, only_second: ArrayLike) -> Floats:
    """The exact two-sided p-value, from the numbers of pairs in which only one side succeeded."""
    from scipy.special import betainc

    fewer, more = np.minimum(only_first, only_second), np.maximum(only_first, only_second)
    return np.where(more - fewer <= 1, 1.0, np.minimum(1.0, 2 * betainc(np.maximum(more, 1), fewer + 1, 0.5)))


def fisher(first: tuple[int, int], second: tuple[int, int]) -> float:
    """The exact two-sided p-value for unpaired (successes, episodes): twice the smaller tail."""
    from scipy.stats import hypergeom

    drawn = hypergeom(first[1] + second[1], first[0] + second[0], second[1])
    return min(1.0, 2 * float(min(drawn.cdf(second[0]), drawn.sf(second[0] - 1))))


def _beta_below(a: int, b: int, x: Any) -> Any:
    """The beta distribution function. A parameter of zero puts all the weight at that end."""
    from scipy.special import betainc

    return betainc(a, b, np.clip(x, 0, 1)) if a and b else 1.0 * (x >= (0 if a == 0 else 1))


@cache
def _rule() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def _beta_nodes(a: int, b: int, first: float, last: float) -> tuple[Floats, Floats]:
    """Points and weights for integrating over the part of a beta distribution between two of its quantiles."""
    from scipy.special import betaincinv

    nodes, weights = _rule()
    points = betaincinv(a, b, first + (last - first) * nodes) if a and b else np.full(_NODES, float(b == 0))
    return points, weights * (last - first)


def _quantile(below: Callable[[float], float], tail: float, low: float, high: float) -> float:
    from scipy.optimize import brentq

    if below(low) >= tail or below(high) <= tail:
        return low if below(low) >= tail else high
    return float(brentq(lambda x: below(x) - tail, low, high, xtol=1e-12))


@cache
def _paired_lower(lost: int, gained: int, pairs: int, tail: float) -> float:
    """The difference is (the share of discordant pairs) times (twice the share of those that were gains, minus 1)."""
    discordant = lost + gained
    behind = float(_beta_below(gained, lost + 1, 0.5))
    is_ahead = behind < tail
    points, weights = _beta_nodes(gained, lost + 1, *((behind, 1) if is_ahead else (0, behind)))
    lead = np.maximum(np.abs(2 * points - 1), 1e-300)
    if is_ahead:
        return _quantile(
            lambda x: behind + weights @ _beta_below(discordant, pairs - discordant + 1, x / lead), tail, 0, 1
        )
    return _quantile(lambda x: weights @ (1 - _beta_below(discordant + 1, pairs - discordant, -x / lead)), tail, -1, 0)


def paired_rates(only_first: int, only_second: int, pairs: int, tail: float) -> list[float]:
    return [_paired_lower(only_first, only_second, pairs, tail), -_paired_lower(only_second, only_first, pairs, tail)]


def _unpaired_lower(first: tuple[int, int], second: tuple[int, int], tail: float) -> float:
    if first[1] < second[1] and second[0]:  # integrate over the narrower distribution
        first, second = (second[1] - second[0], second[1]), (first[1] - first[0], first[1])
    points, weights = _beta_nodes(first[0] + 1, first[1] - first[0], 0, 1)
    return _quantile(lambda x: weights @ _beta_below(second[0], second[1] - second[0] + 1, points + x), tail, -1, 1)


def unpaired_rates(first: tuple[int, int], second: tuple[int, int], tail: float) -> list[float]:
    return [_unpaired_lower(first, second, tail), -_unpaired_lower(second, first, tail)]


def against_known(sample: tuple[int, int], rate: float, tail: float) -> tuple[list[float], float]:
    """The interval and the exact two-sided p-value for a sample's rate minus one that is known."""
    won, count = sample
    tails = _beta_below(won, count - won + 1, rate), _beta_below(count - won, won + 1, 1 - rate)
    return (clopper_pearson(won, count, tail) - rate).tolist(), min(1.0, 2 * float(min(tails)))


def welch(mean: float, variances: Floats, freedoms: Floats, tail: float) -> tuple[list[float], float]:
    """The t interval and p-value for a sum of independent means, from each one's variance and degrees of freedom."""
    from scipy.special import stdtr, stdtrit

    freedom = 1 / float(((variances / variances.sum()) ** 2 / freedoms).sum())
    error = math.sqrt(variances.sum())
    half = -error * float(stdtrit(freedom, tail))
    return [mean - half, mean + half], 2 * float(stdtr(freedom, -abs(mean) / error))


def student(sample: Floats, tail: float) -> Estimate:
    """A sample's mean with its t interval and p-value, which it lacks if it shows no spread."""
    mean = float(sample.mean())
    if np.ptp(sample) <= 1e-9 * np.abs(sample).max():
        return Estimate(mean, None, None)
    variance = sample.var(ddof=1) / len(sample)
    return Estimate(mean, *welch(mean, np.array([variance]), np.array([len(sample) - 1.0]), tail))
