"""What a fit to a world settles, with intervals that also hold the rivals that fit about as well."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.errors import listing
from situated.identification.excitation import are_of_one_size
from situated.identification.uncertainty import (
    BLOCKS,
    LIMIT,
    SHORTEST_UNSEEN_LAG,
    WEIGHT_OF_THE_MISSED,
    WIDEST_UNSEEN_PLAY,
    Estimate,
    Interval,
    Quality,
    beyond_chance,
    correlation_length,
    earlier,
    noise_of,
    quality,
)
from situated.identification.world.fitting import Fit
from situated.identification.world.grid import blur
from situated.identification.world.symptoms import offsets_of, rate_of, symptoms_of

LIKE_NOISE = 3
"""The most rows that may be worth one, in what is taken for plain noise."""
_STUDENTS_T = 2.776
"""For so many blocks."""
_SHARED = 0.9
"""The correlation of two estimates at which they are said to trade off."""
_WITHOUT_EFFECT = "it hardly changes what the log shows"
_TRADES_OFF = "it trades off against {}. Fit fewer paths, or record a richer motion"
_LIKE_A_RIVAL = "{} would explain the log as well. Record steps of several sizes, and begin with a rest"


class Finding(NamedTuple):
    estimate: Estimate | None
    cannot_tell: str | None = None


class Residual(NamedTuple):
    """What the fit leaves of one channel."""

    noise_std: Estimate | None
    quality: Quality
    is_systematic: bool


class _Solution(NamedTuple):
    moves: Floats
    inverse: Floats
    """The covariance, for errors of variance 1."""


def _solve(slopes: Floats, errors: Floats) -> _Solution:
    norms = np.linalg.norm(slopes, axis=1) + 1e-150
    scales = np.outer(norms, norms)
    inverse = np.linalg.inv((slopes @ slopes.T) / scales + 1e-12 * np.eye(len(slopes))) / scales
    return _Solution(inverse @ slopes @ errors, inverse)


class Estimates:
    """The fit is taken to be linear near its best."""

    def __init__(self, fit: Fit, unexplained: float = math.inf) -> None:
        """If a rival accounts for what the fit has missed, `unexplained` is what that rival misses itself."""
        self._fit = fit
        self._used = fit.weighting.used
        self._replayed = fit.replay.logged - fit.residuals
        self._symptoms = symptoms_of(fit.replay, self._replayed)
        self._errors = fit.without_starts([fit.residuals]).errors[0][self._used].ravel()
        self._slopes = self._reduced(list(fit.by_value))
        self._freedom = max(1, fit.weighting.count - fit.starts.size - len(fit.values))
        self._variance = max(float(self._errors @ self._errors) / self._freedom, 1e-3)
        if fit.assumptions.is_plain:
            self._variance *= max(map(correlation_length, fit.residuals[self._used].T))
        every = self._reduced([*self._symptoms[:3], *self._symptoms.others])
        self.missed = min(unexplained, beyond_chance(self._errors, self._slopes, every, self._variance))
        """The likelihood ratio, beyond chance, of what the replay's own motion could still explain."""
        self._limit = self._variance * (LIMIT + WEIGHT_OF_THE_MISSED * self.missed)
        self._best = _solve(self._slopes, self._errors)
        self._blocks = np.cumsum(self._used) * BLOCKS // (self._used.sum() + 1)

    def _reduced(self, columns: Sequence[Floats]) -> Floats:
        """Whitened, less what starts and noise can mimic, and with the channels of the rows that are used in a row."""
        fit = self._fit
        if not columns:
            return np.zeros((0, fit.weighting.count))
        if fit.assumptions.has_offsets:
            columns = [column - column[fit.weighting.is_known].mean(axis=0) for column in columns]
        white = fit.without_starts(columns).errors[:, self._used]
        for channel, taps in enumerate(fit.weighting.taps):
            past = earlier(fit.residuals[:, channel], range(1, len(taps)))[self._used]
            white[..., channel] -= (past @ np.linalg.lstsq(past, white[..., channel].T)[0]).T
        return white.reshape(len(columns), -1)

    def _cells(self, rows: Mask) -> Mask:
        return np.repeat(rows[self._used], self._replayed.shape[1])

    def _disagreement(self, column: int) -> float:
        """The reach of an interval that goes only by how far each stretch of the log pulls the value its own way."""
        pulls = (self._best.inverse[column] @ self._slopes) * self._errors
        by_block = [pulls[self._cells(self._blocks == block)].sum() for block in range(BLOCKS)]
        return _STUDENTS_T * math.sqrt(BLOCKS) * float(np.std(by_block, ddof=1))

    def _beside(self, rival: Sequence[Floats]) -> list[Interval]:
        """How far each free value may move, and then each of the rival's own numbers, if the rival is fitted too."""
        moves, inverse = _solve(np.vstack([self._slopes, self._reduced(rival)]), self._errors)
        reaches = np.sqrt(self._limit * np.abs(inverse.diagonal()))
        return list(zip((moves - reaches).tolist(), (moves + reaches).tolist(), strict=True))

    def _rivals(self) -> dict[str, list[Interval]]:
        symptoms = self._symptoms
        rivals = {
            "a further lag": [symptoms.further_lag],
            "backlash": [symptoms.backlash],
            "a speed limit": [symptoms.speed_limit],
        }
        if not self._fit.assumptions.has_offsets:
            rivals["an offset"] = offsets_of(self._replayed)
        return {name: self._beside(rival) for name, rival in rivals.items()}

    def _hidden_lag(self, rivals: dict[str, list[Interval]]) -> float:
        """The most lag that the fit may have taken for delay, in the world's steps.

        A log bounds only the sum of the squares of further lags, so two may add up to more than one could be.
        """
        lag = math.sqrt(2 * max(0.0, rivals["a further lag"][-1][1]))
        replay = self._fit.replay
        return math.sqrt(2) * lag if lag * replay.dt >= SHORTEST_UNSEEN_LAG * replay.signals.period else 0.0

    def _hidden_backlash(self) -> float:
        """Under steps of one size, the time that it takes to cross a gap is exactly like a delay. It is in steps."""
        replay = self._fit.replay
        changes = np.vstack([np.diff(segment.commands, axis=0) for segment in replay.signals.segments])
        if not all(map(are_of_one_size, changes.T)):
            return 0.0
        top_speeds = np.abs(rate_of(replay, self._replayed)).max(axis=0)
        return WIDEST_UNSEEN_PLAY * float(np.min(np.ptp(self._replayed, axis=0) / (top_speeds + 1e-300)))

    def _of_whole_steps(self, place: int, step: float) -> Finding:
        fit = self._fit
        tried = fit.compared(place, fit.neighbours(place), refits=True)
        likely = {value for misfit, value in tried if misfit - min(tried).misfit <= self._limit}
        if len(likely) > 2:
            return Finding(None, _WITHOUT_EFFECT)
        value = fit.changes(fit.values)[fit.unknowns[place].path]
        return Finding(Estimate(value, (min(likely) - step / 2, max(likely) + step / 2)))

    def _of_any_value(self, place: int, rivals: dict[str, list[Interval]], bias: float) -> Finding:
        fit, inverse = self._fit, self._best.inverse
        unknown, column = fit.unknowns[place], fit.free.index(place)
        value = fit.changes(fit.values)[unknown.path]
        reach = math.sqrt(self._limit * abs(inverse[column, column]))
        shared = np.abs(inverse[column]) / np.sqrt(np.abs(inverse[column, column] * inverse.diagonal()))
        if reach > unknown.size(value) / 2 or (shared > 1 - 1e-6).sum() > 1:
            others = [other for other, size in zip(fit.free, shared, strict=True) if size > _SHARED and other != place]
            paths = listing(fit.unknowns[other].path for other in others)
            return Finding(None, _TRADES_OFF.format(paths) if others else _WITHOUT_EFFECT)
        high = max(reach, self._disagreement(column))
        low = -high
        for name, moves in rivals.items():
            if np.ptp(moves[column]) > (2 if unknown.period else 1) * unknown.size(value):
                return Finding(None, _LIKE_A_RIVAL.format(name))
            low, high = min(low, moves[column][0]), max(high, moves[column][1])
        lowest = 0.0 if unknown.period else -math.inf
        return Finding(Estimate(value, (max(lowest, value + low - bias), value + high + bias)))

    def findings(self) -> dict[str, Finding]:
        fit = self._fit
        rivals = self._rivals()
        biases = np.abs(self._best.inverse @ self._slopes @ self._reduced([blur(fit.replay, self._replayed)])[0])
        findings = {}
        for place, unknown in enumerate(fit.unknowns):
            if unknown.step:
                finding = self._of_whole_steps(place, unknown.step)
            else:
                finding = self._of_any_value(place, rivals, float(biases[fit.free.index(place)]))
            if finding.estimate and unknown.is_delay and unknown.period:
                hidden_steps = max(self._hidden_lag(rivals), self._hidden_backlash())
                finding = Finding(finding.estimate.widened(-unknown.period * hidden_steps))
            findings[unknown.path] = finding
        return findings

    def _unseen(self) -> Floats:
        """The residuals of a fit without the last block."""
        fit = self._fit
        cells = self._cells(self._blocks < BLOCKS - 1)
        moves = _solve(self._slopes[:, cells], self._errors[cells]).moves
        values = fit.values.copy()
        values[fit.free] += moves
        if not fit.can_run(values):
            return np.full(fit.residuals.shape, np.nan)
        shift = np.tensordot(moves, fit.without_starts(list(fit.by_value)).moves, 1) if fit.free else 0.0
        return np.asarray(fit.errors([values], [fit.starts - shift])[0])

    def residuals(self) -> list[Residual]:
        fit = self._fit
        soaked_up = math.sqrt(1 + fit.starts.size / self._freedom)  # by the starts
        left = np.where(self._used[:, None], fit.residuals, np.nan)
        unseen = np.where((self._used & (self._blocks == BLOCKS - 1))[:, None], self._unseen(), np.nan)
        return [
            Residual(
                noise_std=noise_of(errors).scaled(soaked_up),
                quality=quality(fit.replay.times, logged, errors, later),
                is_systematic=correlation_length(errors) > LIKE_NOISE,
            )
            for logged, errors, later in zip(fit.replay.logged.T, left.T, unseen.T, strict=True)
        ]
