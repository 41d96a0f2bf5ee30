"""Comparing a world's readings and actions with the spaces that a Stable-Baselines3 model was trained for."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space

from situated.core.errors import InputError, listing
from situated.core.signals import Signal
from situated.core.structure import Leaf
from situated.core.text import brief

Parts = dict[str | None, Any]
"""The arrays of a reading, or their spaces, by key. A reading that is one array has the key None."""

WRAPPERS = "Give the world the wrappers that it had in training."


def parts_of(value: Any) -> Parts:
    return dict(value.items()) if isinstance(value, dict | spaces.Dict) else {None: value}


def offered_by(reading: Signal) -> dict[str | None, Leaf]:
    parts = parts_of(reading.structure)
    if not all(isinstance(part, Leaf) for part in parts.values()):
        raise InputError(f"Stable-Baselines3 takes no Tuple or nested reading, and this world gives one. {WRAPPERS}")
    return parts


def leaf_of(space: Any) -> Leaf:
    if isinstance(space, spaces.Box):
        return Leaf(space.shape, np.dtype(space.dtype), space.low, space.high)
    sizes = space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n if space.shape == () else 2
    start = getattr(space, "start", 0)
    return Leaf(space.shape, np.dtype(space.dtype), start, start + sizes - 1, discrete=True)


def _bounds(leaf: Leaf) -> NDArray[np.float64]:
    """Older worlds, CartPole among them, wrote the largest float32 where newer ones write infinity."""
    bounds = np.array([np.broadcast_to(bound, leaf.shape) for bound in (leaf.low, leaf.high)], np.float64)
    return np.where(np.abs(bounds) >= np.finfo(np.float32).max, np.copysign(np.inf, bounds), bounds)


def is_picture(leaf: Leaf) -> bool:
    """Whether Stable-Baselines3 takes it for an image, which it may turn and scale."""
    if leaf.dtype != np.uint8 or leaf.discrete:
        return False
    low, high = _bounds(leaf).astype(np.uint8)
    return len(leaf.shape) > 0 and bool(is_image_space(spaces.Box(low, high, dtype=np.uint8)))


def turned_to(leaf: Leaf, shape: tuple[int, ...]) -> Leaf:
    """An image with its channels first, if that gives it `shape`. Anything else as it is."""
    if leaf.shape != shape and is_picture(leaf) and (leaf.shape[2], *leaf.shape[:2]) == shape:
        return Leaf(shape, leaf.dtype, 0, 255)
    return leaf


def _difference(trained: Leaf, own: Leaf, *, lenient: bool) -> str | None:
    if trained.shape != own.shape:
        return f"the shape {trained.shape}, and this world's have {own.shape}"
    # A world's arrays may be of another type than it declares. Its bounds have the declared one.
    same_type = trained.discrete or trained.dtype in (own.dtype, getattr(own.low, "dtype", own.dtype))
    if trained.discrete != own.discrete or not same_type:
        then, now = ("discrete" if leaf.discrete else leaf.dtype for leaf in (trained, own))
        return f"{then} values, and this world's have {now} ones"
    before, after = (_bounds(leaf).reshape(2, -1) for leaf in (trained, own))
    differs = ~(np.isclose(before, after) | (lenient & np.isinf(before))).all(axis=0)
    if not differs.any():
        return None
    first = int(differs.argmax())
    then, now = ("{:g} to {:g}".format(*bounds[:, first]) for bounds in (before, after))
    return f"the bounds {then} at index {first}, and this world's have {now}"


def difference(space: Any, offered: dict[str | None, Leaf], *, lenient: bool = False) -> str | None:
    """How readings differ, worded to follow "readings with" or "they had". If `lenient`, a bound may be absent."""
    trained = {key: leaf_of(part) for key, part in parts_of(space).items()}
    if trained.keys() != offered.keys():
        then, now = ("no keys" if None in space else f"the keys {listing(space)}" for space in (trained, offered))
        return f"{then}, and this world's have {now}"
    for key, leaf in trained.items():
        if found := _difference(leaf, turned_to(offered[key], leaf.shape), lenient=lenient):
            return found if key is None else f'{found} (under "{key}")'
    return None


def check_actions(space: Any, command: Signal) -> None:
    """The policy clips or unscales to the range that it was trained with. Its answer may be a whole chunk."""
    trained = Signal(leaf_of(space))
    fits = np.array_equal(trained.discrete, command.discrete)
    if not (fits and np.allclose([trained.low, trained.high], [command.low, command.high])):
        raise InputError(
            f"the model was trained for the actions {brief(str(space), 200)}, which are not this world's. {WRAPPERS}"
        )
