"""An export's scales, clips and gains, checked and put in the shortest form that a study takes.

Each function takes a value as the export has it: a number, its text, or a list of either.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.text import truncate

OneOrEach = float | list[float]
"""One number for all channels, or one for each."""
Clip = list[float] | list[list[float]]
"""[low, high] for all channels, or a pair for each."""


class Gains(NamedTuple):
    """The stiffness and damping of one joint's position servo."""

    kp: float
    kd: float


def value_or(table: Mapping[str, Any], key: str, default: Any) -> Any:
    """Give a key's value, or `default` if the exporter left the key out, or wrote null, zero or an empty value."""
    value = table.get(key)
    return value if value else default


def _as_array(values: Any) -> Floats:
    if isinstance(values, dict):
        raise InputError(
            f"it has a scale, a clip or a gain as a table of patterns: {truncate(str(values))}. Write that as a list, "
            "with an entry for each joint in the policy's order."
        )
    return np.asarray(values, np.float64)


def _as_list(values: Any) -> list[float]:
    return _as_array(values).ravel().tolist()


def read_numbers(values: Any) -> OneOrEach:
    """Read a list of numbers, as one number if all are alike."""
    numbers = _as_list(values)
    if len(set(numbers)) == 1:
        return numbers[0]
    return numbers


def read_clip(clip: Any) -> Clip | None:
    """Read a clip's bounds, as one pair if all are alike, and as None if they clip nothing."""
    if clip is None:
        return None
    pairs: list[list[float]] = np.reshape(_as_array(clip), (-1, 2)).tolist()
    if np.isinf(pairs).all():
        return None
    if all(pair == pairs[0] for pair in pairs):
        return pairs[0]
    return pairs


def read_per_joint(key: str, joints: Sequence[str], values: Any) -> dict[str, float]:
    """Give each joint its number, from one for all or one for each. `key` is what an error calls the values."""
    numbers = _as_list(values)
    if len(numbers) not in (1, len(joints)):
        raise InputError(
            f"its {key} has {len(numbers)} numbers for {len(joints)} joints. Use the model that the policy was trained "
            "on."
        )
    repeats = len(joints) // len(numbers)
    return dict(zip(joints, numbers * repeats, strict=True))


def read_gains(joints: Sequence[str], stiffness: Any, damping: Any) -> dict[str, Gains]:
    """Give each joint its servo's gains, from values in the order of `joints`."""
    kp = read_per_joint("stiffness", joints, stiffness)
    kd = read_per_joint("damping", joints, damping)
    return {name: Gains(kp[name], kd[name]) for name in joints}
