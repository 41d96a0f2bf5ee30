"""The decision that an episode has ended, and how."""

import math

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask
from situated.core.jit import interpretable_kernel

ERROR, ABORTED, DIVERGED, HALTED, TERMINATED, ARRIVED, HORIZON = range(7)
"""Indices into the evidence format's `ENDS`. If several apply on one step, the first is recorded."""


@interpretable_kernel
def end_lanes(
    ends: NDArray[np.int8],
    positions: Ints,
    live: Mask,
    state: Floats,
    aborted: Mask,
    halted: Mask,
    terminated: Mask,
    arrived: Mask,
    out_of_time: Mask,
) -> tuple[Ints, int, bool]:
    """Switch off the lanes that end on this step, and note how each ended.

    Args:
        ends: How each episode ended, by position in the batch. It is written to.
        positions: Each lane's position in the batch.
        live: The lanes that are still running. It is written to.
        state: The state that the step led to, of shape (channels, lanes). A lane has diverged if it is not finite.
        aborted: The lanes that the operator ends.
        halted: The lanes that their command ends.
        terminated: The lanes that the world ends.
        arrived: The lanes that have reached their target, under a rule that stops them there.
        out_of_time: The lanes that have reached the horizon, or that the world truncates.

    Returns:
        The lanes that have ended, how many are still live, and whether any state is not finite. They are a plain
        tuple, since this is a Numba function that runs on every step.
    """
    lane_count = len(live)

    # Divergence is rare, so one pass over all the values says whether to look at each lane.
    values = state.ravel()
    unbounded_count = 0
    for index in range(len(values)):
        unbounded_count += not abs(values[index]) < math.inf
    diverged = np.zeros(lane_count, np.bool_)
    if unbounded_count:
        for lane in range(lane_count):
            diverged[lane] = not np.isfinite(state[:, lane]).all()

    is_ending = np.empty(lane_count, np.bool_)
    for lane in range(lane_count):
        is_over = aborted[lane] | diverged[lane] | halted[lane] | terminated[lane] | arrived[lane] | out_of_time[lane]
        is_ending[lane] = live[lane] & is_over
    ending_count = 0
    live_count = 0
    for lane in range(lane_count):
        ending_count += is_ending[lane]
        live_count += live[lane]

    ended = np.empty(ending_count, np.int64)
    lane = -1
    for index in range(ending_count):
        lane += 1
        while not is_ending[np.uint64(lane)]:
            lane += 1
        ended[index] = lane
        live[lane] = False
        if aborted[lane]:
            end = ABORTED
        elif diverged[lane]:
            end = DIVERGED
        elif halted[lane]:
            end = HALTED
        elif terminated[lane]:
            end = TERMINATED
        elif arrived[lane]:
            end = ARRIVED
        else:
            end = HORIZON
        ends[positions[lane]] = end
    return ended, live_count - ending_count, unbounded_count > 0
