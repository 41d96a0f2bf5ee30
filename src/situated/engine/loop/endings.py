"""The decision that an episode has ended."""

import math

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask
from situated.core.jit import plain_kernel

_ERROR, _ABORTED, _DIVERGED, _HALTED, _TERMINATED, _ARRIVED, _HORIZON = range(7)
"""Places in `ENDS`."""


@plain_kernel
def _end(
    end: NDArray[np.int8], index: Ints, live: Mask, state: Floats,
    aborted: Mask, halted: Mask, terminated: Mask, arrived: Mask, out_of_time: Mask,
) -> tuple[Ints, int, bool]:  # fmt: skip
    """Switch off the lanes that end now, and note how. Returns them, how many remain, and whether any diverged."""
    values, unbounded = state.ravel(), 0
    for place in range(len(values)):
        unbounded += not abs(values[place]) < math.inf
    diverged = np.zeros(len(live), np.bool_)
    for lane in range(len(live) if unbounded else 0):
        diverged[lane] = not np.isfinite(state[:, lane]).all()
    ending, count, remaining = np.empty(len(live), np.bool_), 0, 0
    for lane in range(len(live)):
        over = aborted[lane] | diverged[lane] | halted[lane] | terminated[lane] | arrived[lane] | out_of_time[lane]
        ending[lane] = live[lane] & over
    for lane in range(len(live)):
        count += ending[lane]
        remaining += live[lane]
    ended, lane = np.empty(count, np.int64), -1
    for place in range(count):
        lane += 1
        while not ending[np.uint64(lane)]:
            lane += 1
        ended[place], live[lane] = lane, False
        end[index[lane]] = (
            _ABORTED if aborted[lane]
            else _DIVERGED if diverged[lane]
            else _HALTED if halted[lane]
            else _TERMINATED if terminated[lane]
            else _ARRIVED if arrived[lane]
            else _HORIZON
        )  # fmt: skip
    return ended, remaining - count, unbounded > 0
