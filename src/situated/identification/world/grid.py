"""The error that comes of a log's times falling between the steps of the world that replays it."""

import numpy as np

from situated.core.arrays import Floats
from situated.identification.world.replay import Replay
from situated.logs.segments import Signals

_OFF_THE_GRID = 0.05
"""The mean distance from the nearest step, in steps, above which times fall between steps."""
_SMOOTHING = 1 / 6
"""The error, as a share of the second difference. Averaging a command and interpolating a state each add about 1/12."""


def _is_off_the_grid(steps: Floats) -> bool:
    if not len(steps):
        return False
    return bool(np.mean(np.abs(steps - steps.round())) > _OFF_THE_GRID)


def commands_fall_between_steps(signals: Signals, dt: float) -> bool:
    """Whether the commands usually change between the steps of a world, which are `dt` seconds apart."""
    change_times = [segment.change_times() for segment in signals.segments]
    return _is_off_the_grid(np.concatenate(change_times) / dt)


def estimate_smoothing(replay: Replay, states: Floats) -> Floats:
    """Estimate by how much the replayed `states` are smoother than the world's own. Both are (rows, channels)."""
    windows = replay.windows
    second_differences = np.zeros_like(states)
    if not (_is_off_the_grid(windows.positions) or commands_fall_between_steps(replay.signals, replay.dt)):
        return second_differences
    for rows in windows.rows_by_window:
        positions = windows.positions[rows]
        spacing = 1.0
        if len(rows) > 1:
            spacing = max(1.0, float(np.median(np.diff(positions))))
        is_inside = (positions - spacing >= positions[0]) & (positions + spacing <= positions[-1])
        for channel, values in enumerate(states[rows].T):
            before = np.interp(positions - spacing, positions, values)
            after = np.interp(positions + spacing, positions, values)
            second_differences[rows, channel] = is_inside * (before + after - 2 * values) / spacing**2
    return _SMOOTHING * second_differences
