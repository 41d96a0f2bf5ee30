"""Profile-likelihood intervals that hold every rival that fits about as well as the best.

The delay is profiled for each rival. The intervals of the lag and the gain hold the value at each fit on those
profiles, with as much of a quadratic (Wald) interval around it as that fit's deviance leaves room for.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.descent import descend
from situated.identification.channel.family import Rival
from situated.identification.channel.model import LAG_SIGNS, Model
from situated.identification.channel.predictor import Fit, Predictor, best_fit
from situated.identification.residuals import RIDGE
from situated.identification.uncertainty import Interval

FINEST_TIME = 0.002
"""No time is sought, or claimed, to a smaller share of a period."""

_MOST_PROBES = 30
"""The most delays that are tried for each end of each rival's interval."""
_TOLERANCE = 0.04
"""An end is sought to this share of its distance from the best delay, and is then rounded outwards."""
_FIRST_DISTANCE_SHARE = 0.02
"""How far out the first probe lies, as a share of the best delay plus one period."""
_MOST_GROWTH = 3.0
"""The factor by which the distance may grow from one probe to the next, until the end is bracketed."""
_LEAST_EXCESS = 0.01
"""Keeps the extrapolation of a flat profile finite."""
_LEAST_BRACKET_SHARE = 0.25
_MOST_BRACKET_SHARE = 0.9
"""The limits of where a probe may lie within the bracket, from its inner end."""
_LEAST_DEVIANCE_ROOM = 1e-9


def _hull(first: Interval, second: Interval) -> Interval:
    return min(*first, *second), max(*first, *second)


class Intervals(NamedTuple):
    """The intervals of a channel's figures. Times are in periods, and the gain is for the command's whole range."""

    delay: Interval
    lag: Interval
    total: Interval
    """The interval of the delay and the lag together, which a log shows better than either."""
    gain: Interval

    def joined_with(self, other: "Intervals") -> "Intervals":
        """Give the smallest intervals that hold both these and the others."""
        return Intervals(*map(_hull, self, other))


class _Probe(NamedTuple):
    """A point on a profile."""

    distance: float
    """From the best delay, in periods."""
    excess: float
    """0 at the best delay, 1 at the interval's end, and about linear in the distance."""


class _AdmittedFit(NamedTuple):
    fit: Fit
    slack: float
    """How much more deviance it could have and still be admitted."""


class _Variances(NamedTuple):
    lag: float
    total: float
    gain: float


def _is_close_enough(inside: _Probe, outside: _Probe) -> bool:
    """Whether a probe outside the interval may stand for its end."""
    if outside.excess < 1 + 2 * _TOLERANCE:
        return True
    return outside.distance - inside.distance < _TOLERANCE * inside.distance + FINEST_TIME


def _interpolate(inside: _Probe, outside: _Probe) -> float:
    """Choose the next distance within a bracket by false position, aiming just outside the end."""
    share = (1 + _TOLERANCE - inside.excess) / (outside.excess - inside.excess)
    share = min(_MOST_BRACKET_SHARE, max(_LEAST_BRACKET_SHARE, share))
    return inside.distance + share * (outside.distance - inside.distance)


class _DelayProfile:
    """A rival's best fit at each delay that is tried.

    Attributes:
        highest_deviance: The most that a fit of this rival may have within the interval.
        fits: The fits that have been found within the interval.
    """

    def __init__(self, predictor: Predictor, rival: Rival, highest_score: float) -> None:
        self._predictor = predictor
        self._rival = rival
        self._other_bounds = {name: bounds for name, bounds in rival.bounds.items() if name != "delay"}
        self.highest_deviance = highest_score - rival.penalty
        self.fits = [rival.fit]

    def _lengthen(self, model: Model, parameter: str, time: float) -> Model:
        shortest, _ = self._other_bounds[parameter]
        return model.with_values(**{parameter: max(getattr(model, parameter) + time, shortest)})

    def _guess_at(self, delay: float) -> Fit:
        """Move the nearest fit to a delay. The time that this frees may go to any one of its lags."""
        nearest = min(self.fits, key=lambda fit: abs(fit.model.delay - delay))
        freed_time = nearest.model.delay - delay
        moved = nearest.model.with_values(delay=delay)
        models = [moved]
        for parameter in ("lag", "third_lag", "fourth_lag"):
            if parameter in self._other_bounds:
                models.append(self._lengthen(moved, parameter, freed_time))
        if "second_lag" in self._other_bounds:  # `lag` is then the sum of both time constants, so it grows too.
            with_longer_lag = self._lengthen(moved, "lag", freed_time)
            models.append(self._lengthen(with_longer_lag, "second_lag", freed_time))
        return best_fit([self._predictor.evaluate_like(model, nearest) for model in models])

    def _measure_excess(self, delay: float) -> float:
        """Fit the other parameters at a delay, keep that fit if it is good enough, and give its `_Probe.excess`."""
        least_deviance = self._rival.fit.deviance
        room = self.highest_deviance - least_deviance
        guess = self._guess_at(delay)
        fit = descend(self._predictor, guess, self._other_bounds, matters_below=self.highest_deviance, leeway=room)
        if fit.deviance <= self.highest_deviance:
            self.fits.append(fit)
        return math.sqrt(max(0.0, fit.deviance - least_deviance) / max(room, _LEAST_DEVIANCE_ROOM))

    def find_end(self, known_end: float, sign: int) -> float:
        """Find one end of the rival's interval, by stepping outwards until it is bracketed and then closing in.

        Args:
            known_end: How far other rivals have taken the interval. It is returned if this one does not reach it.
            sign: -1 for the lower end, and 1 for the upper.
        """
        best_delay = self._rival.fit.model.delay
        shortest, longest = self._rival.bounds["delay"]
        bound = longest if sign > 0 else shortest
        most_distance = abs(bound - best_delay)
        known_distance = max(0.0, sign * (known_end - best_delay))
        distance = known_distance if known_distance else _FIRST_DISTANCE_SHARE * (1 + best_delay)
        distance = min(most_distance, distance)

        inside = _Probe(distance=0.0, excess=0.0)
        outside = None
        for _ in range(_MOST_PROBES):
            excess = self._measure_excess(best_delay + sign * distance)
            if excess > 1 and distance <= known_distance:
                return known_end
            if excess > 1:
                outside = _Probe(distance, excess)
            elif distance >= most_distance:
                return best_delay + sign * most_distance
            else:
                inside = _Probe(distance, excess)

            if outside is None:
                growth = min(_MOST_GROWTH, (1 + _TOLERANCE) / max(excess, _LEAST_EXCESS))
                distance = min(most_distance, distance * growth)
            elif _is_close_enough(inside, outside):
                break
            else:
                distance = _interpolate(inside, outside)
        if outside is None:
            return best_delay + sign * most_distance
        return best_delay + sign * outside.distance


