"""A fit of a world as a linear regression near its best point, from which its intervals follow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.identification.residuals import RIDGE, TINY_NORM, past_values, score_test
from situated.identification.uncertainty import BLOCKS, CHI_SQUARED_95, LACK_OF_FIT_WEIGHT, Interval
from situated.identification.world.fitting import Fit
from situated.identification.world.symptoms import build_symptoms

_STUDENTS_T = 2.776
"""The 97.5% point of Student's t for the mean of `BLOCKS` numbers."""
_LEAST_VARIANCE = 1e-3
"""A floor on the variance of the whitened errors, which is usually about 1."""


class _Solution(NamedTuple):
    """The solution of a linear least-squares problem."""

    coefficients: Floats
    """Shape (regressors,)."""
    covariance: Floats
    """The coefficients' covariance, for errors of variance 1. Shape (regressors, regressors)."""


def _solve(regressors: Floats, errors: Floats) -> _Solution:
    """Regress errors of shape (cells,) on regressors of shape (regressors, cells)."""
    norms = np.linalg.norm(regressors, axis=1) + TINY_NORM
    scales = np.outer(norms, norms)
    correlations = (regressors @ regressors.T) / scales
    covariance = np.linalg.inv(correlations + RIDGE * np.eye(len(regressors))) / scales
    return _Solution(covariance @ regressors @ errors, covariance)


class Linearisation:
    """The regression of a fit's whitened errors on its continuous values, with the starts and the noise projected out.

    A cell is one channel of one used row. A column is an index among the fit's continuous values.

    Args:
        fit: A fit at its best point.
        most_lack_of_fit: If a rival accounts for what the fit has missed, this is what that rival misses itself.

    Attributes:
        replayed: The log less the residuals. Shape (rows, channels).
        symptoms: What missing parts would add to that.
        degrees_of_freedom: The cells, less the fitted values and initial states.
        lack_of_fit: The likelihood ratio, beyond chance, of what the replay's own motion could still explain.
        cost_tolerance: How much more than the least a point may cost and lie within the intervals.
        covariance: The continuous values' covariance, for errors of variance 1. Shape (columns, columns).
        block_of_row: In which of the log's `BLOCKS` stretches each row lies.
    """

    def __init__(self, fit: Fit, most_lack_of_fit: float = math.inf) -> None:
        self.fit = fit
        self._is_used = fit.weighting.is_used
        self.block_of_row = np.cumsum(self._is_used) * BLOCKS // (self._is_used.sum() + 1)
        self.replayed = fit.replay.logged - fit.residuals
        self.symptoms = build_symptoms(fit.replay.windows, self.replayed)
        self._errors = fit.project_out_starts([fit.residuals]).errors[0][self._is_used].ravel()
        self._jacobian = self._to_regressors(list(fit.value_jacobian))
        self.covariance = _solve(self._jacobian, self._errors).covariance

        self.degrees_of_freedom = max(1, fit.weighting.error_count - fit.starts.size - len(fit.values))
        variance = max(float(self._errors @ self._errors) / self.degrees_of_freedom, _LEAST_VARIANCE)
        if fit.assumptions.is_output_error:  # Its errors are not white, so they count for fewer.
            variance *= fit.longest_correlation()
        self.lack_of_fit = min(most_lack_of_fit, self._measure_lack_of_fit(variance))
        self.cost_tolerance = variance * (CHI_SQUARED_95 + LACK_OF_FIT_WEIGHT * self.lack_of_fit)

    def _to_regressors(self, signals: Sequence[Floats]) -> Floats:
        """Whiten signals of shape (rows, channels), and remove what offsets, starts and the noise can mimic.

        The result has the shape (signals, cells).
        """
        fit = self.fit
        if not signals:
            return np.zeros((0, fit.weighting.error_count))
        if fit.assumptions.has_offsets:
            signals = [signal - signal[fit.weighting.is_known].mean(axis=0) for signal in signals]
        regressors = fit.project_out_starts(signals).errors[:, self._is_used]
        for channel, coefficients in enumerate(fit.weighting.filters):
            past = past_values(fit.residuals[:, channel], range(1, len(coefficients)))[self._is_used]
            weights = np.linalg.lstsq(past, regressors[..., channel].T)[0]
            regressors[..., channel] -= (past @ weights).T
        return regressors.reshape(len(signals), -1)

    def _measure_lack_of_fit(self, variance: float) -> float:
        symptoms = self.symptoms
        signals = [symptoms.further_lag, symptoms.backlash, symptoms.speed_limit, *symptoms.others]
        return score_test(self._errors, self._jacobian, self._to_regressors(signals), variance)

    def _to_cells(self, is_chosen_row: Mask) -> Mask:
        return np.repeat(is_chosen_row[self._is_used], self.replayed.shape[1])

    def half_width(self, column: int) -> float:
        """Give half of the width of a value's interval, if the world is right."""
        return math.sqrt(self.cost_tolerance * abs(self.covariance[column, column]))

    def half_width_by_blocks(self, column: int) -> float:
        """Give half of the width of an interval that goes only by how far each block pulls a value its own way."""
        influences = (self.covariance[column] @ self._jacobian) * self._errors
        by_block = [influences[self._to_cells(self.block_of_row == block)].sum() for block in range(BLOCKS)]
        return _STUDENTS_T * math.sqrt(BLOCKS) * float(np.std(by_block, ddof=1))

    def correlations(self, column: int) -> Floats:
        """Give the absolute correlation of one value's estimate with that of each, itself included."""
        covariance = self.covariance
        deviation_products = np.sqrt(np.abs(covariance[column, column] * covariance.diagonal()))
        return np.asarray(np.abs(covariance[column]) / deviation_products)

    def shifts_with(self, signals: Sequence[Floats]) -> list[Interval]:
        """Fit further signals of shape (rows, channels) too, and give how far each coefficient may then lie from 0.

        The intervals are those of each continuous value's shift, and then those of each signal's own coefficient.
        """
        regressors = np.vstack([self._jacobian, self._to_regressors(signals)])
        shifts, covariance = _solve(regressors, self._errors)
        half_widths = np.sqrt(self.cost_tolerance * np.abs(covariance.diagonal()))
        return list(zip((shifts - half_widths).tolist(), (shifts + half_widths).tolist(), strict=True))

    def biases_from(self, signal: Floats) -> Floats:
        """Give how far an error of shape (rows, channels) in the replay would move each continuous value."""
        return np.asarray(np.abs(self.covariance @ self._jacobian @ self._to_regressors([signal])[0]))

    def held_out_residuals(self) -> Floats:
        """Refit without the last block, and give that fit's residuals. They are NaN if the study refuses its values."""
        fit = self.fit
        is_training = self._to_cells(self.block_of_row < BLOCKS - 1)
        shifts = _solve(self._jacobian[:, is_training], self._errors[is_training]).coefficients
        values = fit.values.copy()
        values[fit.continuous] += shifts
        if not fit.can_run(values):
            return np.full(fit.residuals.shape, np.nan)
        starts = fit.starts
        if fit.continuous:
            start_changes = fit.project_out_starts(list(fit.value_jacobian)).start_changes
            starts = starts - np.tensordot(shifts, start_changes, 1)
        return np.asarray(fit.errors_at([values], [starts])[0])
