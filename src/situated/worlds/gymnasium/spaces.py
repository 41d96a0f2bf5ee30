"""Gymnasium spaces as signals."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.core.structure import Leaf, Structure


def signal_of(space: Any, names: tuple[str, ...] = (), samples: Sequence[Any] = ()) -> Signal:
    """The signal for a space. A plain loop would see the dtypes and the order of keys that `samples` have."""
    signal = Signal(_structure(space, samples))
    names = names if len(names) == signal.width else ()
    order = _key_order(signal.structure, samples[-1]) if samples else None
    return Signal(signal.structure, names, has_neutral=not signal.discrete.any(), key_order=order)


def idle_action(command: Signal) -> Any:
    return command.as_rows(np.clip(0.0, command.low, command.high)[:, None])[0]


def undeclared_keys(structure: Structure, sample: Any) -> Iterator[str]:
    if isinstance(structure, dict) and isinstance(sample, Mapping):
        for key, part in sample.items():
            yield from undeclared_keys(structure[key], part) if key in structure else [str(key)]


def _key_order(structure: Structure, sample: Any) -> Structure:
    if isinstance(structure, dict) and isinstance(sample, Mapping):
        keys = dict.fromkeys([*(key for key in sample if key in structure), *structure])
        return {key: _key_order(structure[key], sample.get(key)) for key in keys}
    if isinstance(structure, tuple) and isinstance(sample, tuple | list) and len(sample) == len(structure):
        return tuple(map(_key_order, structure, sample))
    return structure


def _dtype(space: Any, samples: Sequence[Any]) -> np.dtype[Any]:
    """The widest float that was given, where any was."""
    given = []
    for sample in samples:
        with suppress(ValueError, TypeError, RuntimeError):  # the run will say what is wrong with it
            given.append(np.asarray(sample).dtype)
    floats = [dtype for dtype in given if dtype.kind == "f"]
    return np.result_type(*floats) if floats else np.dtype(space.dtype)


def _parts(samples: Sequence[Any], key: Any) -> list[Any]:
    parts = []
    for sample in samples:
        with suppress(LookupError, TypeError):
            parts.append(sample[key])
    return parts


def _structure(space: Any, samples: Sequence[Any]) -> Structure:
    if isinstance(space, spaces.Box):
        return Leaf(space.shape, _dtype(space, samples), space.low, space.high)
    if isinstance(space, spaces.Discrete):
        return Leaf((), np.dtype(space.dtype), int(space.start), int(space.start + space.n - 1), discrete=True)
    if isinstance(space, spaces.MultiDiscrete):
        return Leaf(space.shape, np.dtype(space.dtype), space.start, space.start + space.nvec - 1, discrete=True)
    if isinstance(space, spaces.MultiBinary):
        return Leaf(space.shape, np.dtype(space.dtype), 0, 1, discrete=True)
    if isinstance(space, spaces.Dict) and space.spaces:
        return {key: _structure(part, _parts(samples, key)) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple) and space.spaces:
        return tuple(_structure(part, _parts(samples, index)) for index, part in enumerate(space.spaces))
    raise InputError(
        f"the space {space!r} has no fixed numeric shape. Wrap the environment so that it uses Box, Discrete, "
        "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of them."
    )
