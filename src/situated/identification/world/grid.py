"""What is lost where a log's times fall between the steps of the world that replays it."""

import numpy as np

from situated.core.arrays import Floats
from situated.identification.world.replay import Replay
from situated.logs.segments import Signals

_OFF_THE_GRID = 0.05
"""A mean distance from the nearest step, in steps."""
_BLUR = 1 / 6
"""Of a second difference. Averaging a command over a step and interpolating a state each add about a twelfth."""


def _is_off_the_grid(steps: Floats) -> bool:
    return bool(len(steps) and np.mean(np.abs(steps - steps.round())) > _OFF_THE_GRID)


def commands_fall_between_steps(signals: Signals, dt: float) -> bool:
    changes = [segment.change_times() for segment in signals.segments]
    return _is_off_the_grid(np.concatenate(changes) / dt)


def blur(replay: Replay, states: Floats) -> Floats:
    """By how much the replayed `states` may be smoother than the world's own, at each of the log's rows."""
    bends = np.zeros_like(states)
    if not (_is_off_the_grid(replay.places) or commands_fall_between_steps(replay.signals, replay.dt)):
        return bends
    edges = np.flatnonzero(np.diff(replay.window)) + 1
    for rows in np.split(np.arange(len(states)), edges):
        places = replay.places[rows]
        reach = max(1.0, float(np.median(np.diff(places)))) if len(rows) > 1 else 1.0
        is_inside = (places - reach >= places[0]) & (places + reach <= places[-1])
        for channel, values in enumerate(states[rows].T):
            around = np.interp(places - reach, places, values) + np.interp(places + reach, places, values)
            bends[rows, channel] = is_inside * (around - 2 * values) / reach**2
    return _BLUR * bends
