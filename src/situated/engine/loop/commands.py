"""The check on every controller's commands."""

import math

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.jit import interpretable_kernel
from situated.core.lanes import Lanes
from situated.core.signals import Signal

_OVERFLOWING = 1e150
"""A reading beyond this magnitude shows that the loop is overflowing."""


def check_commands(command: Floats, observed: Floats, signal: Signal, lanes: Lanes) -> None:
    """Fail each lane whose command is NaN, or is not one of a discrete signal's values.

    Args:
        command: The controller's answer, of shape (channels, lanes).
        observed: The reading that it answers.
        signal: What the answer should be a value of.
        lanes: The batch's lanes.
    """
    if not _count_bad_values(command, signal.discrete, signal.low, signal.high, lanes.live):
        return

    is_symbol = (command == np.rint(command)) & (signal.low[:, None] <= command) & (command <= signal.high[:, None])
    # A NaN computed from an enormous reading is the loop overflowing. It goes through, and the state diverges.
    is_overflowing = (np.abs(observed) > _OVERFLOWING).any(axis=0)
    is_faulty = np.where(signal.discrete[:, None], ~is_symbol, np.isnan(command) & ~is_overflowing)
    for channel, lane in zip(*np.nonzero(is_faulty & lanes.live), strict=True):
        if math.isnan(command[channel, lane]):
            reason = "the controller gave NaN"
        else:
            reason = f"the controller gave a command that is not {signal.describe_choices(channel)}"
        lanes.fail(int(lane), reason)


@interpretable_kernel
def _count_bad_values(command: Floats, discrete: Mask, low: Floats, high: Floats, live: Mask) -> int:
    """Count the values in live lanes that are NaN, or are not among those of their discrete channel."""
    bad_count = 0
    for channel in range(command.shape[0]):
        is_continuous = not discrete[channel]
        least = low[channel]
        most = high[channel]
        for lane in range(command.shape[1]):
            value = command[channel, lane]
            is_number = value == value
            is_symbol = (least <= value) & (value <= most) & (value == np.rint(value))
            fits = (is_continuous & is_number) | is_symbol
            bad_count += live[lane] & ~fits
    return bad_count
