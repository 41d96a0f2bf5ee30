"""Signals that may be angles, logged within one turn."""

import math

import numpy as np

from situated.core.arrays import Floats, Ints

_TURNS = (1.0, 2 * math.pi, 360.0, *(2.0**bits for bits in range(8, 33)))
"""In turns, radians, degrees and an encoder's counts."""
_LEAST_JUMP = 0.6
_MOST_RANGE = 1.1
"""Shares of a turn. Noise that is added after the wrapping widens the range a little."""


def possible_turns(values: Floats, edges: Ints) -> list[float]:
    """The sizes of a turn by which the values may have been wrapped. Segments lie end to end between the `edges`."""
    jumps = np.abs(np.diff(values))
    jumps[edges[1:-1] - 1] = 0
    largest = float(jumps.max(initial=0.0))
    return [turn for turn in _TURNS if largest > _LEAST_JUMP * turn and np.ptp(values) < _MOST_RANGE * turn]


def unwrapped(values: Floats, edges: Ints, turn: float | None) -> Floats:
    if turn is None:
        return values
    return np.concatenate([np.unwrap(segment, period=turn) for segment in np.split(values, edges[1:-1])])
