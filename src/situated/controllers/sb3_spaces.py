"""Comparing a world's readings and actions with the spaces that a Stable-Baselines3 model was trained for."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space

from situated.core.errors import InputError, format_list
from situated.core.signals import Signal
from situated.core.structure import Leaf
from situated.core.text import truncate

Parts = dict[str | None, Any]
"""The arrays of a reading, or their spaces, by key. A reading that is one array has the key None."""
Leaves = dict[str | None, Leaf]
"""The shape, type and bounds of each array of a reading, by the same keys."""

WRAPPERS_REMEDY = "Give the world the wrappers that it had in training."


def parts_of(value: Any) -> Parts:
    """Give a reading, or its space, by key."""
    if isinstance(value, dict | spaces.Dict):
        return dict(value.items())
    return {None: value}


def join_parts(parts: Parts) -> Any:
    """Give a reading as Stable-Baselines3 takes it, which undoes `parts_of`."""
    return parts.get(None, parts)


def leaves_by_key(reading: Signal) -> Leaves:
    """Describe each array of a world's reading, which must be one array or a flat Dict."""
    parts = parts_of(reading.structure)
    if not all(isinstance(part, Leaf) for part in parts.values()):
        raise InputError(
            f"Stable-Baselines3 takes no Tuple or nested reading, and this world gives one. {WRAPPERS_REMEDY}"
        )
    return parts


def leaf_of(space: Any) -> Leaf:
    """Describe a Box, MultiDiscrete, Discrete or MultiBinary space."""
    if isinstance(space, spaces.Box):
        return Leaf(space.shape, np.dtype(space.dtype), space.low, space.high)
    choices: Any
    if isinstance(space, spaces.MultiDiscrete):
        choices = space.nvec
    elif space.shape == ():
        choices = space.n
    else:
        choices = 2
    start = getattr(space, "start", 0)
    return Leaf(space.shape, np.dtype(space.dtype), start, start + choices - 1, discrete=True)


def _bounds(leaf: Leaf) -> NDArray[np.float64]:
    """Give the lower and then the upper bounds, each in the leaf's shape.

    The largest float32 counts as infinite. Older worlds, CartPole among them, wrote it where newer ones write infinity.
    """
    bounds = np.array([np.broadcast_to(bound, leaf.shape) for bound in (leaf.low, leaf.high)], np.float64)
    return np.where(np.abs(bounds) >= np.finfo(np.float32).max, np.copysign(np.inf, bounds), bounds)


def is_picture(leaf: Leaf) -> bool:
    """Whether Stable-Baselines3 takes an array for an image, which it may transpose and scale."""
    if leaf.dtype != np.uint8 or leaf.discrete:
        return False
    low, high = _bounds(leaf).astype(np.uint8)
    return len(leaf.shape) > 0 and bool(is_image_space(spaces.Box(low, high, dtype=np.uint8)))


def channels_first(leaf: Leaf, shape: tuple[int, ...]) -> Leaf:
    """Give an image with its channels first, if that gives it `shape`. Anything else stays as it is."""
    if leaf.shape != shape and is_picture(leaf) and (leaf.shape[2], *leaf.shape[:2]) == shape:
        return Leaf(shape, leaf.dtype, 0, 255)
    return leaf


def describe_difference(space: Any, offered: Leaves, *, lenient: bool = False) -> str | None:
    """Word the first way in which a model's readings differ from a world's, or give None if they do not.

    Args:
        space: The space of the readings that the model was trained on.
        offered: The readings that it would get.
        lenient: Whether the world may have a bound where the model had none.

    Returns:
        Words to follow "readings with" or "they had".
    """
    trained = {key: leaf_of(part) for key, part in parts_of(space).items()}
    if trained.keys() != offered.keys():
        return f"{_format_keys(trained)}, and this world's have {_format_keys(offered)}"
    for key, leaf in trained.items():
        difference = _describe_leaf_difference(leaf, channels_first(offered[key], leaf.shape), lenient=lenient)
        if difference:
            if key is None:
                return difference
            return f'{difference} (under "{key}")'
    return None


def _describe_leaf_difference(trained: Leaf, offered: Leaf, *, lenient: bool) -> str | None:
    if trained.shape != offered.shape:
        return f"the shape {trained.shape}, and this world's have {offered.shape}"
    # A world's arrays may be of another type than it declares. Its bounds have the declared one.
    declared_type = getattr(offered.low, "dtype", offered.dtype)
    has_same_type = trained.discrete or trained.dtype in (offered.dtype, declared_type)
    if trained.discrete != offered.discrete or not has_same_type:
        return f"{_format_type(trained)} values, and this world's have {_format_type(offered)} ones"

    trained_bounds = _bounds(trained).reshape(2, -1)
    offered_bounds = _bounds(offered).reshape(2, -1)
    agrees = np.isclose(trained_bounds, offered_bounds)
    if lenient:
        agrees |= np.isinf(trained_bounds)
    differs = ~agrees.all(axis=0)
    if not differs.any():
        return None
    index = int(differs.argmax())
    trained_low, trained_high = trained_bounds[:, index]
    offered_low, offered_high = offered_bounds[:, index]
    return (
        f"the bounds {trained_low:g} to {trained_high:g} at index {index}, and this world's have {offered_low:g} to "
        f"{offered_high:g}"
    )


def _format_keys(leaves: Leaves) -> str:
    if None in leaves:
        return "no keys"
    return f"the keys {format_list(leaves)}"


def _format_type(leaf: Leaf) -> str:
    return "discrete" if leaf.discrete else str(leaf.dtype)


def check_actions(space: Any, command: Signal) -> None:
    """Refuse a command that is not the model's action space, to whose range the policy clips or unscales.

    The command may be a whole chunk.
    """
    trained = Signal(leaf_of(space))
    has_same_kind = np.array_equal(trained.discrete, command.discrete)
    if not (has_same_kind and np.allclose([trained.low, trained.high], [command.low, command.high])):
        raise InputError(
            f"the model was trained for the actions {truncate(str(space), 200)}, which are not this world's. "
            f"{WRAPPERS_REMEDY}"
        )
