"""Bounds on a signal, which a study gives as one [low, high] for all channels, or as a pair for each."""

from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.fields import is_number


class Bounds(NamedTuple):
    """The lowest and the highest values, each as a column with one row, or with a row for each channel."""

    low: Floats
    high: Floats


def list_pairs(value: Any) -> list[Any]:
    """Give a value that is either one pair or a list of pairs as a list, without checking its entries."""
    if isinstance(value, list) and value and isinstance(value[0], list):
        return value
    return [value]


def is_pair_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(is_number, value))


def fit_bounds(key: str, pairs: list[list[float]], width: int) -> Bounds:
    """Check the number of pairs against that of the channels. `key` is what an error calls them."""
    if len(pairs) not in (1, width):
        raise InputError(f"{key} has {len(pairs)} pairs for {width} channel(s). Give one, or one for each.")
    low, high = np.array(pairs, np.float64).T
    return Bounds(low[:, None], high[:, None])
