"""Confidence bounds for one rate or mean, and the correction for many tests."""

import math

import numpy as np
from numpy.typing import ArrayLike

from situated.core.arrays import Floats

_LEVELS = 2**14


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
    return [least + (most - least) * _lower(scaled, tail), most - (most - least) * _lower(1 - scaled, tail)]


def _lower(values: Floats, tail: float) -> float:
    """A quantile of the mean of the values and one 0, under weights drawn from a flat Dirichlet distribution."""
    from scipy.optimize import brentq
    from scipy.special import ndtri

    if len(values) > _LEVELS:
        values = np.floor(values * _LEVELS) / _LEVELS
    points, counts = np.unique(np.append(values, 0.0), return_counts=True)
    if len(points) == 1:
        return 0.0

    def excess(mean: float) -> float:
        """The saddlepoint approximation to P(sum of gamma weights times (points - mean) < 0), as a normal deviate."""
        gaps = points - mean
        tilt = brentq(lambda t: counts @ (gaps / (1 - t * gaps)), (1 - 1e-14) / gaps[0], 0.0, xtol=1e-300, maxiter=500)
        root = -math.sqrt(max(2 * float(counts @ np.log1p(-tilt * gaps)), 1e-300))
        spread = -math.sqrt(float(counts @ (tilt * gaps / (1 - tilt * gaps)) ** 2))
        return root + math.log(spread / root) / root - float(ndtri(tail))

    centre = float(counts @ points / counts.sum())
    error = math.sqrt(float(counts @ (points - centre) ** 2)) / float(counts.sum())
    low, high = 1e-9 * centre, centre - 0.01 * error
    return 0.0 if excess(low) >= 0 else high if excess(high) <= 0 else float(brentq(excess, low, high, xtol=1e-13))


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted so that the chance of any false finding among them is at most the level that each is held to."""
    given = np.asarray(p_values, np.float64)
    order, adjusted = np.argsort(given, kind="stable"), np.empty(len(given))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1)))
    return adjusted
