"""Confidence bounds for one rate or mean, and the correction for many tests.

Throughout, `tail` is the chance, at most, that one bound is wrong.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from situated.analysis.stats.terms import TAIL_95, Interval
from situated.core.arrays import Floats

_MOST_LEVELS = 2**14
"""A larger sample's values are rounded down to this many levels, which saves time and can only lower a lower bound."""
_WEIGHT_ROUNDING = 1e-12
"""Weights that differ by no more than this share of the largest count as equal."""
_CLEARANCE = 0.01
"""How many standard errors the saddlepoint approximation keeps below the mean, at which it breaks down."""
_LEAST_BOUND = 1e-9
"""A bound below this share of the mean is given as 0."""
_BOUND_TOLERANCE = 1e-13
_SHORT_OF_THE_POLE = 1 - 1e-14
"""The share of the way to the pole of the cumulant generating function within which the saddlepoint is sought."""
_MOST_ITERATIONS = 500
_TINY = 1e-300


def clopper_pearson(successes: ArrayLike, episodes: ArrayLike, tail: float = TAIL_95) -> Floats:
    """Give Clopper-Pearson's low and high bound on each rate, along a new last axis."""
    from scipy.special import betaincinv

    won = np.asarray(successes)
    lost = np.subtract(episodes, successes)
    low = np.where(won > 0, betaincinv(np.maximum(won, 1), lost + 1, tail), 0.0)
    high = np.where(lost > 0, betaincinv(won + 1, np.maximum(lost, 1), 1 - tail), 1.0)
    return np.stack([low, high], axis=-1)


def bounded_mean(values: Floats, least: float, most: float, tail: float = TAIL_95) -> Interval:
    """Give Gaffke's bounds on the mean of values that cannot leave [least, most].

    On 0s and 1s they are close to Clopper-Pearson's. They allow for an extreme episode that the sample has not shown,
    so equal values do not give a zero width.
    """
    if least == most:
        return [least, most]
    width = most - least
    scaled = np.clip((values - least) / width, 0, 1)
    return [least + width * _Gaffke(scaled).quantile(tail), most - width * _Gaffke(1 - scaled).quantile(tail)]


def share_bounds(shares: Floats, tail: float = TAIL_95, weights: Floats | None = None) -> Interval:
    """Bound a rate, from the share of successes in each independent group of episodes, weighted by its size."""
    return [lower_bound(shares, tail, weights), 1 - lower_bound(1 - shares, tail, weights)]


def lower_bound(values: Floats, tail: float, weights: Floats | None = None) -> float:
    """Give a lower bound on the weighted mean of independent values that cannot be negative.

    It is Clopper-Pearson's for equally weighted 0s and 1s, and otherwise Gaffke's.
    """
    is_even = weights is None or np.ptp(weights) <= _WEIGHT_ROUNDING * weights.max()
    if is_even and ((values == 0) | (values == 1)).all():
        return float(clopper_pearson(int(values.sum()), len(values), tail)[0])
    return _Gaffke(values, weights).quantile(tail)


def chance_at_most(values: Floats, mean: float, weights: Floats | None = None) -> float:
    """Give the one-sided p-value, by Gaffke's bound, for a weighted mean that is no more than `mean`."""
    from scipy.special import ndtr

    gaffke = _Gaffke(values, weights)
    if mean < gaffke.highest:
        return float(ndtr(gaffke.deviate(mean)))
    return 1.0


class _Gaffke:
    """The distribution of the mean of some values and one 0, when each weight is multiplied by an exponential draw.

    Attributes:
        highest: The highest mean at which the distribution can be approximated, just below its centre.
    """

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        if len(values) > _MOST_LEVELS:
            values = np.floor(values * _MOST_LEVELS) / _MOST_LEVELS
        relative_weights = np.ones(len(values)) if weights is None else weights / weights.max()
        # A complex number holds each value with its weight, so that equal pairs are counted at once.
        pairs, self._counts = np.unique(np.append(values + 1j * relative_weights, 1j), return_counts=True)
        self._points = pairs.real
        self._weights = pairs.imag
        total = float(self._counts @ self._weights)
        self._centre = float(self._counts @ (self._weights * self._points)) / total
        error = math.sqrt(float(self._counts @ (self._weights * (self._points - self._centre)) ** 2)) / total
        self.highest = self._centre - _CLEARANCE * error

    def deviate(self, mean: float) -> float:
        """Approximate the chance of lying below `mean` by the saddlepoint method, as a normal deviate."""
        from scipy.optimize import brentq

        counts = self._counts
        gaps = self._weights * (self._points - mean)
        steepest = _SHORT_OF_THE_POLE / gaps.min()
        tilt = brentq(lambda t: counts @ (gaps / (1 - t * gaps)), steepest, 0.0, xtol=_TINY, maxiter=_MOST_ITERATIONS)
        root = -math.sqrt(max(2 * float(counts @ np.log1p(-tilt * gaps)), _TINY))
        spread = -math.sqrt(float(counts @ (tilt * gaps / (1 - tilt * gaps)) ** 2))
        return root + math.log(spread / root) / root

    def quantile(self, tail: float) -> float:
        """Find the mean below which the distribution has the weight `tail`."""
        from scipy.optimize import brentq
        from scipy.special import ndtri

        target = float(ndtri(tail))
        lowest = _LEAST_BOUND * self._centre
        if not self._centre or self.deviate(lowest) >= target:
            return 0.0
        if self.deviate(self.highest) <= target:
            return self.highest
        return float(brentq(lambda mean: self.deviate(mean) - target, lowest, self.highest, xtol=_BOUND_TOLERANCE))


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values by Holm's method, so that the chance of any false finding is at most the level of each test."""
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw, kind="stable")
    remaining = np.arange(len(raw), 0, -1)
    adjusted = np.empty(len(raw))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(raw[order] * remaining))
    return adjusted