def _estimate_variances(predictor: Predictor, rival: Rival) -> _Variances:
    """Estimate the variances of a rival's figures from its Jacobian. Each figure is linear in the parameters."""
    free = list(rival.bounds)
    jacobian = predictor.jacobian(rival.fit, free)
    norms = np.linalg.norm(jacobian, axis=1)
    norms[norms == 0] = np.inf  # A parameter without effect adds no variance.
    normalised = jacobian / norms[:, None]
    covariance = rival.fit.variance * np.linalg.inv(normalised @ normalised.T + RIDGE * np.eye(len(norms)))

    lag_weights = np.zeros(len(norms))
    lag_weights[: len(free)] = [LAG_SIGNS.get(parameter, 0) for parameter in free]
    total_weights = lag_weights.copy()
    total_weights[free.index("delay")] = 1
    gain_weights = np.zeros(len(norms))
    gain_weights[len(free)] = 1

    def variance_of(weights: Floats) -> float:
        return abs(float((weights / norms) @ covariance @ (weights / norms)))

    return _Variances(lag=variance_of(lag_weights), total=variance_of(total_weights), gain=variance_of(gain_weights))


def _cover(admitted_fits: Sequence[_AdmittedFit], figure_of: Callable[[Fit], float], variance: float) -> Interval:
    """Give the interval that holds a figure of each fit, and as far around it as that fit's slack allows."""
    lows = []
    highs = []
    for fit, slack in admitted_fits:
        half_width = math.sqrt(max(0.0, slack) * variance)
        lows.append(figure_of(fit) - half_width)
        highs.append(figure_of(fit) + half_width)
    return min(lows), max(highs)


def find_intervals(predictor: Predictor, admitted: Sequence[Rival], highest_score: float) -> Intervals:
    """Find the intervals that hold every fit whose score is at most `highest_score`.

    Args:
        predictor: The predictor that fitted the rivals.
        admitted: The rivals whose score is at most `highest_score`, the simplest first.
        highest_score: The highest penalised deviance that still fits about as well as the best.
    """
    simplest = admitted[0]
    delays = [rival.fit.model.delay for rival in admitted]
    shortest_delay = min(delays)
    longest_delay = max(delays)
    admitted_fits = [_AdmittedFit(simplest.fit, highest_score - simplest.score)]
    for rival in sorted(admitted, key=lambda rival: rival.score):
        profile = _DelayProfile(predictor, rival, highest_score)
        shortest_delay = min(shortest_delay, profile.find_end(shortest_delay, -1))
        longest_delay = max(longest_delay, profile.find_end(longest_delay, 1))
        for fit in profile.fits:
            if not fit.model.integrator_lag:  # An integrator has no lag or gain to compare.
                admitted_fits.append(_AdmittedFit(fit, profile.highest_deviance - fit.deviance))

    variances = _estimate_variances(predictor, simplest)
    return Intervals(
        delay=(shortest_delay, longest_delay),
        lag=_cover(admitted_fits, lambda fit: fit.model.whole_lag, variances.lag),
        total=_cover(admitted_fits, lambda fit: fit.model.total_time, variances.total),
        gain=_cover(admitted_fits, lambda fit: fit.gain, variances.gain),
    )
