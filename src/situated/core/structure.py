"""How a signal's values are nested: arrays, alone or in dicts and tuples."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from situated.core.arrays import Floats

_SMALLEST_FLOAT_IMAGE = 1024


@dataclass(frozen=True, eq=False)
class Leaf:
    """One array of a signal. `discrete` values name alternatives, so only whole numbers in range mean anything."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    low: Any = -math.inf
    high: Any = math.inf
    discrete: bool = False

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_image(self) -> bool:
        return len(self.shape) > 1 and (self.dtype == np.uint8 or self.size >= _SMALLEST_FLOAT_IMAGE)

    def as_rows(self, x: Floats) -> Sequence[Any]:
        if self.discrete and not self.shape:
            return x[0].astype(self.dtype).tolist()  # type: ignore[no-any-return]
        rows = x.T.astype(self.dtype, "C")
        rows = rows if len(self.shape) == 1 else rows.reshape(-1, *self.shape)
        return [rows[0]] if len(rows) == 1 else list(rows)  # NumPy ends an iteration with a costly exception


Structure = Leaf | dict[str, "Structure"] | tuple["Structure", ...]


def leaves_of(structure: Structure, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Leaf]]:
    if isinstance(structure, Leaf):
        yield path, structure
    else:
        for key, part in structure.items() if isinstance(structure, dict) else enumerate(structure):
            yield from leaves_of(part, (*path, key))


def built(structure: Structure, value_of: Callable[[], Any]) -> Any:
    if isinstance(structure, Leaf):
        return value_of()
    if isinstance(structure, dict):
        return {key: built(part, value_of) for key, part in structure.items()}
    return tuple(built(part, value_of) for part in structure)


def reordered(value: Any, order: Structure) -> Any:
    if isinstance(order, dict):
        return {key: reordered(value[key], part) for key, part in order.items()}
    return tuple(map(reordered, value, order)) if isinstance(order, tuple) else value
