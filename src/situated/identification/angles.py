"""Detection and unwrapping of signals that may be angles, logged within one turn."""

import math

import numpy as np

from situated.core.arrays import Floats, Ints

_TURNS = (1.0, 2 * math.pi, 360.0, *(2.0**bits for bits in range(8, 33)))
"""The size of one turn in turns, radians, degrees and an encoder's counts."""
_LEAST_JUMP = 0.6
"""The share of a turn by which a wrapped signal must jump from one row to the next."""
_MOST_RANGE = 1.1
"""The range of a wrapped signal, in turns. Noise that is added after the wrapping widens it a little."""


def find_possible_turns(values: Floats, edges: Ints) -> list[float]:
    """List the sizes of a turn by which the values may have been wrapped, in the order of `_TURNS`.

    Args:
        values: One signal, with its segments end to end. Shape (rows,).
        edges: The row at which each segment begins, and then the number of rows.
    """
    jumps = np.abs(np.diff(values))
    jumps[edges[1:-1] - 1] = 0  # A jump between segments is no wrap.
    largest_jump = float(jumps.max(initial=0.0))
    return [turn for turn in _TURNS if largest_jump > _LEAST_JUMP * turn and np.ptp(values) < _MOST_RANGE * turn]


def unwrap_segments(values: Floats, edges: Ints, turn: float | None) -> Floats:
    """Unwrap each segment between the `edges` by itself. With no `turn`, the values stay as they are."""
    if turn is None:
        return values
    return np.concatenate([np.unwrap(segment, period=turn) for segment in np.split(values, edges[1:-1])])
