"""Array types. Inside the engine the lane axis comes last, so a signal has the shape (channels, lanes)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.errors import InputError
from situated.core.text import brief, spell

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bits = NDArray[np.uint64]
Mask = NDArray[np.bool_]

State = dict[str, NDArray[Any]]
"""All that one part holds per lane, parameters included. Every array's last axis is the lane."""


def per_lane(per_arm: Sequence[State], arm_of_lane: Ints) -> State:
    """Give each lane its own arm's parameters."""
    return {key: np.stack([arm[key] for arm in per_arm], axis=-1).take(arm_of_lane, axis=-1) for key in per_arm[0]}


def in_every_lane(values: NDArray[Any], lanes: int) -> NDArray[Any]:
    """A copy of `values` for each lane."""
    return values[..., None].copy() if lanes == 1 else values[..., None].repeat(lanes, axis=-1)


def evenly(count: int, most: int) -> list[int]:
    """At most `most` of the indices below `count`, evenly spaced from the first to the last."""
    return list(range(count)) if count <= most else [place * (count - 1) // (most - 1) for place in range(most)]


def spread(key: str, value: float | tuple[float, ...], width: int) -> Floats:
    """A numeric parameter, given once or per channel, as one value per channel."""
    if isinstance(value, tuple) and len(value) != width:
        raise InputError(
            f"{key} = {brief(spell(value))} has {len(value)} values for {width} channel(s). "
            "Give one number, or one per channel."
        )
    return np.full(width, value, dtype=np.float64)


def as_flag(value: Any) -> bool | None:
    """True or false for a boolean, a 1 or a 0. Anything else, such as "False" or 0.3, says neither."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else None
