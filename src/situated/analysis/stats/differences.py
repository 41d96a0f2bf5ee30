"""Tests and intervals for the second side's rate or mean minus the first's.

The intervals on rates are melded from Clopper-Pearson's beta distributions, so they exclude zero exactly when the
exact test rejects. Throughout, `tail` is the chance of error at each end of an interval.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats

NEGLIGIBLE_SPREAD = 1e-9
"""A spread of no more than this share of the values is taken for rounding."""
_QUADRATURE_NODES = 400
_QUANTILE_TOLERANCE = 1e-12
_TINY = 1e-300
"""Stands in for a divisor of zero."""

Counts = tuple[int, int]
"""Successes, and episodes in all."""


class Estimate(NamedTuple):
    """A difference, with its interval and two-sided p-value where it was tested."""

    difference: float
    interval: Interval | None
    p_value: float | None

    @property
    def ends(self) -> Interval:
        """Its interval, or the difference at both ends if it has none."""
        if self.interval is None:
            return [self.difference, self.difference]
        return self.interval


class Inference(NamedTuple):
    """What a test gives: an interval and a two-sided p-value."""

    interval: Interval
    p_value: float


def mcnemar(only_first: ArrayLike, only_second: ArrayLike) -> Floats:
    """Give McNemar's exact two-sided p-value, from the numbers of pairs in which only one side succeeded."""
    from scipy.special import betainc

    fewer = np.minimum(only_first, only_second)
    more = np.maximum(only_first, only_second)
    one_sided = betainc(np.maximum(more, 1), fewer + 1, 0.5)
    return np.where(more - fewer <= 1, 1.0, np.minimum(1.0, 2 * one_sided))


def fisher(first: Counts, second: Counts) -> float:
    """Give Fisher's exact two-sided p-value for unpaired samples, as twice the smaller tail."""
    from scipy.stats import hypergeom

    first_won, first_count = first
    second_won, second_count = second
    null = hypergeom(first_count + second_count, first_won + second_won, second_count)
    return min(1.0, 2 * float(min(null.cdf(second_won), null.sf(second_won - 1))))


def _beta_cdf(a: int, b: int, x: Any) -> Any:
    """Evaluate the beta distribution function at a number or an array.

    A parameter of zero puts all the weight at that end.
    """
    from scipy.special import betainc

    if a == 0:
        return 1.0 * (x >= 0)
    if b == 0:
        return 1.0 * (x >= 1)
    return betainc(a, b, np.clip(x, 0, 1))


@cache
def _gauss_legendre() -> tuple[Floats, Floats]:
    """Give the nodes and weights for integrating over [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
    return (nodes + 1) / 2, weights / 2


def _beta_nodes(a: int, b: int, first: float, last: float) -> tuple[Floats, Floats]:
    """Give points and weights for integrating over the part of a beta distribution between two of its quantiles."""
    from scipy.special import betaincinv

    nodes, weights = _gauss_legendre()
    width = last - first
    if a == 0 or b == 0:  # All the weight is at one end.
        return np.full(_QUADRATURE_NODES, float(b == 0)), weights * width
    return betaincinv(a, b, first + width * nodes), weights * width


def _find_quantile(cdf: Callable[[float], float], tail: float, low: float, high: float) -> float:
    """Find where a distribution function reaches `tail`, or the end of [low, high] that is nearest to that."""
    from scipy.optimize import brentq

    if cdf(low) >= tail:
        return low
    if cdf(high) <= tail:
        return high
    return float(brentq(lambda x: cdf(x) - tail, low, high, xtol=_QUANTILE_TOLERANCE))


@cache
def _paired_lower_bound(lost: int, gained: int, pairs: int, tail: float) -> float:
    """Bound a paired difference of rates from below.

    The difference is the share of discordant pairs times the lead among those, which is twice the share of them that
    were gains, minus 1.
    """
    discordant = lost + gained
    concordant = pairs - discordant
    chance_behind = float(_beta_cdf(gained, lost + 1, 0.5))
    is_ahead = chance_behind < tail
    if is_ahead:
        gain_shares, weights = _beta_nodes(gained, lost + 1, chance_behind, 1)
    else:
        gain_shares, weights = _beta_nodes(gained, lost + 1, 0, chance_behind)
    leads = np.maximum(np.abs(2 * gain_shares - 1), _TINY)

    def cdf_above_zero(x: float) -> Any:
        return chance_behind + weights @ _beta_cdf(discordant, concordant + 1, x / leads)

    def cdf_below_zero(x: float) -> Any:
        return weights @ (1 - _beta_cdf(discordant + 1, concordant, -x / leads))

    if is_ahead:
        return _find_quantile(cdf_above_zero, tail, 0, 1)
    return _find_quantile(cdf_below_zero, tail, -1, 0)


def paired_rates(only_first: int, only_second: int, pairs: int, tail: float) -> Interval:
    """Give the interval for a difference of rates, from the numbers of `pairs` in which only one side succeeded."""
    low = _paired_lower_bound(only_first, only_second, pairs, tail)
    high = -_paired_lower_bound(only_second, only_first, pairs, tail)
    return [low, high]


def _unpaired_lower_bound(first: Counts, second: Counts, tail: float) -> float:
    """Bound an unpaired difference of rates from below."""
    first_won, first_count = first
    second_won, second_count = second
    if first_count < second_count and second_won:
        # Integrate over the narrower distribution. The first's failure rate minus the second's is the same difference.
        first_failures = (first_count - first_won, first_count)
        second_failures = (second_count - second_won, second_count)
        return _unpaired_lower_bound(second_failures, first_failures, tail)
    first_rates, weights = _beta_nodes(first_won + 1, first_count - first_won, 0, 1)

    def cdf(x: float) -> Any:
        return weights @ _beta_cdf(second_won, second_count - second_won + 1, first_rates + x)

    return _find_quantile(cdf, tail, -1, 1)


def unpaired_rates(first: Counts, second: Counts, tail: float) -> Interval:
    """Give the interval for a difference of rates between independent samples."""
    return [_unpaired_lower_bound(first, second, tail), -_unpaired_lower_bound(second, first, tail)]


def compare_with_known(sample: Counts, rate: float, tail: float) -> Inference:
    """Test a sample's rate minus one that is known, by the exact binomial test."""
    won, count = sample
    chance_of_as_many = _beta_cdf(won, count - won + 1, rate)
    chance_of_as_few = _beta_cdf(count - won, won + 1, 1 - rate)
    interval = (clopper_pearson(won, count, tail) - rate).tolist()
    return Inference(interval, min(1.0, 2 * float(min(chance_of_as_many, chance_of_as_few))))


def welch(mean: float, variances: Floats, freedoms: Floats, tail: float) -> Inference:
    """Test a sum of independent means by Welch's t, from each one's variance and degrees of freedom."""
    from scipy.special import stdtr, stdtrit

    freedom = 1 / float(((variances / variances.sum()) ** 2 / freedoms).sum())
    error = math.sqrt(variances.sum())
    half_width = -error * float(stdtrit(freedom, tail))
    p_value = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Inference([mean - half_width, mean + half_width], p_value)


def student(sample: Floats, tail: float) -> Estimate:
    """Estimate a sample's mean with Student's t interval and p-value, which it lacks if it shows no spread."""
    mean = float(sample.mean())
    if np.ptp(sample) <= NEGLIGIBLE_SPREAD * np.abs(sample).max():
        return Estimate(mean, None, None)
    variance = sample.var(ddof=1) / len(sample)
    return Estimate(mean, *welch(mean, np.array([variance]), np.array([len(sample) - 1.0]), tail))
