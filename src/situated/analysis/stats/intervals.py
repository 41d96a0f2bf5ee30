"""Confidence bounds for one rate or mean, and the correction for many tests."""

import math

import numpy as np
from numpy.typing import ArrayLike

from situated.core.arrays import Floats

_LEVELS = 2**14
_ROUNDING = 1e-12


def clopper_pearson(successes: ArrayLike, episodes: ArrayLike, tail: float = 0.025) -> Floats:
    """The low and high bound along a last axis. Each is wrong with a chance of at most `tail`."""
    from scipy.special import betaincinv

    won, lost = np.asarray(successes), np.subtract(episodes, successes)
    low = np.where(won > 0, betaincinv(np.maximum(won, 1), lost + 1, tail), 0.0)
    high = np.where(lost > 0, betaincinv(won + 1, np.maximum(lost, 1), 1 - tail), 1.0)
    return np.stack([low, high], axis=-1)


def bounded_mean(values: Floats, least: float, most: float, tail: float = 0.025) -> list[float]:
    """Gaffke's bounds on the mean of values that cannot leave [least, most]. On 0s and 1s, close to Clopper-Pearson's.

    They allow for an extreme episode that the sample has not shown, so equal values do not give a zero width.
    """
    if least == most:
        return [least, most]
    scaled = np.clip((values - least) / (most - least), 0, 1)
    width = most - least
    return [least + width * _Gaffke(scaled).quantile(tail), most - width * _Gaffke(1 - scaled).quantile(tail)]


def share_bounds(shares: Floats, tail: float = 0.025, weights: Floats | None = None) -> list[float]:
    """Bounds on a rate, from the share of successes in each independent group of episodes, weighted by its size."""
    return [lower_bound(shares, tail, weights), 1 - lower_bound(1 - shares, tail, weights)]


def lower_bound(values: Floats, tail: float, weights: Floats | None = None) -> float:
    """A lower bound on the weighted mean of independent values that cannot be negative.

    It is Clopper-Pearson's for equally weighted 0s and 1s, and otherwise Gaffke's.
    """
    is_even = weights is None or np.ptp(weights) <= _ROUNDING * weights.max()
    if is_even and ((values == 0) | (values == 1)).all():
        return float(clopper_pearson(int(values.sum()), len(values), tail)[0])
    return _Gaffke(values, weights).quantile(tail)


def chance_at_most(values: Floats, mean: float, weights: Floats | None = None) -> float:
    """The one-sided p-value, by Gaffke's bound, for a weighted mean that is no more than `mean`."""
    from scipy.special import ndtr

    gaffke = _Gaffke(values, weights)
    return float(ndtr(gaffke.deviate(mean))) if mean < gaffke.highest else 1.0


class _Gaffke:
    """The distribution of the mean of some values and one 0, when each weight is multiplied by an exponential draw."""

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        if len(values) > _LEVELS:
            values = np.floor(values * _LEVELS) / _LEVELS
        relative = np.ones(len(values)) if weights is None else weights / weights.max()
        # A complex number holds each value with its weight, so that equal pairs are counted at once.
        pairs, self._counts = np.unique(np.append(values + 1j * relative, 1j), return_counts=True)
        self._points = pairs.real
        self._weights = pairs.imag
        total = float(self._counts @ self._weights)
        self._centre = float(self._counts @ (self._weights * self._points)) / total
        error = math.sqrt(float(self._counts @ (self._weights * (self._points - self._centre)) ** 2)) / total
        self.highest = self._centre - 0.01 * error
        """The approximation breaks down at the centre itself."""

    def deviate(self, mean: float) -> float:
        """The saddlepoint approximation to the chance of lying below `mean`, as a normal deviate."""
        from scipy.optimize import brentq

        counts = self._counts
        gaps = self._weights * (self._points - mean)
        steepest = (1 - 1e-14) / gaps.min()
        tilt = brentq(lambda t: counts @ (gaps / (1 - t * gaps)), steepest, 0.0, xtol=1e-300, maxiter=500)
        root = -math.sqrt(max(2 * float(counts @ np.log1p(-tilt * gaps)), 1e-300))
        spread = -math.sqrt(float(counts @ (tilt * gaps / (1 - tilt * gaps)) ** 2))
        return root + math.log(spread / root) / root

    def quantile(self, tail: float) -> float:
        from scipy.optimize import brentq
        from scipy.special import ndtri

        wanted = float(ndtri(tail))
        lowest = 1e-9 * self._centre
        if not self._centre or self.deviate(lowest) >= wanted:
            return 0.0
        if self.deviate(self.highest) <= wanted:
            return self.highest
        return float(brentq(lambda mean: self.deviate(mean) - wanted, lowest, self.highest, xtol=1e-13))


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted so that the chance of any false finding among them is at most the level that each is held to."""
    given = np.asarray(p_values, np.float64)
    order, adjusted = np.argsort(given, kind="stable"), np.empty(len(given))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1)))
    return adjusted
