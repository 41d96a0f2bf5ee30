"""The check on every controller's commands."""

import math

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.jit import plain_kernel
from situated.core.lanes import Lanes
from situated.core.signals import Signal

_OVERFLOWING = 1e150


def check_commands(command: Floats, observed: Floats, signal: Signal, lanes: Lanes) -> None:
    """Fail each lane whose command is NaN, or is not one of a discrete signal's values."""
    if not _count_bad(command, signal.discrete, signal.low, signal.high, lanes.live):
        return
    allowed = (command == np.rint(command)) & (signal.low[:, None] <= command) & (command <= signal.high[:, None])
    # A NaN computed from an enormous reading is the loop overflowing. It goes through, and the state diverges.
    faulty = np.where(
        signal.discrete[:, None], ~allowed, np.isnan(command) & ~(np.abs(observed) > _OVERFLOWING).any(axis=0)
    )
    for channel, lane in zip(*np.nonzero(faulty & lanes.live), strict=True):
        is_nan = math.isnan(command[channel, lane])
        lanes.fail(
            int(lane), f"the controller gave {'NaN' if is_nan else 'a command that is not ' + signal.choices(channel)}"
        )


@plain_kernel
def _count_bad(command: Floats, discrete: Mask, low: Floats, high: Floats, live: Mask) -> int:
    bad = 0
    for channel in range(command.shape[0]):
        free, least, most = not discrete[channel], low[channel], high[channel]
        for lane in range(command.shape[1]):
            value = command[channel, lane]
            fits = (free & (value == value)) | ((least <= value) & (value <= most) & (value == np.rint(value)))
            bad += live[lane] & ~fits
    return bad
