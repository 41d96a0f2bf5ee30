"""Which rows of a replay count, and how their errors are weighed.

The noise is autoregressive on each channel, so feedback does not bias a fit. Rows and channels are the last two axes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.identification.uncertainty import earlier

_ORDERS = (0, 1, 2, 3, 5, 8)
_ROWS_FOR_A_TAP = 12
_COST_OF_A_TAP = 3


class Reduced(NamedTuple):
    errors: Floats
    """Whitened, and less what other starts would mend."""
    moves: Floats
    """Those changes to the starts, by error, number of the state and window."""


@dataclass(frozen=True)
class Weighting:
    windows: Ints
    """The window of each row."""
    is_known: Mask
    """False for a row that commands or readings from before the log would decide."""
    taps: tuple[Floats, ...]
    """For each channel, the filter that whitens its noise."""
    scales: Floats

    @classmethod
    def plain(cls, windows: Ints, logged: Floats) -> "Weighting":
        sizes = logged.std(axis=0)
        return cls(windows, np.ones(len(windows), np.bool_), (np.ones(1),) * len(sizes), sizes + 1e-3 * sizes.max())

    def without_taps(self) -> "Weighting":
        return replace(self, taps=(np.ones(1),) * len(self.taps))

    @cached_property
    def used(self) -> Mask:
        return self._with_a_past(max(map(len, self.taps)) - 1)

    @property
    def count(self) -> int:
        return int(self.used.sum()) * len(self.scales)

    def _with_a_past(self, order: int) -> Mask:
        has_past = np.roll(self.is_known, order) & (np.roll(self.windows, order) == self.windows)
        return np.asarray(self.is_known & has_past & (np.arange(len(self.windows)) >= order))

    def whitened(self, errors: Floats) -> Floats:
        white = np.zeros_like(errors)
        for channel, taps in enumerate(self.taps):
            for back, tap in enumerate(taps):
                white[..., channel] += tap * np.roll(errors[..., channel], back, axis=-1)
        return np.asarray(np.where(self.used[:, None], white / self.scales, 0.0))

    def misfit(self, errors: Floats) -> Floats:
        return np.asarray(np.nan_to_num((self.whitened(errors) ** 2).sum(axis=(-2, -1)), nan=np.inf))

    def without_starts(self, errors: Floats, by_start: Floats) -> Reduced:
        """`by_start` is how the replay changes with each number of a start."""
        white = np.nan_to_num(self.whitened(errors), nan=1e9)
        slopes = self.whitened(by_start)
        edges = [0, *(np.flatnonzero(np.diff(self.windows)) + 1), len(self.windows)]
        moves = np.zeros((len(errors), len(by_start), len(edges) - 1))
        for window, (first, stop) in enumerate(pairwise(edges)):
            basis = slopes[:, first:stop].reshape(len(slopes), -1).T
            targets = white[:, first:stop].reshape(len(white), -1).T
            norms = np.linalg.norm(basis, axis=0)
            norms = np.where(norms > 1e-9 * norms.max(), norms, np.inf)
            move = np.linalg.lstsq(basis / norms, targets, rcond=1e-5)[0] / norms[:, None]
            moves[..., window] = move.T
            white[:, first:stop] = (targets - basis @ move).T.reshape(len(white), stop - first, -1)
        return Reduced(white, moves)

    def learnt(self, residuals: Floats, least_variance: float, *, is_plain: bool) -> "Weighting":
        """With the noise of these residuals. If it `is_plain`, only their sizes are learnt."""
        most = 0 if is_plain else np.bincount(self.windows).max() / _ROWS_FOR_A_TAP
        orders = [order for order in _ORDERS if order <= most]
        rows = self._with_a_past(orders[-1])
        filters, scales = [], []
        for errors in residuals.T:
            past = earlier(errors, range(1, orders[-1] + 1))[rows]
            taps = [np.linalg.lstsq(past[:, :order], errors[rows])[0] for order in orders]
            variances = [np.mean((errors[rows] - past[:, : len(one)] @ one) ** 2) + least_variance for one in taps]
            best = int(np.argmin(rows.sum() * np.log(variances) + _COST_OF_A_TAP * np.array(orders)))
            filters.append(np.append(1, -taps[best]))
            scales.append(math.sqrt(variances[best]))
        return replace(self, taps=tuple(filters), scales=np.array(scales))
