"""Images, whatever the layout in which a world keeps them."""

from typing import Any

import numpy as np

from situated.core.structure import Leaf

_MOST_COLOURS = 4


def _colour_axis(shape: tuple[int, ...]) -> int:
    return -3 if shape[-3] < shape[-1] > _MOST_COLOURS else -1


def may_be_a_picture(leaf: Leaf) -> bool:
    """Also one that is too small to be left out of the records."""
    return leaf.is_image or (len(leaf.shape) > 2 and leaf.shape[_colour_axis(leaf.shape)] <= _MOST_COLOURS)


def as_pictures(values: Any, shape: tuple[int, ...]) -> Any:
    """A view of (channels, lanes) as (height, width, ..., lanes). Between lie any stacked frames, and the colours."""
    shape = (*shape, 1) if len(shape) == 2 else shape
    rows = len(shape) - (2 if _colour_axis(shape) == -3 else 3)
    return np.moveaxis(values.reshape(*shape, -1), (rows, rows + 1), (0, 1))
