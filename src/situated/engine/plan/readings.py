"""Finding out what the channels of a user's reading hold, from a few steps under arbitrary commands.

Those steps are called the trial. A last action is a channel of the reading that repeats an earlier command.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.text import format_value
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.base import Drive, Simulator

MOST_CHANNELS_LISTED = 32
"""How many channels a message lists."""

_STEPS = 24
"""How many steps the trial takes, over all its episodes."""
_MOST_EPISODES = 8
_FEWEST_STEPS = 6
"""How many steps it takes to show that a reading follows a continuous command."""
_REACH = 0.3
"""How far a continuous command strays from its rest, so that the episode lasts and no action is clipped."""
_MOST_LAG = 8
"""A reading may hold the commands of up to this many earlier steps."""
_MOST_SYMBOLS = 32
"""A discrete command with more values than this is not looked for as a one-hot code."""
_RELATIVE_ROUNDING = 1e-6
"""The rounding error of a float32."""
_ABSOLUTE_ROUNDING = 1e-3 * _RELATIVE_ROUNDING
_CORRELATION_ROUNDING = 1e-9
"""How far short of 1 rounding can leave a perfect correlation."""
_NOISY_COPY_CORRELATION = 0.7
"""The least correlation of a state with a reading that shows it through the world's own noise."""
_NOISY_COPY_OFFSET = 0.05
"""How far a noisy reading may be from its state on average, as a fraction of the state's target."""


class _Sample(NamedTuple):
    """One step of the trial: the command that it took, and what that led to. Images are left out."""

    step: int
    """How many steps of its episode have been taken, with this one."""
    command: Floats
    state: Floats
    reading: Floats


class _Trial(NamedTuple):
    """The trial's samples as arrays, with a row for each."""

    steps: Ints
    commands: Floats
    states: Floats
    readings: Floats


class _Echoes(NamedTuple):
    """The channels of the reading that follow an earlier command exactly."""

    copies: list[int]
    """The channels that equal an earlier command."""
    multiples: list[int]
    """The channels that are a multiple of an earlier command, perhaps with an offset."""


