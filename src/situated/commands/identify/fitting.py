"""A study's own parameters, fitted to a log by Gauss-Newton steps on the error of predicting each row.

Each window's start is fitted with them. The noise is autoregressive on each channel, so feedback does not bias the fit.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from situated.commands.identify.grid import blur
from situated.commands.identify.replay import Replay
from situated.commands.identify.uncertainty import BLOCKS, LIMIT, earlier, jackknifed, noise_of, quality
from situated.commands.identify.unknowns import Unknown
from situated.core.arrays import Floats
from situated.core.errors import InputError, listing
from situated.engine.loop.arm import BoundArm
from situated.logs.segments import Signals

_ORDERS = (0, 1, 2, 3, 5, 8)
_NUDGE, _NUDGE_OF_A_START = 0.004, 1e-4
_MOST_GROWTH = 100
_LENGTHS = (1, 0.5, 0.15)


class Fit:
    def __init__(self, replay: Replay, unknowns: Sequence[Unknown], *, centres: bool = False) -> None:
        """If it `centres`, each channel of the log may lie a constant away from the replay."""
        self._replay, self._unknowns, self.centres = replay, unknowns, centres
        self.values = np.array([unknown.start for unknown in unknowns], np.float64)
        self._free = [place for place, unknown in enumerate(unknowns) if not unknown.step]
        self._arm(self.values)
        self._choose_windows()

    def changes(self, values: Floats) -> dict[str, float]:
        return {own.path: own.given(value) for own, value in zip(self._unknowns, values.tolist(), strict=True)}

    def _arm(self, values: Floats) -> BoundArm:
        return self._replay.arm(self.changes(values))

    def _can_run(self, values: Floats) -> bool:
        with suppress(InputError):
            return bool(np.isfinite(values).all() and self._arm(values))
        return False

    def _errors(self, points: Sequence[Floats], starts: Sequence[Floats] | None = None) -> Floats:
        arms = list(map(self._arm, points))
        errors: Floats = self._replay.logged - self._replay.states(arms, starts or [self._starts] * len(arms))
        return np.asarray(errors - errors[:, self._is_known].mean(axis=1, keepdims=True)) if self.centres else errors

    def offsets(self) -> Floats:
        """How far each channel of the log usually lies above the replay."""
        replayed = self._replay.states([self._arm(self.values)], [self._starts])[0]
        return np.asarray(np.median((self._replay.logged - replayed)[self._used], axis=0))

    def sizes(self) -> Floats:
        """Of each channel's usual residual."""
        return np.asarray(np.median(np.abs(self._left[self._used]), axis=0) + 1e-300)

    def _with(self, place: int, value: float) -> Floats:
        return np.where(np.arange(len(self.values)) == place, self._unknowns[place].given(value), self.values)

    def _choose_windows(self) -> None:
        """The longest in which an error in the start does not grow out of hand."""
        replay = self._replay
        while True:
            self._starts, self._taps = replay.first_guess(), [np.ones(1)] * replay.logged.shape[1]
            self._scales = replay.logged.std(axis=0) + 1e-3 * replay.logged.std(axis=0).max()
            self._choose_rows()
            self._linearise()
            sizes, is_early = np.abs(self._by_start).max(axis=(0, 2)), replay.places <= replay.places.max() / 4
            if sizes.max() <= _MOST_GROWTH * sizes[is_early].max() or replay.longest < 16:
                break
            replay.cut(min(replay.longest, round(replay.places.max())) // 2)
        if not np.isfinite(self._left).all() or self._used.sum() * len(self._scales) < 2 * self._starts.size + 20:
            raise InputError(
                "the replay diverges, or the log has too few rows for it. Check the world, and the log's units."
            )

    def _choose_rows(self, rivals: Sequence[Floats] = ()) -> None:
        """Not those that commands or readings from before the log would decide, now or at one of the `rivals`."""
        replay, arm = self._replay, self._arm(self.values)
        unread = max(replay.lateness(self._arm(point), "sensor") for point in (self.values, *rivals))
        skipped = np.where(replay.begins_blind, replay.lateness(arm) - replay.lateness(arm, "sensor"), 0) + unread
        self._is_known = replay.places >= np.minimum(skipped, replay.places.max() / 2)[replay.window]
        self._used = self._with_a_past(max(map(len, self._taps)) - 1)

    def _with_a_past(self, order: int) -> Any:
        window = self._replay.window
        has_past = np.roll(self._is_known, order) & (np.roll(window, order) == window)
        return self._is_known & has_past & (np.arange(len(window)) >= order)

    def _whitened(self, errors: Floats) -> Floats:
        """Rows and channels are the last two axes."""
        white = np.zeros_like(errors)
        for channel, taps in enumerate(self._taps):
            for back, tap in enumerate(taps):
                white[..., channel] += tap * np.roll(errors[..., channel], back, axis=-1)
        return np.asarray(np.where(self._used[:, None], white / self._scales, 0.0))

    def _misfit(self, errors: Floats) -> Floats:
        return np.asarray(np.nan_to_num((self._whitened(errors) ** 2).sum(axis=(-2, -1)), nan=np.inf))

    def _linearise(self) -> None:
        """The residuals, and how the replay changes with each value and with each number of a start."""
        pairs = []
        for place in self._free:
            nudge = _NUDGE * self._unknowns[place].size(self.values[place])
            ends = (self._with(place, self.values[place] + sign * nudge) for sign in (1, -1))
            pairs.append([end if self._can_run(end) else self.values for end in ends])
        nudged = [self._starts + _NUDGE_OF_A_START * row[:, None] for row in np.eye(len(self._starts))]
        points = [self.values, *(end for pair in pairs for end in pair)]
        errors = self._errors([*points, *[self.values] * len(nudged)], [*[self._starts] * len(points), *nudged])
        spans = np.array([(high - low).sum() or 1.0 for high, low in pairs])[:, None, None]
        self._left, self._by_start = errors[0], np.nan_to_num((errors[0] - errors[len(points) :]) / _NUDGE_OF_A_START)
        self._by_value = np.nan_to_num((errors[2 : len(points) : 2] - errors[1 : len(points) : 2]) / spans)

    def _without_starts(self, errors: Floats) -> tuple[Floats, Floats]:
        """Each of the `errors` whitened, less what other starts would mend, and the changes to the starts."""
        white, slopes = np.nan_to_num(self._whitened(errors), nan=1e9), self._whitened(self._by_start)
        moves, edges = np.zeros((len(errors), *self._starts.shape)), np.flatnonzero(np.diff(self._replay.window)) + 1
        for window, (first, stop) in enumerate(pairwise([0, *edges, len(self._used)])):
            basis, own = (part[:, first:stop].reshape(len(part), -1).T for part in (slopes, white))
            norms = np.linalg.norm(basis, axis=0)
            norms = np.where(norms > 1e-9 * norms.max(), norms, np.inf)
            move = np.linalg.lstsq(basis / norms, own, rcond=1e-5)[0] / norms[:, None]
            moves[..., window], white[:, first:stop] = (
                move.T,
                (own - basis @ move).T.reshape(len(white), stop - first, -1),
            )
        return white, moves

    def _descend(self, most: int) -> None:
        for _ in range(most):
            white, moves = self._without_starts(np.array([self._left, *self._by_value]))
            slopes = white[1:].reshape(len(self._free), white[0].size).T
            norms = np.linalg.norm(slopes, axis=0) + 1e-300
            step = np.zeros(len(self.values))
            step[self._free] = np.linalg.lstsq(slopes / norms, white[0].ravel(), rcond=1e-5)[0] / norms
            shift = moves[0] - np.tensordot(step[self._free], moves[1:], 1)
            tried = [(self.values + length * step, self._starts + length * shift) for length in _LENGTHS]
            tried += [(self.values, self._starts + length * moves[0]) for length in _LENGTHS[::2]]
            tried = [(values, starts) for values, starts in tried if self._can_run(values)]
            misfits, before = self._misfit(self._errors(*map(list, zip(*tried, strict=True)))), self._misfit(self._left)
            if misfits.min() >= before:
                return
            values, self._starts = tried[int(misfits.argmin())]
            self.values = np.array(list(self.changes(values).values()), np.float64)
            self._linearise()
            if before - misfits.min() < 0.02 * before / (self._used.sum() * len(self._scales)):
                return

    def _compared(self, place: int, values: Sequence[float], *, refits: bool) -> Iterator[tuple[float, float]]:
        """Each value's misfit, with the starts fitted again, and the other values too if it `refits`."""
        points = [point for value in values if self._can_run(point := self._with(place, value))]
        before = self._is_known, self._used
        if self._unknowns[place].path.startswith("sensor."):
            self._choose_rows(points)
        white = self._without_starts(np.array([*self._errors(points), *self._by_value]))[0].reshape(-1, self._left.size)
        self._is_known, self._used = before
        own, slopes = white[: len(points)].T, white[len(points) :].T
        left = own - slopes @ np.linalg.lstsq(slopes, own)[0] if refits and slopes.size else own
        return zip((left**2).sum(axis=0).tolist(), (point[place] for point in points), strict=True)

    def _look_around(self) -> None:
        replay = self._replay
        most = min(replay.longest_delay, len(self._used) // 4)
        for place, unknown in enumerate(self._unknowns):
            looks = unknown.looks(self.values[place], max(1, most)) + self._neighbours(place)
            # A long sensor delay is judged on fewer rows, so the short ones are first judged among themselves.
            is_read_late = unknown.period and unknown.path.startswith("sensor.")
            for longest in (8, 32, max(32, replay.longest // 2)) if is_read_late else (math.inf,):
                own = [self.values[place], *(look for look in looks if look <= longest * (unknown.period or 1))]
                best = min(self._compared(place, list(dict.fromkeys(own)), refits=False), key=lambda own: own[0])
                self.values = self._with(place, best[1])
            self._linearise()

    def _neighbours(self, place: int) -> list[float]:
        step = self._unknowns[place].step
        return [self.values[place] + step * count for count in (0, -1, 1, -2, 2, -3, 3)] if step else []

    def _learn_noise(self) -> None:
        longest = np.bincount(self._replay.window).max()
        orders, self._taps = [order for order in _ORDERS if order <= longest / 12], []
        rows = self._with_a_past(orders[-1])
        for channel, errors in enumerate(self._left.T):
            past, found = earlier(errors, range(1, orders[-1] + 1))[rows], []
            floor = 1e-10 * float(self._replay.logged.var(axis=0).max())
            for order in orders:
                taps = np.linalg.lstsq(past[:, :order], errors[rows])[0]
                variance = np.mean((errors[rows] - past[:, :order] @ taps) ** 2) + floor
                found.append((rows.sum() * math.log(variance) + 3 * order, variance, np.append(1, -taps)))
            _, variance, taps = min(found, key=lambda own: own[0])
            self._scales[channel] = math.sqrt(variance)
            self._taps.append(taps)
        self._choose_rows()

    def run(self) -> None:
        for _ in range(2):
            self._look_around()
            self._choose_rows()
            self._descend(4)
        for _ in range(3):
            self._learn_noise()
            self._descend(8)
            for place in range(len(self.values)):
                for _ in range(10 if self._unknowns[place].step else 0):
                    before = self.values[place]
                    self.values = self._with(place, min(self._compared(place, self._neighbours(place), refits=True))[1])
                    self._choose_rows()
                    self._linearise()
                    if abs(self.values[place] - before) < 2.5 * (self._unknowns[place].step or 0):
                        break
        self._descend(8)

    def _reduced(self) -> tuple[Floats, Floats]:
        """The whitened residuals, and their slopes along each value, less what starts and noise can mimic."""
        white = self._without_starts(np.array([self._left, *self._by_value]))[0]
        for channel, taps in enumerate(self._taps):
            past = earlier(self._left[:, channel], range(1, len(taps)))[self._used]
            own = white[1:, self._used, channel].T
            white[1:, self._used, channel] = (own - past @ np.linalg.lstsq(past, own)[0]).T
        return white[0], white[1:]

    def findings(self, signals: Signals) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """By path, and for each channel of the state."""
        (left, slopes), replay = self._reduced(), self._replay
        count = self._used.sum() * len(self._scales) - self._starts.size - len(self.values)
        variance = max(float((left**2).sum()) / max(count, 1), 1e-3)
        blocks = np.cumsum(self._used) * BLOCKS // (self._used.sum() + 1)

        def solved(rows: Any) -> tuple[Floats, Floats]:
            own = slopes[:, rows].reshape(len(slopes), left[rows].size)
            norms = np.linalg.norm(own, axis=1) + 1e-150
            inverse = np.linalg.inv((own @ own.T) / np.outer(norms, norms) + 1e-12 * np.eye(len(own))) / np.outer(
                norms, norms
            )
            return inverse, inverse @ own @ left[rows].ravel()

        inverse, others = solved(self._used)[0], np.tile(self.values, (BLOCKS, 1))
        others[:, self._free] += [solved(blocks != block)[1] for block in range(BLOCKS)]
        fitted = {own.path: self._finding(place, variance, inverse, others) for place, own in enumerate(self._unknowns)}
        blurred = self._without_starts(blur(replay, signals, replay.logged - self._left)[None])[0][0]
        biases = inverse @ slopes.reshape(len(slopes), blurred.size) @ blurred.ravel()
        for place, bias in zip(self._free, np.abs(biases).tolist(), strict=True):
            unknown = self._unknowns[place]
            if interval := fitted[unknown.path]["interval"]:
                interval[:] = max(interval[0] - bias, 0.0 if unknown.period else -math.inf), interval[1] + bias
        shift = self._without_starts(self._by_value)[1] if self._free else np.zeros((0, *self._starts.shape))
        starts = self._starts - np.tensordot((others[-1] - self.values)[self._free], shift, 1)
        unseen = self._errors([others[-1]], [starts])[0] if self._can_run(others[-1]) else np.nan * self._left
        channels = []
        for logged, errors, later in zip(replay.logged.T, self._left.T, unseen.T, strict=True):
            noise, interval = noise_of(errors := np.where(self._used, errors, np.nan))
            scale = math.sqrt((count + self._starts.size) / max(count, 1))  # for what the starts have soaked up
            fit = quality(replay.times, logged, errors, np.where(self._used & (blocks == BLOCKS - 1), later, np.nan))
            channels.append({"noise_std": scale * noise, "interval": [scale * end for end in interval], "fit": fit})
        return fitted, channels

    def _finding(self, place: int, variance: float, inverse: Floats, others: Floats) -> dict[str, Any]:
        unknown, value, rivals = self._unknowns[place], self.changes(self.values)[self._unknowns[place].path], []
        if unknown.step:
            misfits = list(self._compared(place, self._neighbours(place), refits=True))
            likely = [own for misfit, own in misfits if misfit - min(misfits)[0] <= LIMIT * variance]
            low, high = min(likely) - unknown.step / 2, max(likely) + unknown.step / 2
            is_vague = len(set(likely)) > 2
        else:
            own = self._free.index(place)
            reach = math.sqrt(LIMIT * variance * inverse[own, own])
            shared = np.abs(inverse[own]) / np.sqrt(inverse[own, own] * inverse.diagonal())
            rivals = [
                self._unknowns[other].path
                for other, r in zip(self._free, shared, strict=True)
                if other != place and r > 0.9
            ]
            is_vague = reach > unknown.size(value) / 2 or int((shared > 1 - 1e-6).sum()) > 1
            low, high = jackknifed((value - reach, value + reach), value, others[:, place].tolist())
        if not is_vague:
            return {"value": value, "interval": [max(low, 0.0) if unknown.period else low, high], "cannot_tell": None}
        why = f"it trades off against {listing(rivals)}. Fit fewer paths, or record a richer motion"
        return {
            "value": None,
            "interval": None,
            "cannot_tell": why if rivals else "it hardly changes what the log shows",
        }


def best_fit(replay: Replay, unknowns: Sequence[Unknown]) -> Fit:
    """A constant offset, such as an encoder's, is allowed for only if it is needed. A sag can be what tells a mass."""
    (plain := Fit(replay, unknowns)).run()
    is_close = plain.sizes() <= 0.05 * replay.logged.std(axis=0).max()  # in a poor fit, the starts can hide an offset
    if (is_close & (np.abs(plain.offsets()) < plain.sizes() / 2)).all():
        return plain
    (centred := Fit(copy(replay), unknowns, centres=True)).run()
    return centred if (centred.sizes() < plain.sizes() / 2).any() else plain
