"""Trial steps of a vector environment, which show how it takes seeds and when it resets its rows (sub-environments)."""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.flattening import write_value
from situated.core.signals import Signal
from situated.worlds.gymnasium.spaces import make_idle_command
from situated.worlds.gymnasium.vector_apis import Stepped, Vector

_TRIAL_STEPS = 5
_FIRST_SEED = 3
_SEED_SPACING = 7


class Seeding(Enum):
    """What seeds determine in a vector environment."""

    EACH_ROW = auto()
    """A row's episode follows its own seed, whichever row gets it."""
    WHOLE_VECTOR = auto()
    """One seed determines all the rows together."""
    NOTHING = auto()
    """The vector's episodes do not repeat."""


def make_idle_commands(command: Signal, size: int) -> Floats:
    """Make the command that is nearest to zero for every row of a vector, as (channels, rows)."""
    return make_idle_command(command).repeat(size, axis=1)


def copy_readings(signal: Signal, readings: Any, size: int) -> Floats:
    """Copy a vector's readings into an array of shape (rows, channels)."""
    rows = np.empty((size, signal.width))
    write_value(signal, readings, rows)
    return rows


class VectorTrial:
    """Trials of one vector under idle commands, given the signals of one row's reading and command."""

    def __init__(self, vector: Vector, reading: Signal, command: Signal) -> None:
        self._vector = vector
        self._reading = reading
        self._command = command
        self._idle_commands = make_idle_commands(command, vector.size)

    def _step(self) -> Stepped:
        return self._vector.step(self._command.as_batch(self._idle_commands))

    def earns_after_ending(self, horizon: int) -> bool:
        """Whether a row earns a reward in the step after it ends. It does not if that step is spent on its reset."""
        self._vector.reset(None)
        ended = np.zeros(self._vector.size, np.bool_)
        for _ in range(horizon + 1):
            stepped = self._step()
            if ended.any():
                return bool(stepped.rewards[ended].any())
            ended = stepped.terminated | stepped.truncated
        return False

    def find_seeding(self) -> Seeding:
        """Find the finest seeding that repeats episodes. A way of seeding that raises an error is passed over."""
        seeds = [_FIRST_SEED + _SEED_SPACING * row for row in range(self._vector.size)]
        rotated_seeds = [*seeds[1:], seeds[0]]
        with suppress(Exception):
            traces = self._trace(seeds)
            if np.array_equal(np.roll(traces, -1, axis=0), self._trace(rotated_seeds), equal_nan=True):
                return Seeding.EACH_ROW
        with suppress(Exception):
            if np.array_equal(self._trace(_FIRST_SEED), self._trace(_FIRST_SEED), equal_nan=True):
                return Seeding.WHOLE_VECTOR
        return Seeding.NOTHING

    def _trace(self, seeds: Sequence[int] | int) -> Floats:
        """Give each row's readings over a few steps, side by side. They are zero once its first episode has ended."""
        size = self._vector.size
        trace = [copy_readings(self._reading, self._vector.reset(seeds), size)]
        ended = np.zeros(size, np.bool_)
        for _ in range(_TRIAL_STEPS):
            stepped = self._step()
            ended |= stepped.terminated | stepped.truncated
            readings = copy_readings(self._reading, stepped.readings, size)
            readings[ended] = 0.0
            trace.append(readings)
        return np.hstack(trace)
