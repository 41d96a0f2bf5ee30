"""A log, cut into windows on the grid of a world's steps."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.core.errors import InputError
from situated.logs.segments import Segment, Signals

_ROUNDING = 1e-6
"""In steps. A time that is this near to a step is taken to be on it."""


class Script(NamedTuple):
    """The commands that drive one window."""

    commands: Floats
    """The commands of the window's whole segment. Shape (steps, commands)."""
    first_step: int
    """The step of the segment at which the window begins."""

    def commands_at(self, steps: Ints) -> Floats:
        """Give the commands at steps counted from the window's start. Beyond the segment, its first or last holds."""
        return self.commands.take(self.first_step + steps, axis=0, mode="clip")


@dataclass(frozen=True)
class Windows:
    """The rows of a log that are replayed, in order, and the window that each belongs to."""

    most_steps: int
    """The length that no window exceeds."""
    scripts: list[Script]
    """One for each window."""
    window_of_row: Ints
    positions: Floats
    """Each row's time since its window began, in steps. It need not be whole."""
    times: Floats
    """Each row's time in its segment, in seconds."""
    logged: Floats
    """The logged states. Shape (rows, channels)."""
    is_cut_short: bool
    """Whether the log goes on beyond the last window."""

    @property
    def count(self) -> int:
        return len(self.scripts)

    @cached_property
    def begins_segment(self) -> Mask:
        """For each window, whether it is its segment's first, so that the commands before it are unknown."""
        return np.array([script.first_step == 0 for script in self.scripts])

    @cached_property
    def rows_by_window(self) -> list[Ints]:
        edges = np.flatnonzero(np.diff(self.window_of_row)) + 1
        return np.split(np.arange(len(self.window_of_row)), edges)

    def commands_at_rows(self) -> Floats:
        """Give the commands of the step in which each row lies, of shape (rows, commands)."""
        steps = np.floor(self.positions + _ROUNDING).astype(np.int64)
        by_window = zip(self.scripts, self.rows_by_window, strict=True)
        return np.vstack([script.commands_at(steps[rows]) for script, rows in by_window])


def _resample_commands(segment: Segment, steps: int, dt: float, is_discrete: Mask | bool) -> Floats:
    """Give each step's mean command, so that one which came inside a step is neither early nor late.

    A discrete command has no mean, and takes its value at the step's start. The shape is (steps, commands).
    """
    times = segment.command_times
    commands = segment.commands
    step_edges = dt * np.arange(steps + 1)
    latest = np.searchsorted(times, step_edges + _ROUNDING * dt, side="right") - 1
    areas = commands[:-1] * np.diff(times)[:, None]
    integral_at_commands = np.vstack([0 * commands[:1], np.cumsum(areas, axis=0)])
    integral_at_edges = integral_at_commands[latest] + commands[latest] * (step_edges - times[latest])[:, None]
    means = np.diff(integral_at_edges, axis=0) / dt
    return np.asarray(np.where(is_discrete, commands[latest[:-1]], means))


def cut_into_windows(
    signals: Signals, dt: float, is_discrete: Mask | bool, *, most_steps: int, most_steps_in_all: int
) -> Windows:
    """Cut each segment of a log into windows of about equal length. One of under two steps is left out.

    Args:
        signals: The log.
        dt: The world's step, in seconds.
        is_discrete: Which of the commands are discrete.
        most_steps: The longest that a window may be.
        most_steps_in_all: The log is cut short after this many steps.

    Raises:
        InputError: If no segment is two steps long.
    """
    scripts: list[Script] = []
    window_of_row = []
    positions = []
    times = []
    logged = []
    steps_left = most_steps_in_all
    is_cut_short = False
    for segment in signals.segments:
        row_steps = segment.times / dt
        if steps_left < row_steps[-1]:
            is_cut_short = True
        steps = min(steps_left, math.ceil(row_steps[-1] - _ROUNDING))
        if steps < 2:
            continue
        steps_left -= steps
        commands = _resample_commands(segment, steps, dt, is_discrete)
        window_count = math.ceil(steps / most_steps)
        window_length = math.ceil(steps / window_count)
        for first_step in range(0, steps, window_length):
            end_step = min(first_step + window_length, steps)
            is_inside = (row_steps >= first_step - _ROUNDING) & (row_steps < end_step - _ROUNDING)
            if not is_inside.any():
                continue
            window_of_row.append(np.full(is_inside.sum(), len(scripts)))
            positions.append(row_steps[is_inside] - first_step)
            times.append(segment.times[is_inside])
            logged.append(segment.states[is_inside])
            scripts.append(Script(commands, first_step))
    if not scripts:
        raise InputError(f"the log is shorter than two of the world's steps of {dt:g} s. Check its time_unit.")
    return Windows(
        most_steps=most_steps,
        scripts=scripts,
        window_of_row=np.concatenate(window_of_row),
        positions=np.concatenate(positions),
        times=np.concatenate(times),
        logged=np.concatenate(logged),
        is_cut_short=is_cut_short,
    )
