"""The intervals that hold every rival that fits about as well as the best."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.descent import descend
from situated.identification.channel.family import Rival
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import Interval

_MOST_LOOKS = 30
_CLOSE_ENOUGH = 0.04
"""An end is sought to this share of its distance from the best delay, and is then rounded outwards."""
_FINEST = 0.002
"""In periods."""


class Intervals(NamedTuple):
    """Times are in periods, and the gain is for the command's whole range."""

    delay: Interval
    lag: Interval
    total: Interval
    """Of the delay and the lag together, which a log shows better than either."""
    gain: Interval

    def holding(self, other: "Intervals") -> "Intervals":
        return Intervals(*((min(*one, *two), max(*one, *two)) for one, two in zip(self, other, strict=True)))


class _Profile:
    """A rival's best fit at each delay that is tried."""

    def __init__(self, predictor: Predictor, rival: Rival, highest_score: float) -> None:
        self._predictor = predictor
        self._rival = rival
        self._others = {part: bounds for part, bounds in rival.bounds.items() if part != "delay"}
        self.highest_misfit = highest_score - rival.handicap
        self.fits = [rival.fit]
        """Those that are good enough."""

    def _excess(self, delay: float) -> float:
        """It is 0 at the best delay, 1 at the interval's end, and about linear between them."""
        best = self._rival.fit.misfit
        nearest = min(self.fits, key=lambda fit: abs(fit.shape.delay - delay))
        freed = nearest.shape.delay - delay
        moved = nearest.shape.with_values(delay=delay)
        shapes = [moved]
        for part in ("lag", "third_lag", "fourth_lag"):
            if part in self._others:
                shapes.append(moved.with_values(**{part: max(getattr(moved, part) + freed, self._others[part][0])}))
        if "swing" in self._others:
            shapes.append(shapes[1].with_values(swing=max(moved.swing + freed, self._others["swing"][0])))
        guesses = [self._predictor.at(shape, nearest.taps, nearest.starts) for shape in shapes]
        guess = min(guesses, key=lambda fit: fit.misfit)
        fit = descend(self._predictor, guess, self._others, self.highest_misfit, self.highest_misfit - best)
        if fit.misfit <= self.highest_misfit:
            self.fits.append(fit)
        return math.sqrt(max(0.0, fit.misfit - best) / max(self.highest_misfit - best, 1e-9))

    def reach(self, known: float, sign: int) -> float:
        """How far the interval goes that way, if that is beyond the end that is `known`."""
        best = self._rival.fit.shape.delay
        room = abs(self._rival.bounds["delay"][sign > 0] - best)
        covered = max(0.0, sign * (known - best))
        distance = min(room, covered or 0.02 * (1 + best))
        inside, outside = (0.0, 0.0), None
        for _ in range(_MOST_LOOKS):
            excess = self._excess(best + sign * distance)
            if excess > 1 and distance <= covered:
                return known
            if excess > 1:
                outside = distance, excess
            elif distance >= room:
                return best + sign * room
            else:
                inside = distance, excess
            if outside is None:
                distance = min(room, distance * min(3.0, (1 + _CLOSE_ENOUGH) / max(excess, 0.01)))
            elif outside[1] < 1 + 2 * _CLOSE_ENOUGH or outside[0] - inside[0] < _CLOSE_ENOUGH * inside[0] + _FINEST:
                break
            else:
                share = (1 + _CLOSE_ENOUGH - inside[1]) / (outside[1] - inside[1])
                distance = inside[0] + min(0.9, max(0.25, share)) * (outside[0] - inside[0])
        return best + sign * (outside[0] if outside else room)


def _variances(predictor: Predictor, rival: Rival) -> tuple[float, float, float]:
    """Of the lag, the total and the gain."""
    free = list(rival.bounds)
    slopes = predictor.slopes(rival.fit, free)
    norms = np.linalg.norm(slopes, axis=1)
    norms[norms == 0] = np.inf
    scaled = slopes / norms[:, None]
    covariance = rival.fit.variance * np.linalg.inv(scaled @ scaled.T + 1e-12 * np.eye(len(norms)))
    lag, total, gain = np.zeros((3, len(norms)))
    for place, part in enumerate(free):
        lag[place] = {"lag": 1, "third_lag": 1, "fourth_lag": 1, "lead": -1}.get(part, 0)
        total[place] = lag[place] + (part == "delay")
    gain[len(free)] = 1

    def variance(weights: Floats) -> float:
        return abs(float((weights / norms) @ covariance @ (weights / norms)))

    return variance(lag), variance(total), variance(gain)


def intervals_of(predictor: Predictor, admitted: Sequence[Rival], highest_score: float) -> Intervals:
    """`admitted` are the rivals with a score up to the highest, the simplest first."""
    chosen = admitted[0]
    delays = [rival.fit.shape.delay for rival in admitted]
    low, high = min(delays), max(delays)
    slack_fits = [(chosen.fit, highest_score - chosen.score)]
    for rival in sorted(admitted, key=lambda rival: rival.score):
        profile = _Profile(predictor, rival, highest_score)
        low = min(low, profile.reach(low, -1))
        high = max(high, profile.reach(high, 1))
        slack_fits += [(fit, profile.highest_misfit - fit.misfit) for fit in profile.fits if not fit.shape.drift]

    def hull(value_of: Callable[[Fit], float], variance: float) -> Interval:
        reaches = [(value_of(fit), math.sqrt(max(0.0, slack) * variance)) for fit, slack in slack_fits]
        return min(value - reach for value, reach in reaches), max(value + reach for value, reach in reaches)

    of_lag, of_total, of_gain = _variances(predictor, chosen)
    lag = hull(lambda fit: fit.shape.whole_lag, of_lag)
    total = hull(lambda fit: fit.shape.delay + fit.shape.whole_lag, of_total)
    return Intervals((low, high), lag, total, hull(lambda fit: fit.gain, of_gain))
