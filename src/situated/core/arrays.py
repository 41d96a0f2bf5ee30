"""Array types. Inside the engine the lane axis comes last, so a signal has the shape (channels, lanes)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.errors import InputError
from situated.core.jit import interpretable_kernel
from situated.core.text import format_value, truncate

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bits = NDArray[np.uint64]
Mask = NDArray[np.bool_]

State = dict[str, NDArray[Any]]
"""All that one part holds per lane, parameters included. Every array's last axis is the lane."""


def assign_to_lanes(per_arm: Sequence[State], arm_of_lane: Ints) -> State:
    """Give each lane its own arm's parameters.

    Args:
        per_arm: Each arm's parameters, with no lane axis. All arms have the same keys and shapes.
        arm_of_lane: Each lane's index into `per_arm`, of shape (lanes,).

    Returns:
        The same keys, each with a new last axis for the lanes.
    """
    state = {}
    for key in per_arm[0]:
        by_arm = np.stack([parameters[key] for parameters in per_arm], axis=-1)
        state[key] = by_arm.take(arm_of_lane, axis=-1)
    return state


def repeat_for_lanes(values: NDArray[Any], lanes: int) -> NDArray[Any]:
    """Copy `values` into each lane, which gives an array of shape (*values.shape, lanes)."""
    if lanes == 1:
        return values[..., None].copy()
    return values[..., None].repeat(lanes, axis=-1)


def make_index(rows: Sequence[int] | Ints) -> slice | Ints:
    """Make an index that picks these rows. It is a slice where one will do, since that is quick and makes no copy."""
    picked = np.array(rows, np.int64)
    if len(picked) and (np.diff(picked) == 1).all():
        return slice(int(picked[0]), int(picked[-1]) + 1)
    return picked


@interpretable_kernel
def copy_lanes(destination: NDArray[Any], positions: Ints, source: NDArray[Any], lanes: Ints) -> None:
    """Do `destination[:, positions] = source[:, lanes]`, with no array in between."""
    for row in range(source.shape[0]):
        for index in range(len(lanes)):
            destination[row, positions[index]] = source[row, lanes[index]]


def pick_evenly(count: int, most: int) -> list[int]:
    """Pick at most `most` of the indices below `count`, evenly spaced from the first to the last.

    `most` must be at least 2, unless `count` is no greater than it.
    """
    if count <= most:
        return list(range(count))
    return [place * (count - 1) // (most - 1) for place in range(most)]


def broadcast_to_channels(key: str, value: float | tuple[float, ...], width: int) -> Floats:
    """Turn a parameter that is given once, or for each channel, into an array of shape (width,).

    Args:
        key: The parameter's name, for the error.
        value: One number for all channels, or one for each.
        width: The number of channels.

    Raises:
        InputError: If there are several values, and not one for each channel.
    """
    if isinstance(value, tuple) and len(value) != width:
        raise InputError(
            f"{key} = {truncate(format_value(value))} has {len(value)} values for {width} channel(s). "
            "Give one number, or one per channel."
        )
    return np.full(width, value, dtype=np.float64)


def as_flag(value: Any) -> bool | None:
    """Read a boolean, a 1 or a 0 as true or false. Anything else, such as "False" or 0.3, gives None."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    return None
