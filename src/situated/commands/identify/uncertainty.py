"""What both kinds of fit say of their own errors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtri

from situated.core.arrays import Floats, evenly

Interval = tuple[float, float]

LIMIT = 3.84
"""The likelihood ratio that bounds a 95% interval."""
CHANCE = 30.0
"""A likelihood ratio that a search over delays and lags does not reach on noise alone."""
BLOCKS = 5
_T = 2.776
"""Student's t for so many blocks."""
_MOST_POINTS = 600


def jackknifed(interval: Interval, value: float, others: Sequence[float]) -> Interval:
    """`others` are the estimates without each of the blocks."""
    reach = _T * math.sqrt(len(others) - 1) * float(np.std(others))
    return min(interval[0], value - reach), max(interval[1], value + reach)


def widened(interval: Sequence[float], *shifts: float) -> Interval:
    """A time's interval, so that it also holds where each shift would move it."""
    return max(0.0, interval[0] + min([0.0, *shifts])), interval[1] + max([0.0, *shifts])


def noise_of(residuals: Floats) -> tuple[float, Interval]:
    """Their standard deviation. Rows that are correlated, or whose sizes vary, count for fewer."""
    own = residuals[np.isfinite(residuals)]
    if not (variance := float(own @ own) / max(1, len(own) - 5)):
        return 0.0, (0.0, 0.0)
    squares = np.array([np.mean(part**2) for part in np.array_split(own, min(len(own), 12))])
    freedom = max(1.0, min(len(own) - 5, 2 * variance**2 * len(squares) / (1.3 * squares.var(ddof=1) + 1e-300)))
    low, high = (math.sqrt(variance * freedom / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    return math.sqrt(variance), (low, high)


def earlier(values: Floats, backs: range) -> Floats:
    """A column for each number of rows back. What came before the first row is NaN."""
    padded = np.concatenate([np.full(backs.stop, np.nan), values])
    return np.column_stack(
        [padded[backs.stop - back :][: len(values)] for back in backs] or [np.empty((len(values), 0))]
    )


def regressed(causes: Floats, values: Floats) -> Floats:
    basis = np.column_stack([causes, np.ones(len(causes))])
    return np.asarray(basis @ np.linalg.lstsq(basis, values)[0])


def innovations(residuals: Floats, order: int) -> Floats:
    """What so many rows before each do not foretell of it."""
    past, news = earlier(residuals, range(1, order + 1)), np.full(len(residuals), np.nan)
    rows = np.isfinite(past).all(axis=1) & np.isfinite(residuals)
    news[rows] = residuals[rows] - regressed(past[rows], residuals[rows])
    return news


def correlation_length(residuals: Floats) -> float:
    """How many rows are worth one independent row: the autocorrelation, summed until it first turns negative."""
    own = residuals[np.isfinite(residuals)]
    products = np.fft.irfft(np.abs(np.fft.rfft(own, 2 * len(own))) ** 2)[: len(own)]
    reach = np.argmax(np.append(products, 0) <= 0)
    return max(1.0, 2 * products[:reach].sum() / products[0] - 1) if products[0] > 0 else 1.0


def _follows_the_motion(fitted: Floats, residuals: Floats) -> bool:
    """Whether the fit's own last moves foretell what it leaves. They do not foretell noise, whatever its colour."""
    past = earlier(residuals, range(1, 9))
    both = np.column_stack([past, earlier(np.diff(fitted, prepend=np.nan), range(8))])
    rows = np.isfinite(both).all(axis=1) & np.isfinite(residuals)
    if rows.sum() < 100:
        return False
    alone, helped = (np.var(residuals[rows] - regressed(own[rows], residuals[rows])) + 1e-300 for own in (past, both))
    return bool(rows.sum() * math.log(alone / helped) > 2 * CHANCE)


def _explained(states: Floats, residuals: Floats) -> float | None:
    rows = np.isfinite(residuals)
    spread = float(np.var(states[rows])) if rows.any() else 0.0
    return max(0.0, 1 - float(np.mean(residuals[rows] ** 2)) / spread) if spread else None


def quality(times: Floats, states: Floats, residuals: Floats, unseen: Floats) -> dict[str, Any]:
    """How well a fit follows the log. `unseen` are its residuals on rows that were held out, and NaN elsewhere."""
    rows, strides = np.flatnonzero(np.isfinite(unseen)), np.diff(times, prepend=times[0])
    shown = rows[evenly(len(rows), _MOST_POINTS)]
    return {
        "explained": _explained(states, residuals),
        "is_systematic": bool(correlation_length(residuals) > 3),
        "follows_the_motion": _follows_the_motion(states - residuals, residuals),
        "held_out": {
            "rows": len(rows),
            "explained": _explained(states, unseen),
            "time": np.cumsum(strides.clip(0))[shown].round(6).tolist(),  # segments lie end to end
            "logged": states[shown].tolist(),
            "fitted": (states - unseen)[shown].tolist(),
        },
    }