class ReadingProbe:
    """Answers questions about a world's reading from a short trial, which is made only if needed, and then once.

    Args:
        world: The world.
        seeds: The seeds to start its episodes from.
        sensors_are_declared: Whether the study says which channels sensors give, so that none is looked for.
    """

    def __init__(self, world: Simulator, seeds: Sequence[int], *, sensors_are_declared: bool) -> None:
        self._world = world
        self._seeds = seeds
        self._sensors_are_declared = sensors_are_declared
        self._channels = np.flatnonzero(~world.spec.reading.is_image)
        """The reading's channel for each column of the trial's readings."""

    def find_echoing_channels(self) -> list[int]:
        """Find the channels of the reading that follow an earlier command exactly."""
        return [*self._echoes.copies, *self._echoes.multiples]

    def last_actions(self, channels: Sequence[int]) -> list[int]:
        """Find which of the reading's `channels` hold a last action.

        Raises:
            InputError: If one of them is a multiple of an earlier command, and so may be a sensor's or a last action.
        """
        if doubtful := [channel for channel in self._echoes.multiples if channel in channels]:
            listed = format_value(doubtful[:MOST_CHANNELS_LISTED])
            raise InputError(
                f"the reading's channels {listed} follow an earlier command exactly, so they may be the "
                "policy's own last action, which no sensor fault reaches. If they are, list them in "
                "world.not_sensors, with any clock. If sensors give the whole reading, set world.not_sensors = []."
            )
        return [channel for channel in self._echoes.copies if channel in channels]

    def channels_showing(self, state_channel: int, target: float) -> list[int] | None:
        """Find the channels of the reading that give a channel of the state, with no `target` taken away.

        Returns:
            Those channels. There are none if the reading gives the error instead, and None means that the trial cannot
            tell.
        """
        spec = self._world.spec
        if spec.state is spec.reading:
            return [state_channel]
        if not len(self._trial.steps):
            return None
        states = self._trial.states[:, [state_channel]]
        readings = self._trial.readings

        follows_state = _correlations(readings, states)[:, 0] > _NOISY_COPY_CORRELATION
        copies = [column for column in np.flatnonzero(follows_state) if _are_equal(readings[:, [column]], states)]
        if copies:
            return [int(self._channels[column]) for column in copies]

        tolerance = _NOISY_COPY_OFFSET * abs(target)
        for sign in (1, -1):  # An error may be taken either way round.
            offsets_from_error = (sign * readings - states + target).mean(axis=0)
            if np.any(np.abs(offsets_from_error) < tolerance):
                return []

        is_near_state = np.abs((readings - states).mean(axis=0)) < tolerance
        is_only_channel = readings.shape[1] == 1
        candidates = self._channels[is_near_state & (follows_state | is_only_channel)]
        if len(candidates) != 1:
            return None
        return [int(candidates[0])]

    @cached_property
    def _trial(self) -> _Trial:
        generator = np.random.default_rng(0)
        samples: list[_Sample] = []
        for episode in range(_MOST_EPISODES):
            if len(samples) >= _STEPS:
                break
            seed = self._seeds[episode % len(self._seeds)]
            with ignoring_user_faults(), np.errstate(all="ignore"):
                self._sample_episode(seed, generator, samples)
        return _Trial(
            steps=np.array([sample.step for sample in samples]),
            commands=np.array([sample.command for sample in samples]),
            states=np.array([sample.state for sample in samples]),
            readings=np.array([sample.reading for sample in samples]),
        )

    def _sample_episode(self, seed: int, generator: np.random.Generator, samples: list[_Sample]) -> None:
        """Add the steps of one episode to `samples`, until it ends or there are enough."""
        simulator = self._world
        spec = simulator.spec
        lanes = Lanes(np.array([seed]), np.zeros(1, np.int64))
        world = simulator.start(lanes)
        while lanes.live[0] and lanes.step < spec.horizon and len(samples) < _STEPS:
            command = _draw_command(spec.command, generator)
            transition = simulator.step(world, Drive(command), lanes.live.copy(), lanes)
            lanes.step += 1
            no_goal = np.empty((0, 1))
            reading = simulator.read(world, world.get("goal", no_goal), lanes)
            if lanes.live[0] and transition.state_lost is None:
                state = world["state"][~spec.state.is_image, 0]
                samples.append(_Sample(lanes.step, command[:, 0], state, reading[self._channels, 0]))
            for has_ended in (transition.terminated, transition.truncated):
                if has_ended is not None and has_ended[0]:
                    lanes.live[0] = False

    def _command_columns(self) -> Floats:
        """Give the trial's commands, and for a discrete one also a column for each symbol, as a one-hot code has."""
        signal = self._world.spec.command
        commands = self._trial.commands
        columns = [commands]
        for channel in np.flatnonzero(signal.discrete & (signal.high - signal.low < _MOST_SYMBOLS)):
            symbols = np.arange(signal.low[channel], signal.high[channel] + 1)
            columns.append(commands[:, [channel]] == symbols)
        return np.hstack(columns)

    @cached_property
    def _echoes(self) -> _Echoes:
        spec = self._world.spec
        is_reading_known = spec.has_target or not spec.runs_user_code or (spec.is_standard and spec.has_plain_readings)
        if self._sensors_are_declared or is_reading_known:
            return _Echoes([], [])
        copies, multiples = self._match_earlier_commands()
        if len({*copies, *multiples, *spec.not_sensors}) == spec.reading.width:
            return _Echoes([], [])  # This is a world without dynamics, whose sensor reads what was applied.
        if spec.is_standard:
            return _Echoes(copies, [])
        return _Echoes(copies, multiples)

    def _match_earlier_commands(self) -> _Echoes:
        """Compare each channel of the trial's readings with the commands of each of the last few steps."""
        trial = self._trial
        fewest_steps = _FEWEST_STEPS
        if self._world.spec.command.discrete.any():
            fewest_steps = _STEPS - _MOST_LAG  # A few draws of a discrete command can match a reading by chance.

        copies = set()
        multiples = set()
        for lag in range(_MOST_LAG):
            rows = np.flatnonzero(trial.steps > lag)
            if len(rows) < fewest_steps:
                break
            commands = self._command_columns()[rows - lag]
            readings = trial.readings[rows]
            is_echo: Mask = np.abs(_correlations(readings, commands)) > 1 - _CORRELATION_ROUNDING
            for column in np.flatnonzero(is_echo.any(axis=1)):
                channel = int(self._channels[column])
                echoed_commands = commands.T[is_echo[column]]
                if any(_are_equal(readings[:, column], command) for command in echoed_commands):
                    copies.add(channel)
                else:
                    multiples.add(channel)
        return _Echoes(sorted(copies), sorted(multiples))


def _draw_command(signal: Signal, generator: np.random.Generator) -> Floats:
    """Draw a command of shape (channels, 1): any symbol of a discrete channel, and a value near rest for another."""
    rest = np.clip(signal.neutral, signal.low, signal.high)
    low = np.where(signal.discrete, signal.low - 0.5, np.maximum(signal.low, rest - _REACH))
    high = np.where(signal.discrete, signal.high + 0.5, np.minimum(signal.high, rest + _REACH))
    command = generator.uniform(low, high)[:, None]
    return signal.round_to_dtype(signal.round_integers(command))


def _correlations(first: Floats, second: Floats) -> Floats:
    """Correlate each column of the first with each of the second. It is 0 for a column that does not vary."""
    with np.errstate(all="ignore"):
        correlations: Floats = _standardise(first).T @ _standardise(second) / len(first)
    return np.nan_to_num(correlations, posinf=0, neginf=0)


def _standardise(rows: Floats) -> Floats:
    standardised: Floats = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    return standardised


def _are_equal(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=_RELATIVE_ROUNDING, atol=_ABSOLUTE_ROUNDING)
