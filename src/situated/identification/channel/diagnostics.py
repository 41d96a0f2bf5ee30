"""Residual analysis: what a fit leaves in its errors, and by how much that should widen its intervals.

A symptom is a regressor that would explain some of the errors if the model lacked a certain part.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.channel import SHORTEST_DELAY, Channel
from situated.identification.channel.family import Rival
from situated.identification.channel.kernels import whiten
from situated.identification.channel.model import Model
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.residuals import GRAM_RCOND, TINY, score_test
from situated.identification.uncertainty import LACK_OF_FIT_WEIGHT

_INTERVAL_LIMIT = 6.6
"""The likelihood ratio that bounds an interval. It is above the 3.84 of one true model, since none is known to be."""
_ROWS_IN_A_BLOCK = 8
"""Errors may be correlated within this many rows."""
_ROWS_PER_SYMPTOM = 4
"""A short log is tested for only the first few symptoms."""
_STANDSTILL_SHARE = 0.05
"""The share of the usual speed below which a motion has no clear direction."""
_EARLY_DELAY_SHARES = (0.0, 0.5)
"""Shares of the fit's delay, for a response that comes sooner than the model's."""
_OTHER_LAGS = (1, 2, 4, 8, 16, 32)
"""In periods, for a response that has another lag than the model's."""


class Diagnostics(NamedTuple):
    """How far a fit's errors are from white noise of constant variance."""

    variance_inflation: float
    """How many times the usual variance the errors have where the delay is decided. It is at least 1."""
    lack_of_fit: float
    """The likelihood ratio, beyond chance, of what the command could still explain."""

    @property
    def score_tolerance(self) -> float:
        """How much worse than the best a rival may score, and still fit about as well."""
        return _INTERVAL_LIMIT * self.variance_inflation + LACK_OF_FIT_WEIGHT * self.lack_of_fit


def _generate_symptoms(channel: Channel, fit: Fit) -> Iterator[Floats]:
    """Yield signals of shape (rows,) that a missing part would leave in the errors.

    All come from earlier commands, so noise leaves none of them.
    """
    delay = fit.model.delay
    position = fit.response - fit.response.mean()
    velocity = np.diff(fit.response, prepend=0.0) * (channel.row_in_segment > 0)
    acceleration = np.diff(velocity, prepend=0.0)
    tracking_error = channel.simulate(Model(delay)) - fit.response

    # A gain that is not linear.
    yield position**2
    yield position**3
    # Dynamics that depend on the direction, the speed, the distance to go or the position.
    yield np.tanh(velocity / (_STANDSTILL_SHARE * velocity.std() + TINY))
    yield np.abs(velocity)
    yield velocity * np.abs(velocity)
    yield np.abs(tracking_error)
    yield tracking_error * np.abs(tracking_error)
    yield velocity * position
    yield velocity * position**2
    # Linear dynamics that the model lacks.
    for share in _EARLY_DELAY_SHARES:
        yield channel.simulate(Model(max(share * delay, SHORTEST_DELAY), lag=1.0))
    for lag in _OTHER_LAGS:
        yield channel.simulate(Model(delay, lag))
    # A delay or a gain that drifts over the log.
    progress = np.linspace(-1, 1, len(velocity))
    yield velocity * progress
    yield position * progress
    # Inertia, which may not be linear either.
    yield acceleration
    yield np.abs(acceleration)
    yield acceleration * np.abs(acceleration)
    yield acceleration * np.abs(tracking_error)
    yield acceleration * np.abs(velocity)


def _measure_lack_of_fit(predictor: Predictor, fit: Fit, jacobian: Floats) -> float:
    symptoms = _generate_symptoms(predictor.channel, fit)
    whitened = [whiten(symptom, predictor.rows, fit.ar_coefficients) for symptom in symptoms]
    affordable = max(1, predictor.degrees_of_freedom(fit.model) // _ROWS_PER_SYMPTOM)
    regressors = predictor.project_out_starts(whitened[:affordable], fit.model)
    return score_test(fit.errors, jacobian, regressors, fit.variance)


def _measure_variance_inflation(fit: Fit, jacobian: Floats) -> float:
    """Divide the delay's sandwich variance, over blocks of rows, by its variance under homoscedastic white noise.

    The first row of the `jacobian` is that of the delay.
    """
    by_delay = jacobian[0]
    by_others = jacobian[1:] / (np.linalg.norm(jacobian[1:], axis=1, keepdims=True) + TINY)
    weights = np.linalg.lstsq(by_others @ by_others.T, by_others @ by_delay, rcond=GRAM_RCOND)[0]
    by_delay_alone = by_delay - weights @ by_others  # What no other parameter can mimic.
    block_starts = np.arange(0, len(by_delay_alone), _ROWS_IN_A_BLOCK)
    block_scores = np.add.reduceat(by_delay_alone * fit.errors, block_starts)
    expected_squares = fit.variance * float(by_delay_alone @ by_delay_alone)
    inflation = float(block_scores @ block_scores) / (expected_squares + TINY)
    if not math.isfinite(inflation):
        return 1.0
    return max(1.0, inflation)


def diagnose(predictor: Predictor, rival: Rival) -> Diagnostics:
    """Test a rival's prediction errors for heteroscedasticity, and for what the command could still explain."""
    jacobian = predictor.jacobian(rival.fit, list(rival.bounds))
    return Diagnostics(
        lack_of_fit=_measure_lack_of_fit(predictor, rival.fit, jacobian),
        variance_inflation=_measure_variance_inflation(rival.fit, jacobian),
    )
