"""Gymnasium spaces as signals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from situated.core.errors import InputError
from situated.core.signals import Leaf, Signal, Structure


def signal_of(space: Any, names: tuple[str, ...] = (), sample: Any = None) -> Signal:
    """The signal for a space. Where `sample` has another dtype than declared, a plain loop would see the sample's."""
    signal = Signal(_structure(space, sample))
    names = names if len(names) == signal.width else ()
    return Signal(signal.structure, names, has_neutral=not signal.discrete.any())


def _structure(space: Any, sample: Any) -> Structure:
    if isinstance(space, spaces.Box):
        is_float = isinstance(sample, np.ndarray) and sample.dtype.kind == "f"
        return Leaf(space.shape, sample.dtype if is_float else np.dtype(space.dtype), space.low, space.high)
    if isinstance(space, spaces.Discrete):
        return Leaf((), np.dtype(space.dtype), int(space.start), int(space.start + space.n - 1), discrete=True)
    if isinstance(space, spaces.MultiDiscrete):
        return Leaf(space.shape, np.dtype(space.dtype), space.start, space.start + space.nvec - 1, discrete=True)
    if isinstance(space, spaces.MultiBinary):
        return Leaf(space.shape, np.dtype(space.dtype), 0, 1, discrete=True)
    if isinstance(space, spaces.Dict) and space.spaces:
        by_key = sample if isinstance(sample, Mapping) else {}
        return {key: _structure(part, by_key.get(key)) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple) and space.spaces:
        by_index = dict(enumerate(sample)) if isinstance(sample, tuple) else {}
        return tuple(_structure(part, by_index.get(index)) for index, part in enumerate(space.spaces))
    raise InputError(
        f"the space {space!r} has no fixed numeric shape. Wrap the environment so that it uses Box, Discrete, "
        "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of them."
    )
