"""How well a shape predicts each row from the commands and the rows before it. Feedback does not bias that error."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.identification.channel.channel import Channel, Starts
from situated.identification.channel.kernels import take_out_starts, unforeseen
from situated.identification.channel.model import Shape

_NUDGE = 1e-5
_FINEST = 1e-5
"""The share of a state's range below which an error is rounding, and no evidence."""
_SIZES = {"input_play": 0.1, "output_play": 0.1}
"""Beside which a change of a part is small, if that is not 1."""


class Fit(NamedTuple):
    shape: Shape
    starts: Starts
    taps: Floats
    """The weights with which the noise of earlier rows foretells a row's."""
    gain: float
    """The state's change for the command's whole range."""
    response: Floats
    errors: Floats
    """What is left unforeseen at each row that is used."""
    variance: float
    misfit: float
    """Minus twice the log likelihood."""


class Predictor:
    def __init__(self, channel: Channel, order: int, blind: float | None, among: Ints | None = None) -> None:
        """Noise is foretold from `order` rows.

        With no `blind` time, each segment starts at rest on its first command. Otherwise it may start anyhow, and
        that much of it is left out, since commands from before the log may still arrive.
        """
        self.channel = channel
        self.order = order
        self.blind = blind
        is_used = channel.places >= order
        if blind is not None:
            is_used &= np.roll(channel.times >= blind, order)
        self.rows = np.flatnonzero(is_used) if among is None else among[is_used[among]]
        self.edges = np.unique(np.searchsorted(self.rows, channel.edges))
        self._times = channel.times[self.rows]
        self._states = channel.states - np.repeat(channel.states[channel.edges[:-1]], np.diff(channel.edges))
        self._least_variance = (_FINEST * channel.state_range) ** 2

    def only(self, rows: Ints) -> "Predictor":
        return Predictor(self.channel, self.order, self.blind, rows)

    def _unknown_lags(self, shape: Shape) -> list[complex]:
        return [] if self.blind is None else shape.lags()

    def freedom(self, shape: Shape) -> int:
        """How many rows are left to test a shape, once each segment's start is fitted."""
        unknowns = 1 + len(self._unknown_lags(shape))
        return max(1, len(self.rows) - unknowns * (len(self.edges) - 1))

    def without_starts(self, columns: Sequence[Floats], shape: Shape) -> Floats:
        """The `columns` have a number for each row that is used."""
        stacked = np.array(columns)
        take_out_starts(stacked, self._times, self.edges, np.array(self._unknown_lags(shape), np.complex128))
        return stacked

    def _errors(self, shape: Shape, starts: Starts, fit: Fit) -> Floats:
        left = self._states - fit.gain * self.channel.response(shape, starts)
        return np.asarray(self.without_starts([unforeseen(left, self.rows, fit.taps)], shape)[0])

    def at(self, shape: Shape, taps: Floats, starts: Starts | None = None) -> Fit:
        """With the best gain."""
        starts = starts or self.channel.at_rest
        response = self.channel.response(shape, starts)
        whitened = [unforeseen(values, self.rows, taps) for values in (self._states, response)]
        states, moved = self.without_starts(whitened, shape)
        gain = float(states @ moved) / (float(moved @ moved) + 1e-200)
        errors = states - gain * moved
        variance = float(errors @ errors) / self.freedom(shape) + self._least_variance
        misfit = len(self.rows) * math.log(variance) if math.isfinite(variance) else math.inf
        return Fit(shape, starts, taps, gain, response, errors, variance, misfit)

    def first_fit(self, shape: Shape) -> Fit:
        """With the taps that suit what the shape leaves."""
        fit = self.at(shape, np.zeros(self.order))
        return self.at(shape, self.taps_for(fit))

    def earlier_errors(self, fit: Fit) -> Floats:
        """What the response leaves, with a row of the result for each number of rows back."""
        left = self._states - fit.gain * fit.response
        earlier = [left[self.rows - back] for back in range(self.order + 1)]
        return self.without_starts(earlier, fit.shape)

    def taps_for(self, fit: Fit) -> Floats:
        earlier = self.earlier_errors(fit)
        products = earlier[1:] @ earlier.T
        return np.linalg.lstsq(products[:, 1:], products[:, 0])[0].astype(np.float64)

    def slopes(self, fit: Fit, free: Sequence[str]) -> Floats:
        """How the prediction changes with each `free` part of the shape, then with the gain, then with each tap."""
        slopes = np.empty((len(free) + 1 + self.order, len(self.rows)))
        for place, part in enumerate(free):
            value = getattr(fit.shape, part)
            nudge = _NUDGE * (abs(value) + _SIZES.get(part, 1.0))
            nudged = fit.shape.with_values(**{part: value + nudge})
            slopes[place] = (fit.errors - self._errors(nudged, fit.starts, fit)) / nudge
        slopes[len(free)] = self.without_starts([unforeseen(fit.response, self.rows, fit.taps)], fit.shape)[0]
        if self.order:
            slopes[len(free) + 1 :] = self.earlier_errors(fit)[1:]
        return slopes

    def residuals(self, fit: Fit) -> Floats:
        """What the response leaves of each row, with only its start taken from the states. NaN for a row not used."""
        residuals = np.full(len(self._states), np.nan)
        residuals[self.rows] = self.earlier_errors(fit)[0]
        return residuals

    def with_best_starts(self, fit: Fit) -> Fit:
        """A linear shape's start is taken out in any case. That of another is searched for, in all segments at once."""
        searched = ["sides"] if fit.shape.has_play else []
        if self.blind is not None and (fit.shape.crossing or fit.shape.has_play):
            searched.insert(0, "levels")
        segments = np.searchsorted(self.channel.edges, self.rows[self.edges[:-1]], side="right") - 1
        starts = fit.starts
        for name in searched:
            for reach in (1.0, 0.25, 0.06) if name == "levels" else (1.0, 0.25):
                tried = np.clip(getattr(starts, name) + reach * np.array([0, -0.5, 0.5, -1, 1])[:, None], -1, 1)
                errors = [self._errors(fit.shape, starts._replace(**{name: values}), fit) for values in tried]
                best = np.zeros(tried.shape[1], np.int64)
                best[segments] = np.add.reduceat(np.square(errors), self.edges[:-1], axis=1).argmin(axis=0)
                starts = starts._replace(**{name: tried[best, np.arange(len(best))]})
        return self.at(fit.shape, fit.taps, starts) if searched else fit
