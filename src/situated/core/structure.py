"""How a signal's values are nested: arrays, alone or in dicts and tuples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from situated.core.arrays import Floats

_SMALLEST_FLOAT_IMAGE = 1024
"""By a rule of thumb, the fewest elements with which an array of several axes, not of bytes, counts as an image."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """One array of a signal, as the world itself has it for one episode."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    low: Any = -math.inf
    """The lower bound: a number, or an array that broadcasts to `shape`."""
    high: Any = math.inf
    """The upper bound, in the same form."""
    discrete: bool = False
    """Whether its values name alternatives, so that only whole numbers in range mean anything."""

    @cached_property
    def size(self) -> int:
        """How many channels it takes."""
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        """Whether it has several axes, and is either of bytes or large."""
        return len(self.shape) > 1 and (self.dtype == np.uint8 or self.size >= _SMALLEST_FLOAT_IMAGE)

    def as_rows(self, x: Floats) -> Sequence[Any]:
        """Copy `x`, of shape (size, lanes), into one value for each lane. A discrete scalar is a Python number."""
        if self.discrete and not self.shape:
            return x[0].astype(self.dtype).tolist()  # type: ignore[no-any-return]
        rows = x.T.astype(self.dtype, "C")
        if len(self.shape) != 1:
            rows = rows.reshape(-1, *self.shape)
        if len(rows) == 1:  # NumPy ends an iteration with a costly exception.
            return [rows[0]]
        return list(rows)


Structure = Leaf | dict[str, "Structure"] | tuple["Structure", ...]

LeafPath = tuple[Any, ...]
"""The dict keys and tuple indices that lead to a leaf. It is empty for a leaf that stands alone."""


def leaves_of(structure: Structure, path: LeafPath = ()) -> Iterator[tuple[LeafPath, Leaf]]:
    """Yield each leaf after its path, in the order of the signal's channels."""
    if isinstance(structure, Leaf):
        yield path, structure
    elif isinstance(structure, dict):
        for key, part in structure.items():
            yield from leaves_of(part, (*path, key))
    else:
        for index, part in enumerate(structure):
            yield from leaves_of(part, (*path, index))


def nest_values(structure: Structure, values: Iterator[Any]) -> Any:
    """Nest `values` as the `structure` is nested, taking one for each leaf in the order of `leaves_of`."""
    if isinstance(structure, Leaf):
        return next(values)
    if isinstance(structure, dict):
        return {key: nest_values(part, values) for key, part in structure.items()}
    return tuple(nest_values(part, values) for part in structure)


def reorder_keys(value: Any, order: Structure) -> Any:
    """Rebuild a nested value with the keys of each dict in the order that they have in `order`."""
    if isinstance(order, dict):
        return {key: reorder_keys(value[key], part) for key, part in order.items()}
    if isinstance(order, tuple):
        return tuple(map(reorder_keys, value, order))
    return value
