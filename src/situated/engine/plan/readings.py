"""What the channels of a user's reading hold, as a few steps under arbitrary commands show."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.text import spell
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.base import Drive, Simulator

_STEPS = 24
_MOST_EPISODES = 8
_FEWEST_STEPS = 6
_REACH = 0.3
"""How far a continuous command strays from its rest, so that the episode lasts and no action is clipped."""
_MOST_LAG = 8
"""A reading may hold the commands of so many earlier steps."""
_MOST_SYMBOLS = 32
_ROUNDING = 1e-6
"""That of a float32."""
_EXACT = 1e-9
"""How far short of 1 that rounding can leave a correlation."""
_NOISY_COPY = 0.7
"""The least correlation of a state with a reading that shows it through the world's own noise."""
_NEAR = 0.05
"""And how far apart the two may be on average, as a share of the state's target."""


class _Trial(NamedTuple):
    """A row for each step, with the command that it took and what that led to. Images are left out."""

    step: Floats
    commands: Floats
    states: Floats
    readings: Floats


class _Echoes(NamedTuple):
    copies: list[int]
    """The channels of the reading that equal an earlier command."""
    multiples: list[int]
    """Those that are a multiple of one, perhaps with an offset."""


def _arbitrary(command: Signal, draw: np.random.Generator) -> Floats:
    rest = np.clip(command.neutral, command.low, command.high)
    low = np.where(command.discrete, command.low - 0.5, np.maximum(command.low, rest - _REACH))
    high = np.where(command.discrete, command.high + 0.5, np.minimum(command.high, rest + _REACH))
    return command.in_own_dtype(command.rounded(draw.uniform(low, high)[:, None]))


def _correlations(first: Floats, second: Floats) -> Floats:
    """Of each column of the first with each of the second. It is 0 for one that does not vary."""
    with np.errstate(all="ignore"):
        first, second = ((rows - rows.mean(axis=0)) / rows.std(axis=0) for rows in (first, second))
        correlations: Floats = first.T @ second / len(first)
    return np.nan_to_num(correlations, posinf=0, neginf=0)


def _are_equal(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=_ROUNDING, atol=1e-3 * _ROUNDING)


class ReadingProbe:
    """The trial is made only if something is asked, and then once."""

    def __init__(self, world: Simulator, seeds: Sequence[int], *, sensors_are_declared: bool) -> None:
        self._world = world
        self._seeds = seeds
        self._sensors_are_declared = sensors_are_declared
        self._channels = np.flatnonzero(~world.spec.reading.images)

    @cached_property
    def _trial(self) -> _Trial:
        world, spec = self._world, self._world.spec
        draw, kept_states = np.random.default_rng(0), ~spec.state.images
        rows: list[tuple[int, Floats, Floats, Floats]] = []
        for episode in range(_MOST_EPISODES):
            if len(rows) >= _STEPS:
                break
            lanes = Lanes(np.array([self._seeds[episode % len(self._seeds)]]), np.zeros(1, np.int64))
            with ignoring_user_faults(), np.errstate(all="ignore"):
                arrays = world.start(lanes)
                while lanes.live[0] and lanes.step < spec.horizon and len(rows) < _STEPS:
                    command = _arbitrary(spec.command, draw)
                    moved = world.step(arrays, Drive(command), lanes.live.copy(), lanes)
                    lanes.step += 1
                    reading = world.read(arrays, arrays.get("goal", command[:0]), lanes)
                    if lanes.live[0] and moved.state_lost is None:
                        rows.append(
                            (lanes.step, command[:, 0], arrays["state"][kept_states, 0], reading[self._channels, 0])
                        )
                    lanes.live &= not any(flag is not None and flag[0] for flag in (moved.terminated, moved.truncated))
        return _Trial(*(np.array([row[column] for row in rows]) for column in range(len(_Trial._fields))))

    def _command_columns(self) -> Floats:
        """The commands, and for a discrete one also a column for each symbol, as a one-hot code has."""
        signal, commands = self._world.spec.command, self._trial.commands
        columns = [commands]
        for channel in np.flatnonzero(signal.discrete & (signal.high - signal.low < _MOST_SYMBOLS)):
            symbols = np.arange(signal.low[channel], signal.high[channel] + 1)
            columns.append(commands[:, [channel]] == symbols)
        return np.hstack(columns)

    @cached_property
    def _echoes(self) -> _Echoes:
        spec = self._world.spec
        is_known = spec.has_target or not spec.runs_user_code or (spec.is_standard and spec.has_plain_readings)
        if self._sensors_are_declared or is_known:
            return _Echoes([], [])
        trial, copies, multiples = self._trial, set[int](), set[int]()
        # A few draws of a discrete command can match a reading by chance.
        fewest = _STEPS - _MOST_LAG if spec.command.discrete.any() else _FEWEST_STEPS
        for lag in range(_MOST_LAG):
            rows = np.flatnonzero(trial.step > lag)
            if len(rows) < fewest:
                break
            commands, readings = self._command_columns()[rows - lag], trial.readings[rows]
            is_echo: Mask = np.abs(_correlations(readings, commands)) > 1 - _EXACT
            for place in np.flatnonzero(is_echo.any(axis=1)):
                is_copy = any(_are_equal(readings[:, place], column) for column in commands.T[is_echo[place]])
                (copies if is_copy else multiples).add(int(self._channels[place]))
        if len(copies | multiples | set(spec.not_sensors)) == spec.reading.width:
            return _Echoes([], [])  # a world without dynamics, whose sensor reads what was applied
        return _Echoes(sorted(copies), [] if spec.is_standard else sorted(multiples))

    def echoing(self) -> list[int]:
        """The channels of the reading that follow an earlier command exactly."""
        return [*self._echoes.copies, *self._echoes.multiples]

    def last_actions(self, channels: Sequence[int]) -> list[int]:
        """Those of the reading's `channels` that hold a last action. One that may or may not is refused."""
        copies, multiples = self._echoes
        if doubtful := [channel for channel in multiples if channel in channels]:
            raise InputError(
                f"the reading's channels {spell(doubtful[:32])} follow an earlier command exactly, so they may be the "
                "policy's own last action, which no sensor fault reaches. If they are, list them in "
                "world.not_sensors, with any clock. If sensors give the whole reading, set world.not_sensors = []."
            )
        return [channel for channel in copies if channel in channels]

    def channels_showing(self, state: int, target: float) -> list[int] | None:
        """The channels of the reading that give that channel of the state, with no `target` taken away.

        There are none if the reading gives the error instead, and None means that the trial cannot tell.
        """
        spec = self._world.spec
        if spec.state is spec.reading:
            return [state]
        trial = self._trial
        if not len(trial.step):
            return None
        values, readings = trial.states[:, [state]], trial.readings
        follows = _correlations(readings, values)[:, 0] > _NOISY_COPY
        if copies := [place for place in np.flatnonzero(follows) if _are_equal(readings[:, [place]], values)]:
            return [int(self._channels[place]) for place in copies]
        near = _NEAR * abs(target)
        if any(np.any(np.abs((sign * readings - values + target).mean(axis=0)) < near) for sign in (1, -1)):
            return []
        is_alone = readings.shape[1] == 1
        is_candidate = (np.abs((readings - values).mean(axis=0)) < near) & (follows | is_alone)
        return [int(self._channels[is_candidate][0])] if is_candidate.sum() == 1 else None
