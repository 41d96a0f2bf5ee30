"""Estimates with intervals, the quality of a fit, and the thresholds by which both methods judge their models.

A likelihood ratio here is the test statistic: twice the logarithm of the ratio, or a difference of two deviances.
"""

import math
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask, pick_evenly

Interval = tuple[float, float]
"""The lower and the upper end."""

CHI_SQUARED_95 = 3.84
"""The likelihood ratio that bounds a 95% interval of one parameter."""
BEYOND_CHANCE = 30.0
"""A likelihood ratio that a search over delays and lags does not reach on noise alone."""
EVIDENCE_OF_A_PART = 16.0
"""The likelihood ratio that shows a part of a model to be there. Chance gives it once in some thousands of logs."""
LACK_OF_FIT_WEIGHT = 2.0
"""The fit absorbs some of a missing part's effect, which then leaves no residual. That hidden effect is taken to be up
to this many times the visible one."""
CLEARLY_NEARER = 1.5
"""The ratio of two fits' residual variances at which one lies clearly nearer to the log."""
SHORTEST_UNSEEN_LAG = 0.5
"""In the log's periods. A further lag that is shorter counts as delay, unless the log shows it."""
WIDEST_UNSEEN_BACKLASH = 0.2
"""The most backlash that is allowed for where the log does not show it, as a share of the motion."""
BLOCKS = 5
"""The number of equal stretches into which a log is split to check a fit. The last is held out."""

_MOST_POINTS_SHOWN = 600


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    interval: Interval

    def widened(self, *shifts: float) -> "Estimate":
        """Widen the interval of a time, so that it also holds where each shift would move it. It stops at 0."""
        low, high = self.interval
        low = max(0.0, low + min([0.0, *shifts]))
        high = high + max([0.0, *shifts])
        return Estimate(self.value, (low, high))

    def scaled(self, factor: float) -> "Estimate":
        """Multiply the value and its interval by a factor, which may be negative."""
        low, high = sorted(factor * end for end in self.interval)
        return Estimate(factor * self.value, (low, high))


class HeldOut(NamedTuple):
    """The log's last fifth, and what a fit to the rest makes of it. The lists of a long one are thinned."""

    rows: int
    explained: float | None
    """One less the mean squared error there, as a share of the state's variance over all of the fitted rows."""
    time: list[float]
    """In seconds, with the log's segments end to end."""
    logged: list[float]
    fitted: list[float]


class Quality(NamedTuple):
    """How well a fit follows one state."""

    explained: float | None
    """The share of the state's variance that the fit explains."""
    held_out: HeldOut

    @property
    def explained_percentage(self) -> str:
        """The explained share as a percentage, rounded down to a tenth."""
        per_mille = math.floor(1000 * (self.explained or 0))
        return f"{per_mille / 10:g}%"


def _explained_share(states: Floats, residuals: Floats, is_fitted: Mask) -> float | None:
    """Set the finite residuals against the variance of all fitted rows, since a part of the log may hold no motion."""
    is_known = np.isfinite(residuals)
    if not is_known.any():
        return None
    variance = float(np.var(states[is_fitted]))
    if not variance:
        return None
    return max(0.0, 1 - float(np.mean(residuals[is_known] ** 2)) / variance)


def assess_fit(times: Floats, states: Floats, residuals: Floats, held_out_residuals: Floats) -> Quality:
    """Say how well a fit follows one state. Each argument has the shape (rows,).

    Args:
        times: In seconds. They start again in each segment.
        states: The logged values.
        residuals: From the fit to the whole log, and NaN for a row that it did not use.
        held_out_residuals: From a fit without the last block, on that block, and NaN elsewhere.
    """
    is_fitted = np.isfinite(residuals)
    held_out_rows = np.flatnonzero(np.isfinite(held_out_residuals))
    shown_rows = held_out_rows[pick_evenly(len(held_out_rows), _MOST_POINTS_SHOWN)]
    elapsed = np.cumsum(np.diff(times, prepend=times[0]).clip(0))
    held_out = HeldOut(
        rows=len(held_out_rows),
        explained=_explained_share(states, held_out_residuals, is_fitted),
        time=elapsed[shown_rows].round(6).tolist(),
        logged=states[shown_rows].tolist(),
        fitted=(states - held_out_residuals)[shown_rows].tolist(),
    )
    return Quality(_explained_share(states, residuals, is_fitted), held_out)
