"""Which rows of a replay count, and how their errors are whitened.

The noise is autoregressive on each channel, so feedback does not bias a fit. Rows and channels are the last two axes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.identification.residuals import NOISE_ORDERS, past_values

_ROWS_PER_AR_COEFFICIENT = 12
"""The longest window needs this many rows for each AR coefficient."""
_PENALTY_PER_AR_COEFFICIENT = 3
"""In units of deviance."""
_LEAST_SCALE_SHARE = 1e-3
"""The share of the largest channel's spread that is added to each, since one may not move."""
_DIVERGED = 1e9
"""The whitened error of a row at which the replay is NaN."""
_LEAST_EFFECT = 1e-9
"""An initial state is not fitted if its effect is below this share of the largest one's."""
_START_RCOND = 1e-5
"""The relative size below which a combination of initial states counts as having no effect."""


class Projection(NamedTuple):
    """Signals without what other initial states could explain."""

    errors: Floats
    """What is left of them, whitened. Shape (signals, rows, channels)."""
    start_changes: Floats
    """The changes to the initial states that explain the rest. Shape (signals, order, windows)."""


def _identity_filters(channels: int) -> tuple[Floats, ...]:
    return (np.ones(1),) * channels


@dataclass(frozen=True)
class Weighting:
    """The model of a log's noise, and the rows on which a replay is judged."""

    window_of_row: Ints
    is_known: Mask
    """False for a row that commands or readings from before the log would decide. Shape (rows,)."""
    filters: tuple[Floats, ...]
    """For each channel, the filter that whitens its noise: 1, and then minus each AR coefficient."""
    scales: Floats
    """What each channel's filtered errors are divided by. Shape (channels,)."""

    @classmethod
    def from_log(cls, window_of_row: Ints, logged: Floats) -> "Weighting":
        """Make a first weighting, which uses all rows and only divides each channel by its spread in the log."""
        spreads = logged.std(axis=0)
        return cls(
            window_of_row=window_of_row,
            is_known=np.ones(len(window_of_row), np.bool_),
            filters=_identity_filters(len(spreads)),
            scales=spreads + _LEAST_SCALE_SHARE * spreads.max(),
        )

    def without_filters(self) -> "Weighting":
        return replace(self, filters=_identity_filters(len(self.filters)))

    @cached_property
    def is_used(self) -> Mask:
        """Whether each row is known, and has enough known rows before it in its window for every filter."""
        return self._has_known_past(max(map(len, self.filters)) - 1)

    @property
    def error_count(self) -> int:
        """The number of used rows times that of channels."""
        return int(self.is_used.sum()) * len(self.scales)

    def _has_known_past(self, rows_back: int) -> Mask:
        was_known = np.roll(self.is_known, rows_back)
        was_in_same_window = np.roll(self.window_of_row, rows_back) == self.window_of_row
        has_past = np.arange(len(self.window_of_row)) >= rows_back
        return np.asarray(self.is_known & was_known & was_in_same_window & has_past)

    def whiten(self, errors: Floats) -> Floats:
        """Filter and scale errors of shape (..., rows, channels). A row that is not used becomes 0."""
        filtered = np.zeros_like(errors)
        for channel, coefficients in enumerate(self.filters):
            for rows_back, coefficient in enumerate(coefficients):
                filtered[..., channel] += coefficient * np.roll(errors[..., channel], rows_back, axis=-1)
        return np.asarray(np.where(self.is_used[:, None], filtered / self.scales, 0.0))

    def cost(self, errors: Floats) -> Floats:
        """Sum the squares of whitened errors over rows and channels. A replay with a NaN costs infinitely much."""
        squares = (self.whiten(errors) ** 2).sum(axis=(-2, -1))
        return np.asarray(np.nan_to_num(squares, nan=np.inf))

    def project_out_starts(self, signals: Floats, start_jacobian: Floats) -> Projection:
        """Whiten signals, and regress them on the effect of each window's initial state.

        Args:
            signals: Shape (signals, rows, channels).
            start_jacobian: How the replay changes with each initial state. Shape (order, rows, channels).
        """
        whitened = np.nan_to_num(self.whiten(signals), nan=_DIVERGED)
        whitened_jacobian = self.whiten(start_jacobian)
        order = len(start_jacobian)
        edges = [0, *(np.flatnonzero(np.diff(self.window_of_row)) + 1), len(self.window_of_row)]
        start_changes = np.zeros((len(signals), order, len(edges) - 1))
        for window, (first, stop) in enumerate(pairwise(edges)):
            regressors = whitened_jacobian[:, first:stop].reshape(order, -1).T  # (rows * channels, order)
            targets = whitened[:, first:stop].reshape(len(signals), -1).T  # (rows * channels, signals)
            norms = np.linalg.norm(regressors, axis=0)
            norms = np.where(norms > _LEAST_EFFECT * norms.max(), norms, np.inf)
            changes = np.linalg.lstsq(regressors / norms, targets, rcond=_START_RCOND)[0] / norms[:, None]
            start_changes[..., window] = changes.T
            remainder = targets - regressors @ changes
            whitened[:, first:stop] = remainder.T.reshape(len(signals), stop - first, -1)
        return Projection(whitened, start_changes)

    def fit_noise(self, residuals: Floats, least_variance: float, *, is_white: bool) -> "Weighting":
        """Fit each channel's noise to its residuals, with the order that has the least penalised deviance.

        Args:
            residuals: Shape (rows, channels).
            least_variance: Added to each variance, so that rounding errors are no evidence.
            is_white: Whether only the residuals' variances are fitted.
        """
        highest_order = 0 if is_white else np.bincount(self.window_of_row).max() / _ROWS_PER_AR_COEFFICIENT
        orders = [order for order in NOISE_ORDERS if order <= highest_order]
        has_past = self._has_known_past(orders[-1])
        filters = []
        scales = []
        for channel_residuals in residuals.T:
            present = channel_residuals[has_past]
            past = past_values(channel_residuals, range(1, orders[-1] + 1))[has_past]
            coefficients_by_order = []
            variances = []
            for order in orders:
                coefficients = np.linalg.lstsq(past[:, :order], present)[0]
                coefficients_by_order.append(coefficients)
                variances.append(np.mean((present - past[:, :order] @ coefficients) ** 2) + least_variance)
            deviances = has_past.sum() * np.log(variances)
            best = int(np.argmin(deviances + _PENALTY_PER_AR_COEFFICIENT * np.array(orders)))
            filters.append(np.append(1, -coefficients_by_order[best]))
            scales.append(math.sqrt(variances[best]))
        return replace(self, filters=tuple(filters), scales=np.array(scales))
