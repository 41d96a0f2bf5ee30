"""One-step prediction errors: how well a model predicts each row from the commands and the rows before it.

Feedback does not bias a fit that minimises those errors. The gain, each segment's level and the initial states of the
lags enter linearly, so they are solved for at each evaluation (variable projection).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.identification.channel.channel import Channel, InitialConditions
from situated.identification.channel.kernels import project_out_starts, whiten
from situated.identification.channel.model import BACKLASHES, Model

_DIFFERENCE_STEP = 1e-5
"""The step of a forward difference, as a share of the parameter's value plus its scale."""
_BACKLASH_SCALE = 0.1
"""The scale of a backlash's width. Every other parameter has a scale of 1."""
_RESOLUTION = 1e-5
"""The share of a state's range below which an error is rounding, and no evidence."""
_TINY_SQUARES = 1e-200
"""Added to the sum of squares of a response, which may be zero."""
_SEARCH_GRID = np.array([0, -0.5, 0.5, -1, 1])
"""The moves of an initial condition that are tried, as shares of a radius. No move comes first, and so wins a tie."""
_SEARCH_RADII = {"levels": (1.0, 0.25, 0.06), "sides": (1.0, 0.25)}
"""For each initial condition, the radius of each round of its search."""


class Fit(NamedTuple):
    """A model and a model of the noise, with their best gain and their errors on a channel."""

    model: Model
    initial: InitialConditions
    ar_coefficients: Floats
    """The weights with which the noise of earlier rows predicts a row's, the latest first. Shape (noise order,)."""
    gain: float
    """The state's change for the command's whole range."""
    response: Floats
    """The model's simulation, before the gain. Shape (rows,)."""
    errors: Floats
    """The one-step prediction errors, in the state's units. Shape (used rows,)."""
    variance: float
    """The variance of the errors."""
    deviance: float
    """Minus twice the log likelihood, up to a constant. It compares only fits to the same rows."""


def best_fit(fits: Sequence[Fit]) -> Fit:
    """Pick the first of the fits with the least deviance."""
    return min(fits, key=lambda fit: fit.deviance)


