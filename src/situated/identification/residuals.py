"""Statistics of a fit's residuals: their size, their autocorrelation, and tests of what is left in them."""

import math

import numpy as np
from scipy.special import chdtri

from situated.core.arrays import Floats
from situated.identification.uncertainty import Estimate

TINY = 1e-300
"""Added to a divisor, or within a logarithm, that may be zero."""
TINY_NORM = 1e-150
"""Added to a norm that may be zero and is going to be squared."""
NOISE_ORDERS = (0, 1, 2, 3, 5, 8)
"""The orders that are tried for an autoregressive model of the noise."""
GRAM_RCOND = 1e-10
"""The relative size below which a singular value of a Gram matrix counts as zero."""
RIDGE = 1e-12
"""Added to the diagonal of a normalised Gram matrix, so that it can be inverted."""

_SIGNIFICANCE = 0.02
"""How often noise alone is taken for something that a fit has missed."""
_MOST_EXPLAINED_SHARE = 1 - 1e-9
_CHANCE_DEVIATIONS = 3
_CHANCE_ALLOWANCE = 4
"""A chi-squared statistic is within chance up to its mean, plus `_CHANCE_DEVIATIONS` deviations, plus this much."""
_FITTED_PARAMETERS = 5
"""The degrees of freedom that a fit is taken to have used up."""
_NOISE_BATCHES = 12
_BATCH_VARIANCE_FACTOR = 1.3
"""The factor by which the variance between batches of residuals is enlarged."""


def is_within_chance(likelihood_ratio: float, freedom: float) -> bool:
    """Whether a likelihood ratio could come of noise alone, given `freedom` extra parameters."""
    return bool(likelihood_ratio < freedom + _CHANCE_DEVIATIONS * math.sqrt(2 * freedom) + _CHANCE_ALLOWANCE)


def estimate_noise_std(residuals: Floats) -> Estimate:
    """Estimate the standard deviation of the finite residuals, with a chi-squared interval.

    Rows that are correlated, or whose variance changes, count for fewer: the effective degrees of freedom come from how
    much the mean square differs between batches of rows.
    """
    finite = residuals[np.isfinite(residuals)]
    rows = max(1, len(finite) - _FITTED_PARAMETERS)
    variance = float(finite @ finite) / rows
    if not variance:
        return Estimate(0.0, (0.0, 0.0))
    batches = np.array_split(finite, min(len(finite), _NOISE_BATCHES))
    mean_squares = np.array([np.mean(batch**2) for batch in batches])
    between_batches = _BATCH_VARIANCE_FACTOR * mean_squares.var(ddof=1) + TINY
    freedom = max(1.0, min(rows, 2 * variance**2 * len(batches) / between_batches))
    low = math.sqrt(variance * freedom / chdtri(freedom, 0.025))
    high = math.sqrt(variance * freedom / chdtri(freedom, 0.975))
    return Estimate(math.sqrt(variance), (low, high))


def past_values(values: Floats, rows_back: range) -> Floats:
    """Build the regressors of an autoregression, of shape (rows, len(rows_back)).

    Each column holds the values at one of the lags in `rows_back`. What came before the first row is NaN.
    """
    if not rows_back:
        return np.empty((len(values), 0))
    padded = np.concatenate([np.full(rows_back.stop, np.nan), values])
    return np.column_stack([padded[rows_back.stop - back :][: len(values)] for back in rows_back])


def correlation_length(residuals: Floats) -> float:
    """Give the integrated autocorrelation time: how many rows are worth one independent row.

    The autocorrelation of the finite residuals is summed until it is first not positive.
    """
    finite = residuals[np.isfinite(residuals)]
    power = np.abs(np.fft.rfft(finite, 2 * len(finite))) ** 2
    autocovariance = np.fft.irfft(power)[: len(finite)]
    first_crossing = np.argmax(np.append(autocovariance, 0) <= 0)
    if autocovariance[0] > 0:
        return max(1.0, 2 * autocovariance[:first_crossing].sum() / autocovariance[0] - 1)
    return 1.0


def _regress(regressors: Floats, errors: Floats) -> tuple[float, int]:
    """Give the sum of squares that regressors of shape (regressors, rows) explain, and their rank."""
    normalised = regressors / (np.linalg.norm(regressors, axis=1, keepdims=True) + TINY)
    projections = normalised @ errors
    weights, _, rank, _ = np.linalg.lstsq(normalised @ normalised.T, projections, rcond=GRAM_RCOND)
    return float(weights @ projections), int(rank)


def score_test(errors: Floats, jacobian: Floats, further_regressors: Floats, variance: float) -> float:
    """Test whether further regressors explain a fit's errors, beyond what its own parameters could.

    Args:
        errors: The fit's whitened errors. Shape (rows,).
        jacobian: How its prediction changes with each of its parameters. Shape (parameters, rows).
        further_regressors: The signals that are looked for in the errors. Shape (regressors, rows).
        variance: The errors' variance.

    Returns:
        The likelihood ratio that they gain, less its critical value on noise alone. It is at least 0.
    """
    explained_before, rank_before = _regress(jacobian, errors)
    explained_after, rank_after = _regress(np.vstack([jacobian, further_regressors]), errors)
    share = min((explained_after - explained_before) / (variance * len(errors)), _MOST_EXPLAINED_SHARE)
    likelihood_ratio = -len(errors) * math.log1p(-share)
    critical_value = float(chdtri(max(1, rank_after - rank_before), _SIGNIFICANCE))
    return max(0.0, likelihood_ratio - critical_value)
