"""Images, whatever the layout in which a world keeps them."""

from typing import Any

import numpy as np

from situated.core.structure import Leaf

_MOST_COLOURS = 4
"""The most colour channels of an image, as in RGBA."""


def _has_colours_first(shape: tuple[int, ...]) -> bool:
    """Whether the last three axes are (colours, height, width), and not (height, width, colours)."""
    return shape[-1] > shape[-3] and shape[-1] > _MOST_COLOURS


def may_be_a_picture(leaf: Leaf) -> bool:
    """Whether an array is shaped like a picture, even one that is too small to be left out of the records."""
    if leaf.is_image:
        return True
    if len(leaf.shape) <= 2:
        return False
    colours = leaf.shape[-3] if _has_colours_first(leaf.shape) else leaf.shape[-1]
    return colours <= _MOST_COLOURS


def as_pictures(values: Any, shape: tuple[int, ...]) -> Any:
    """View an image's flat channels as pictures.

    Args:
        values: An array of shape (channels, lanes).
        shape: The image's shape in the world.

    Returns:
        A view of shape (height, width, ..., lanes). Between lie any stacked frames, and the colours.
    """
    if len(shape) == 2:
        shape = (*shape, 1)
    height_axis = len(shape) - 2 if _has_colours_first(shape) else len(shape) - 3
    return np.moveaxis(values.reshape(*shape, -1), (height_axis, height_axis + 1), (0, 1))
