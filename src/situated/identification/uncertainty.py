"""What both kinds of fit say of their own errors."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from situated.core.arrays import Floats, Mask, evenly

Interval = tuple[float, float]

LIMIT = 3.84
"""The likelihood ratio that bounds a 95% interval."""
CHANCE = 30.0
"""A likelihood ratio that a search over delays and lags does not reach on noise alone."""
EVIDENCE = 16.0
"""The gain in the likelihood ratio that shows a part to be there. Chance gives it once in some thousands of logs."""
WEIGHT_OF_THE_MISSED = 2.0
"""A missing part also has an effect that the fit mimics, and so leaves no error. That is taken to be up to so many
times the effect that does."""
CLEARLY_NEARER = 1.5
"""A ratio of the variances that two fits leave."""
SHORTEST_UNSEEN_LAG = 0.5
"""In the log's periods. A further lag that is shorter counts as delay, unless the log shows it."""
WIDEST_UNSEEN_PLAY = 0.2
"""The most backlash that is allowed for where the log does not show it, as a share of the motion."""
BLOCKS = 5
_MOST_POINTS = 600
_RARELY = 0.02
"""How often noise alone is taken for something that a fit has missed."""
_FITTED_NUMBERS = 5
_PARTS_OF_THE_NOISE = 12


class Estimate(NamedTuple):
    value: float
    interval: Interval

    def widened(self, *shifts: float) -> "Estimate":
        """A time whose interval also holds where each shift would move it."""
        low, high = self.interval
        return Estimate(self.value, (max(0.0, low + min([0.0, *shifts])), high + max([0.0, *shifts])))

    def scaled(self, factor: float) -> "Estimate":
        low, high = sorted(factor * end for end in self.interval)
        return Estimate(factor * self.value, (low, high))


class HeldOut(NamedTuple):
    """The log's last fifth, and what a fit to the rest makes of it. A long one is thinned."""

    rows: int
    explained: float | None
    time: list[float]
    logged: list[float]
    fitted: list[float]


class Quality(NamedTuple):
    explained: float | None
    """The share of the state's variance."""
    held_out: HeldOut

    @property
    def share(self) -> str:
        return f"{math.floor(1000 * (self.explained or 0)) / 10:g}%"


def is_within_chance(gained: float, freedom: float) -> bool:
    """Whether so many free numbers could gain that likelihood ratio on noise alone. It allows three deviations."""
    return bool(gained < freedom + 3 * math.sqrt(2 * freedom) + 4)


def noise_of(residuals: Floats) -> Estimate:
    """Their standard deviation. Rows that are correlated, or whose sizes vary, count for fewer."""
    known = residuals[np.isfinite(residuals)]
    rows = max(1, len(known) - _FITTED_NUMBERS)
    variance = float(known @ known) / rows
    if not variance:
        return Estimate(0.0, (0.0, 0.0))
    squares = np.array([np.mean(part**2) for part in np.array_split(known, min(len(known), _PARTS_OF_THE_NOISE))])
    freedom = max(1.0, min(rows, 2 * variance**2 * len(squares) / (1.3 * squares.var(ddof=1) + 1e-300)))
    low, high = (math.sqrt(variance * freedom / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    return Estimate(math.sqrt(variance), (low, high))


def earlier(values: Floats, backs: range) -> Floats:
    """A column for each number of rows back. What came before the first row is NaN."""
    padded = np.concatenate([np.full(backs.stop, np.nan), values])
    columns = [padded[backs.stop - back :][: len(values)] for back in backs]
    return np.column_stack(columns or [np.empty((len(values), 0))])


def correlation_length(residuals: Floats) -> float:
    """How many rows are worth one independent row: the autocorrelation, summed until it first turns negative."""
    known = residuals[np.isfinite(residuals)]
    products = np.fft.irfft(np.abs(np.fft.rfft(known, 2 * len(known))) ** 2)[: len(known)]
    reach = np.argmax(np.append(products, 0) <= 0)
    return max(1.0, 2 * products[:reach].sum() / products[0] - 1) if products[0] > 0 else 1.0


def _explained_by(causes: Floats, errors: Floats) -> tuple[float, int]:
    """The sum of squares that the causes explain, and how many of them are independent."""
    scaled = causes / (np.linalg.norm(causes, axis=1, keepdims=True) + 1e-300)
    pull = scaled @ errors
    weights, _, rank, _ = np.linalg.lstsq(scaled @ scaled.T, pull, rcond=1e-10)
    return float(weights @ pull), int(rank)


def beyond_chance(errors: Floats, slopes: Floats, symptoms: Floats, variance: float) -> float:
    """A score test: how much more of the errors the `symptoms` explain than the fit's own `slopes` and chance do."""
    alone, known = _explained_by(slopes, errors)
    helped, count = _explained_by(np.vstack([slopes, symptoms]), errors)
    share = min((helped - alone) / (variance * len(errors)), 1 - 1e-9)
    return max(0.0, -len(errors) * math.log1p(-share) - float(chdtri(max(1, count - known), _RARELY)))


def _explained(states: Floats, residuals: Floats, among: Mask) -> float | None:
    """Beside the variance `among` all of the fitted rows, since a part of the log may hold no motion."""
    rows = np.isfinite(residuals)
    spread = float(np.var(states[among])) if rows.any() else 0.0
    return max(0.0, 1 - float(np.mean(residuals[rows] ** 2)) / spread) if spread else None


def quality(times: Floats, states: Floats, residuals: Floats, unseen: Floats) -> Quality:
    """How well a fit follows the log. `unseen` are its residuals on rows that were held out, and NaN elsewhere."""
    rows = np.flatnonzero(np.isfinite(unseen))
    shown = rows[evenly(len(rows), _MOST_POINTS)]
    end_to_end = np.cumsum(np.diff(times, prepend=times[0]).clip(0))
    held_out = HeldOut(
        rows=len(rows),
        explained=_explained(states, unseen, np.isfinite(residuals)),
        time=end_to_end[shown].round(6).tolist(),
        logged=states[shown].tolist(),
        fitted=(states - unseen)[shown].tolist(),
    )
    return Quality(_explained(states, residuals, np.isfinite(residuals)), held_out)