class Predictor:
    """Evaluates models on the rows of a channel that can be predicted.

    Args:
        channel: The state and its command.
        noise_order: From how many earlier rows the noise is predicted. With 0, the errors are output errors.
        warm_up: With None, each segment starts at rest on its first command. Otherwise it may start in motion, and
            this many periods of it are left out, since commands from before the log may still arrive.
        among: The only rows that may be used, in order. By default, all may.

    Attributes:
        rows: The indices of the rows that are used.
        edges: The edges of the segments among those rows. A segment with none of them is left out.
    """

    def __init__(self, channel: Channel, noise_order: int, warm_up: float | None, among: Ints | None = None) -> None:
        self.channel = channel
        self.noise_order = noise_order
        self.warm_up = warm_up
        is_used = channel.row_in_segment >= noise_order
        if warm_up is not None:
            is_used &= np.roll(channel.times >= warm_up, noise_order)
        if among is None:
            self.rows = np.flatnonzero(is_used)
        else:
            self.rows = among[is_used[among]]
        self.edges = np.unique(np.searchsorted(self.rows, channel.edges))
        self._times = channel.times[self.rows]
        first_states = np.repeat(channel.states[channel.edges[:-1]], np.diff(channel.edges))
        self._states = channel.states - first_states
        self._least_variance = (_RESOLUTION * channel.state_range) ** 2

    @property
    def segment_count(self) -> int:
        return len(self.edges) - 1

    def restricted_to(self, rows: Ints) -> "Predictor":
        return Predictor(self.channel, self.noise_order, self.warm_up, rows)

    def without_noise_model(self) -> "Predictor":
        """Make the predictor of output errors for the whole channel, with the same start."""
        return Predictor(self.channel, 0, self.warm_up)

    def _free_time_constants(self, model: Model) -> list[complex]:
        """List the time constants of the lags whose initial states are unknown."""
        if self.warm_up is None:
            return []
        return model.time_constants()

    def degrees_of_freedom(self, model: Model) -> int:
        """Count the rows that are left to test a model, once each segment's start is fitted."""
        unknowns_per_segment = 1 + len(self._free_time_constants(model))
        return max(1, len(self.rows) - unknowns_per_segment * self.segment_count)

    def project_out_starts(self, signals: Sequence[Floats], model: Model) -> Floats:
        """Stack signals of shape (used rows,), without what each segment's level and initial states could explain."""
        stacked = np.array(signals)
        time_constants = np.array(self._free_time_constants(model), np.complex128)
        project_out_starts(stacked, self._times, self.edges, time_constants)
        return stacked

    def _filter(self, signal: Floats, ar_coefficients: Floats, model: Model) -> Floats:
        """Whiten a signal of shape (rows,) and project out the starts, which gives the shape (used rows,)."""
        whitened = whiten(signal, self.rows, ar_coefficients)
        return np.asarray(self.project_out_starts([whitened], model)[0])

    def _errors_with(self, fit: Fit, model: Model, initial: InitialConditions) -> Floats:
        """Give the prediction errors of another model or start, with the fit's own gain and noise."""
        output_errors = self._states - fit.gain * self.channel.simulate(model, initial)
        return self._filter(output_errors, fit.ar_coefficients, model)

    def evaluate(self, model: Model, ar_coefficients: Floats, initial: InitialConditions | None = None) -> Fit:
        """Evaluate a model with its best gain. By default, its nonlinear parts start at rest."""
        if initial is None:
            initial = self.channel.at_rest
        response = self.channel.simulate(model, initial)
        whitened = [whiten(signal, self.rows, ar_coefficients) for signal in (self._states, response)]
        states, regressor = self.project_out_starts(whitened, model)
        gain = float(states @ regressor) / (float(regressor @ regressor) + _TINY_SQUARES)
        errors = states - gain * regressor
        variance = float(errors @ errors) / self.degrees_of_freedom(model) + self._least_variance
        deviance = len(self.rows) * math.log(variance) if math.isfinite(variance) else math.inf
        return Fit(model, initial, ar_coefficients, gain, response, errors, variance, deviance)

    def evaluate_like(self, model: Model, fit: Fit) -> Fit:
        """Evaluate a model with the noise and the initial conditions of another fit."""
        return self.evaluate(model, fit.ar_coefficients, fit.initial)

    def first_fit(self, model: Model) -> Fit:
        """Evaluate a model with the AR coefficients that suit its output errors."""
        with_white_noise = self.evaluate(model, np.zeros(self.noise_order))
        return self.evaluate(model, self.fit_noise(with_white_noise))

    def past_output_errors(self, fit: Fit) -> Floats:
        """Give the output errors at each used row and at those before it, with the starts projected out.

        The shape is (1 + noise order, used rows), and the first index is the number of rows back.
        """
        output_errors = self._states - fit.gain * fit.response
        shifted = [output_errors[self.rows - back] for back in range(self.noise_order + 1)]
        return self.project_out_starts(shifted, fit.model)

    def fit_noise(self, fit: Fit) -> Floats:
        """Find the AR coefficients of a fit's output errors, by least squares."""
        past_errors = self.past_output_errors(fit)
        products = past_errors[1:] @ past_errors.T
        return np.linalg.lstsq(products[:, 1:], products[:, 0])[0].astype(np.float64)

    def jacobian(self, fit: Fit, free: Sequence[str]) -> Floats:
        """Differentiate the prediction by each `free` parameter, then by the gain, then by each AR coefficient.

        The shape is (len(free) + 1 + noise order, used rows).
        """
        jacobian = np.empty((len(free) + 1 + self.noise_order, len(self.rows)))
        for index, parameter in enumerate(free):
            value = getattr(fit.model, parameter)
            scale = _BACKLASH_SCALE if parameter in BACKLASHES else 1.0
            step = _DIFFERENCE_STEP * (abs(value) + scale)
            stepped = fit.model.with_values(**{parameter: value + step})
            jacobian[index] = (fit.errors - self._errors_with(fit, stepped, fit.initial)) / step
        jacobian[len(free)] = self._filter(fit.response, fit.ar_coefficients, fit.model)
        if self.noise_order:
            jacobian[len(free) + 1 :] = self.past_output_errors(fit)[1:]
        return jacobian

    def residuals(self, fit: Fit) -> Floats:
        """Give the output errors, for which only the starts are taken from the states.

        The shape is (rows,), with NaN for a row that is not used.
        """
        residuals = np.full(len(self._states), np.nan)
        residuals[self.rows] = self.past_output_errors(fit)[0]
        return residuals

    def fit_initial_conditions(self, fit: Fit) -> Fit:
        """Search ever finer grids for the start of a nonlinear model. A linear one's is projected out in any case."""
        searched = []
        if self.warm_up is not None and not fit.model.is_linear:
            searched.append("levels")
        if fit.model.has_backlash:
            searched.append("sides")
        if not searched:
            return fit
        initial = fit.initial
        for name in searched:
            for radius in _SEARCH_RADII[name]:
                initial = self._search_grid(fit, initial, name, radius)
        return self.evaluate(fit.model, fit.ar_coefficients, initial)

    def _search_grid(self, fit: Fit, initial: InitialConditions, name: str, radius: float) -> InitialConditions:
        """Move one field of the initial conditions to its best point within a radius, in all segments at once."""
        grid = np.clip(getattr(initial, name) + radius * _SEARCH_GRID[:, None], -1, 1)  # (points, segments)
        errors = [self._errors_with(fit, fit.model, initial._replace(**{name: point})) for point in grid]
        squares_by_segment = np.add.reduceat(np.square(errors), self.edges[:-1], axis=1)
        used_segments = np.searchsorted(self.channel.edges, self.rows[self.edges[:-1]], side="right") - 1
        best_points = np.zeros(grid.shape[1], np.int64)
        best_points[used_segments] = squares_by_segment.argmin(axis=0)
        return initial._replace(**{name: grid[best_points, np.arange(len(best_points))]})
