"""A study's own parameters, fitted to a log by Gauss-Newton steps. Each window's start is fitted with them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm
from situated.identification.world.replay import Replay
from situated.identification.world.unknowns import Unknown
from situated.identification.world.weighting import Reduced, Weighting

_NUDGE, _NUDGE_OF_A_START = 0.004, 1e-4
_MOST_GROWTH = 100
_SETTLED = 1e-3
_SHORTEST_WINDOW, _LONGEST_WINDOW = 16, 1000
_FORGOTTEN, _KEPT = 0.1, 0.95
"""Shares of its start that a world may still show at the end of a window."""
_STEP_LENGTHS = (1, 0.5, 0.15)
_NEIGHBOURS = (0, -1, 1, -2, 2, -3, 3)


class Assumptions(NamedTuple):
    has_offsets: bool = False
    """Each channel of the log may lie a constant away from the replay."""
    was_held: bool = False
    """The first command had been in force for a while when the log began."""
    is_at_rest: bool = False
    """It had been so for long enough that the world stood still."""
    is_slow: bool = False
    """The world needs long windows to settle."""
    is_plain: bool = False
    """The noise is not modelled."""


class Tried(NamedTuple):
    misfit: float
    value: float


class Fit:
    def __init__(
        self, replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions, near: Sequence[float] = ()
    ) -> None:
        """Values that are known to be `near` the best save the search for them."""
        self.replay = copy(replay)
        self.unknowns = unknowns
        self.assumptions = assumptions
        self.values = np.array(near or [unknown.start for unknown in unknowns], np.float64)
        self.free = [place for place, unknown in enumerate(unknowns) if not unknown.step]
        """The places of the unknowns that can take any value."""
        self._arm(self.values)
        self._choose_windows()
        for _ in range(0 if near else 2):
            self._look_around()
            self.weighting = self._with_known_rows()
            self._descend(4)
        self.plain_variances = self.variances()
        """What was left before the noise was modelled."""
        self._refine()

    def changes(self, values: Floats) -> dict[str, float]:
        pairs = zip(self.unknowns, values.tolist(), strict=True)
        return {unknown.path: unknown.given(value) for unknown, value in pairs}

    def _arm(self, values: Floats) -> BoundArm:
        return self.replay.arm(self.changes(values))

    def can_run(self, values: Floats) -> bool:
        with suppress(InputError):
            return bool(np.isfinite(values).all() and self._arm(values))
        return False

    def _replayed(self, points: Sequence[Floats], starts: Sequence[Floats]) -> Floats:
        arms = list(map(self._arm, points))
        if self.assumptions.is_at_rest:
            starts = list(map(self.replay.at_rest, arms, starts))
        return self.replay.states(arms, starts)

    def errors(self, points: Sequence[Floats], starts: Sequence[Floats] | None = None) -> Floats:
        """What the replay leaves of the log, at each point of the unknowns."""
        errors: Floats = self.replay.logged - self._replayed(points, starts or [self.starts] * len(points))
        if self.assumptions.has_offsets:
            errors = errors - errors[:, self.weighting.is_known].mean(axis=1, keepdims=True)
        return errors

    def offsets(self) -> Floats:
        """How far each channel of the log usually lies above the replay."""
        replayed = self._replayed([self.values], [self.starts])[0]
        return np.asarray(np.median((self.replay.logged - replayed)[self.weighting.used], axis=0))

    def variances(self) -> Floats:
        """Of each channel's residuals."""
        return np.asarray(np.mean(self.residuals[self.weighting.used] ** 2, axis=0) + self._least_variance)

    @property
    def _least_variance(self) -> float:
        return 1e-10 * float(self.replay.logged.var(axis=0).max())

    @property
    def settles_slowly(self) -> bool:
        """Whether a window ends while its start is still fading, so that it shows little of the steady gain."""
        sizes = np.abs(self.by_start).max(axis=(0, 2))
        is_late = self.replay.places > 0.8 * self.replay.places.max()
        return bool(_FORGOTTEN * sizes.max() < sizes[is_late].max() < _KEPT * sizes.max())

    def _with(self, place: int, value: float) -> Floats:
        return np.where(np.arange(len(self.values)) == place, self.unknowns[place].given(value), self.values)

    def _choose_windows(self) -> None:
        """The longest in which an error in the start does not grow out of hand."""
        replay = self.replay
        if self.assumptions.is_slow:
            replay.cut(_LONGEST_WINDOW)
        while True:
            self.starts = replay.first_guess()
            self.weighting = Weighting.plain(replay.window, replay.logged)
            self.weighting = self._with_known_rows()
            self._linearise()
            sizes = np.abs(self.by_start).max(axis=(0, 2))
            is_early = replay.places <= replay.places.max() / 4
            if sizes.max() <= _MOST_GROWTH * sizes[is_early].max() or replay.longest < _SHORTEST_WINDOW:
                break
            replay.cut(min(replay.longest, round(replay.places.max())) // 2)
        if not np.isfinite(self.residuals).all() or self.weighting.count < 2 * self.starts.size + 20:
            raise InputError(
                "the replay diverges, or the log has too few rows for it. Check the world, and the log's units."
            )

    def _with_known_rows(self, rivals: Sequence[Floats] = (), *, of_commands: bool = False) -> Weighting:
        """Not those that readings from before the log would decide, now or at one of the `rivals`, nor commands."""
        replay = self.replay
        arms = [self._arm(point) for point in (self.values, *rivals)]
        unread = max(replay.lateness(arm, "sensor") for arm in arms)
        unsent = max(
            replay.lateness(arm) - replay.lateness(arm, "sensor") for arm in (arms if of_commands else arms[:1])
        )
        skipped = np.where(replay.begins_blind & (not self.assumptions.was_held), unsent, 0) + unread
        is_known = replay.places >= np.minimum(skipped, replay.places.max() / 2)[replay.window]
        return replace(self.weighting, is_known=is_known)

    def _linearise(self) -> None:
        """The residuals, and how the replay changes with each value and with each number of a start."""
        pairs = []
        for place in self.free:
            nudge = _NUDGE * self.unknowns[place].size(self.values[place])
            ends = (self._with(place, self.values[place] + sign * nudge) for sign in (1, -1))
            pairs.append([end if self.can_run(end) else self.values for end in ends])
        nudged = [self.starts + _NUDGE_OF_A_START * row[:, None] for row in np.eye(len(self.starts))]
        points = [self.values, *(end for pair in pairs for end in pair)]
        errors = self.errors([*points, *[self.values] * len(nudged)], [*[self.starts] * len(points), *nudged])
        spans = np.array([(high - low).sum() or 1.0 for high, low in pairs])[:, None, None]
        self.residuals = errors[0]
        self.by_start = np.nan_to_num((errors[0] - errors[len(points) :]) / _NUDGE_OF_A_START)
        self.by_value = np.nan_to_num((errors[2 : len(points) : 2] - errors[1 : len(points) : 2]) / spans)

    def without_starts(self, errors: Sequence[Floats], weighting: Weighting | None = None) -> Reduced:
        return (weighting or self.weighting).without_starts(np.array(errors), self.by_start)

    def _descend(self, most_steps: int) -> None:
        for _ in range(most_steps):
            white, moves = self.without_starts([self.residuals, *self.by_value])
            slopes = white[1:].reshape(len(self.free), white[0].size).T
            norms = np.linalg.norm(slopes, axis=0) + 1e-300
            step = np.zeros(len(self.values))
            step[self.free] = np.linalg.lstsq(slopes / norms, white[0].ravel(), rcond=1e-5)[0] / norms
            shift = moves[0] - np.tensordot(step[self.free], moves[1:], 1)
            tried = [(self.values + length * step, self.starts + length * shift) for length in _STEP_LENGTHS]
            tried += [(self.values, self.starts + length * moves[0]) for length in _STEP_LENGTHS[::2]]
            tried = [(values, starts) for values, starts in tried if self.can_run(values)]
            errors = self.errors([values for values, _ in tried], [starts for _, starts in tried])
            misfits = self.weighting.misfit(errors)
            before = self.weighting.misfit(self.residuals)
            if misfits.min() >= before:
                return
            values, self.starts = tried[int(misfits.argmin())]
            self.values = np.array(list(self.changes(values).values()), np.float64)
            self._linearise()
            if before - misfits.min() < 0.02 * before / self.weighting.count:
                return

    def compared(self, place: int, values: Sequence[float], *, refits: bool, is_far: bool = False) -> list[Tried]:
        """Each value's misfit, with the starts fitted again, and the other values too if it `refits`.

        Delays that are far apart are judged only on rows that all of them can predict.
        """
        points = [self._with(place, value) for value in values]
        points = [point for point in points if self.can_run(point)]
        weighting = self.weighting
        if is_far or self.unknowns[place].path.startswith("sensor."):
            weighting = self._with_known_rows(points, of_commands=is_far)
        white = self.without_starts([*self.errors(points), *self.by_value], weighting).errors
        columns = white.reshape(len(white), -1).T
        left, slopes = columns[:, : len(points)], columns[:, len(points) :]
        if refits and slopes.size:
            left = left - slopes @ np.linalg.lstsq(slopes, left)[0]
        return [Tried(misfit, point[place]) for misfit, point in zip((left**2).sum(axis=0), points, strict=True)]

    def _look_around(self) -> None:
        replay = self.replay
        most = min(replay.longest_delay, len(replay.window) // 4)
        for place, unknown in enumerate(self.unknowns):
            looks = unknown.looks(self.values[place], max(1, most)) + self.neighbours(place)
            # A long sensor delay is judged on fewer rows, so the short ones are first judged among themselves.
            is_read_late = unknown.period and unknown.path.startswith("sensor.")
            for longest in (8, 32, max(32, replay.longest // 2)) if is_read_late else (math.inf,):
                values = [self.values[place], *(look for look in looks if look <= longest * (unknown.period or 1))]
                tried = self.compared(place, list(dict.fromkeys(values)), refits=False)
                self.values = self._with(place, min(tried, key=lambda one: one.misfit).value)
            self._linearise()

    def neighbours(self, place: int) -> list[float]:
        step = self.unknowns[place].step
        return [self.values[place] + step * count for count in _NEIGHBOURS] if step else []

    def _step_whole_values(self) -> None:
        for place, unknown in enumerate(self.unknowns):
            for _ in range(10 if unknown.step else 0):
                before = self.values[place]
                self.values = self._with(place, min(self.compared(place, self.neighbours(place), refits=True)).value)
                self.weighting = self._with_known_rows()
                self._linearise()
                if abs(self.values[place] - before) < 2.5 * (unknown.step or 0):
                    break

    def _refine(self) -> None:
        is_plain = self.assumptions.is_plain
        for _ in range(1 if is_plain and len(self.weighting.scales) == 1 else 3):
            before = self.values
            self.weighting = self.weighting.learnt(self.residuals, self._least_variance, is_plain=is_plain)
            self.weighting = self._with_known_rows()
            self._descend(8)
            self._step_whole_values()
            if np.allclose(self.values, before, rtol=_SETTLED, atol=0):
                return
        self._descend(8)
