"""Fit one channel's delay, lag and gain. Time is counted in the log's usual period.

The fit minimises the error of predicting each row from the ones before it, which feedback does not bias.
"""

import cmath
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from situated.commands.identify.lagged import least_squares, moments, response
from situated.commands.identify.uncertainty import (
    BLOCKS,
    CHANCE,
    LIMIT,
    Interval,
    correlation_length,
    earlier,
    innovations,
    regressed,
)
from situated.core.arrays import Floats, Mask
from situated.logs.segments import Signals

_ORDERS = (0, 1, 2, 3, 5, 8, 13)
_SOONEST = 1e-4
"""A command cannot act on the very sample that it was computed from."""


class Estimate(NamedTuple):
    delay: float
    lag: float
    gain: float
    misfit: float
    """Minus twice the log likelihood."""


class Channel:
    def __init__(self, signals: Signals, channel: int) -> None:
        segments, period = signals.segments, signals.period
        self.times, self._command_times = (
            np.concatenate([own[place] for own in segments]) / period for place in (1, 3)
        )
        self.states, self.commands = (
            np.concatenate([np.asarray(own[place])[:, channel] for own in segments]) for place in (2, 4)
        )
        self.rows = np.cumsum([0, *(len(own.times) for own in segments)])
        self._orders = np.cumsum([0, *(len(own.command_times) for own in segments)])
        self._places = np.arange(len(self.times)) - np.repeat(self.rows[:-1], np.diff(self.rows))
        self.longest = max(1.0, float(self.times.max()))
        self.bounds = [(_SOONEST, self.longest / 4), (0.0, 20 * self.longest)]
        self.used: Mask = np.ones(len(self.times), np.bool_)
        self.order, self._worth = 0, 1.0
        """How many rows back the noise is predicted from, and how much of an independent row each is worth."""

    def moved(self, delay: float, lag: complex) -> Any:
        return response(
            self.times, self.rows, self._command_times, self.commands, self._orders, float(delay), lag + 0.0
        )

    def at(self, delay: float, lag: float, gain: float = math.nan, used: Mask | None = None) -> Estimate:
        used = self.used if used is None else used
        sums = moments(self.times, self.rows, used, self.states, self.moved(delay, lag), float(lag), self.order)
        left, gain = least_squares(sums, float(gain))
        return Estimate(delay, lag, gain, self._worth * np.count_nonzero(used) * math.log(left))

    def best(self, start: Estimate, fixed: int | None = None, used: Mask | None = None, reach: float = 0.1) -> Estimate:
        """From `start`, whose delay, lag or gain may be `fixed`."""
        free = [place for place in (0, 1) if place != fixed]

        def at(values: Floats) -> Estimate:
            own = dict(enumerate(start[:2])) | dict(zip(free, values.tolist(), strict=True))
            return self.at(own[0], own[1], start.gain if fixed == 2 else math.nan, used)

        def misfit(values: Floats) -> float:
            return at(values).misfit

        bounds = [self.bounds[place] for place in free]
        first = np.clip([start[place] for place in free], *np.array(bounds).T)
        size = reach * (1 + first) * np.where(first > 0.9 * np.array(bounds)[:, 1], -1, 1)
        options: Any = {
            "initial_simplex": [first, *(first + np.diag(size))],
            "xatol": math.inf,
            "fatol": 0.002,
            "maxfev": 300,
        }
        keys: Any = {"method": "Nelder-Mead", "bounds": bounds, "options": options}
        found = minimize(misfit, first, **keys)
        return at(found.x)

    def _searched(self) -> Estimate:
        most = self.bounds[0][1]
        delays = [
            _SOONEST,
            *np.arange(1, min(most, 8)),
            *(np.geomspace(8, most, 2 + int(6 * math.log(most / 8))) if most > 8 else ()),
        ]
        lags = [0, *np.geomspace(0.7, self.longest, 2 + int(math.log(self.longest)))]
        tried = sorted((self.at(delay, lag) for delay in delays for lag in lags), key=lambda own: own.misfit)
        return min((self.best(own, reach=0.3) for own in tried[:3]), key=lambda own: own.misfit)

    def estimate(self) -> Estimate:
        """This also settles which rows are used, and how many rows back the noise is correlated."""
        orders = [order for order in _ORDERS if order <= np.diff(self.rows).max() / 15]
        self.order = min(2, orders[-1])
        self.used = self._places >= self.order
        found = self._searched()
        for _ in range(2):
            # What was commanded before a segment began is not known.
            after = self.times > min(found.delay, self.longest / 4) - 1
            self.used, costs = np.roll(after, orders[-1]) & (self._places >= orders[-1]), {}
            for self.order in orders:
                costs[self.order] = self.best(found).misfit + 3 * self.order
            self.order = min(costs, key=costs.__getitem__)
            self.used = np.roll(after, self.order) & (self._places >= self.order)
            found = self.best(self.best(found, reach=0.3))
        return self._simulating(found) or found

    def _simulating(self, found: Estimate) -> Estimate | None:
        """A predictor can lean on its noise and miss slow motion. Without feedback, the plain fit is then better."""
        order, left = self.order, self.residuals(found, self.used)
        if not order or self._is_fed_back(left):
            return None
        self.order, used, self.used = 0, self.used, np.ones_like(self.used)
        plain = self._searched()
        if np.nanvar(left) < 2 * np.nanvar(errors := self.residuals(plain, self.used)):
            self.order, self.used = order, used
            return None
        self._worth = 1 / correlation_length(errors)
        return self.at(plain.delay, plain.lag)

    def _is_fed_back(self, residuals: Floats) -> bool:
        """Whether what is new in the residuals helps to foretell the command, beyond the command's own past."""
        spans = zip(pairwise(self.rows), pairwise(self._orders), strict=True)
        latest = [
            first + np.searchsorted(self._command_times[first:stop], self.times[slice(*rows)] + 0.999) - 1
            for rows, (first, stop) in spans
        ]
        news, commands = innovations(residuals, self.order), self.commands[np.concatenate(latest)]
        own = earlier(commands, range(1, 9))
        both = np.column_stack([own, earlier(news, range(6))])
        rows = np.isfinite(both).all(axis=1)
        alone, helped = (np.var(commands[rows] - regressed(past[rows], commands[rows])) for past in (own, both))
        return bool(rows.sum() < 50 or rows.sum() * math.log((alone + 1e-300) / (helped + 1e-300)) > CHANCE)

    def residuals(self, found: Estimate, used: Mask) -> Floats:
        """Of the simulated response, with only each segment's offset and start taken from the states."""
        left = self.states - found.gain * self.moved(found.delay, found.lag)
        for first, stop in zip(self.rows[:-1], self.rows[1:], strict=True):
            if len(own := first + np.flatnonzero(used[first:stop])):
                rise = -np.expm1((self.times[own[0]] - self.times[own]) / max(found.lag, 1e-9))
                basis = np.column_stack([np.ones(len(own)), rise])
                left[own] -= basis @ np.linalg.lstsq(basis, left[own])[0]
        return np.where(used, left, np.nan)

    def second_order_delay(self, found: Estimate) -> float | None:
        """That of a spring and damper, if they fit clearly better. A lag has to take their slow start for a delay."""

        def misfit(values: Floats) -> float:
            delay, whole, swing = values.tolist()  # the denominator is (swing s)^2 + whole s + 1
            apart = cmath.sqrt(whole**2 - 4 * swing**2) or 1e-6 * whole + 0j
            first, second = (whole + apart) / 2, (whole - apart) / 2
            moved = ((first * self.moved(delay, first) - second * self.moved(delay, second)) / apart).real.copy()
            sums = moments(self.times, self.rows, self.used, self.states, moved, whole, self.order)
            left = least_squares(sums, math.nan)[0]
            return self._worth * np.count_nonzero(self.used) * math.log(left) if left > 0 else math.inf

        keys: Any = {"method": "Nelder-Mead", "options": {"xatol": math.inf, "fatol": 0.01, "maxfev": 250}}
        keys["bounds"] = [(_SOONEST, found.delay + _SOONEST), *[(0.05, 1e3 * self.longest)] * 2]
        slows = (share * found.delay + 0.05 for share in (0.8, 0.3))
        starts = (
            [max(found.delay - own, _SOONEST), found.lag + own, math.sqrt(own * (found.lag + own))] for own in slows
        )
        best = min((minimize(misfit, start, **keys) for start in starts), key=lambda own: own.fun)
        return float(best.x[0]) if found.misfit - best.fun > CHANCE / 2 else None

    def other_delay(self, found: Estimate, blocks: Any) -> float | None:
        """That of the stretch which is fitted worst, if another delay fits it clearly better."""
        residuals, used = self.residuals(found, self.used), self.used
        sizes = [np.mean(residuals[used & (blocks == block)] ** 2) for block in range(BLOCKS)]
        if used.sum() < 50 * BLOCKS or max(sizes) <= 2 * min(sizes):
            return None
        self.used = used & (blocks == np.argmax(sizes))
        own, kept = self._searched(), self.best(found, 0)
        self.used = used
        return own.delay if kept.misfit - own.misfit > CHANCE and abs(own.delay - found.delay) > 1 else None

    def profile(self, found: Estimate, which: int) -> Interval:
        """Where the likelihood, with the others fitted again, falls too low. A bound that is reached is infinite."""
        nearest = {found[which]: found}

        def excess(value: float) -> float:
            start = nearest[min(nearest, key=lambda known: abs(known - value))]
            values = [start.delay, start.lag, start.gain]
            if which < 2:  # it is their sum that a log shows best
                values[1 - which] -= value - values[which]
            values[which] = value
            nearest[value] = self.best(Estimate(*values, 0.0), which, reach=0.03)  # type: ignore[call-arg]
            return float(math.sqrt(max(0.0, nearest[value].misfit - found.misfit) / LIMIT))

        size = abs(found.gain) if which == 2 else 1 + found[which]
        low, high = self.bounds[which] if which < 2 else (found.gain - 20 * size, found.gain + 20 * size)
        below, above = (_crossing(excess, found[which], end, 0.01 * size) for end in (low, high))
        return (0.0 if which < 2 and below == -math.inf else below), above


def _crossing(excess: Callable[[float], float], start: float, end: float, step: float) -> float:
    """Where a function that is 0 at `start`, and grows about linearly, reaches 1."""
    sign, room = (1 if end > start else -1), abs(end - start)
    inside, outside, distance = (0.0, 0.0), None, min(step, room)
    for _ in range(40):
        if (value := excess(start + sign * distance)) < 1 and distance >= room:
            return sign * math.inf
        if 1 <= value < 1.04:
            break
        inside, outside = ((distance, value), outside) if value < 1 else (inside, (distance, value))
        if outside is None:
            distance = min(room, distance * min(4, 1.03 / max(value, 0.01)))
        elif outside[0] - inside[0] < 0.02 * outside[0]:
            return start + sign * outside[0]
        else:
            share = (1.02 - inside[1]) / (outside[1] - inside[1])
            distance = inside[0] + min(0.9, max(0.1, share)) * (outside[0] - inside[0])
    return start + sign * distance
