"""Gymnasium spaces as signals, and actions from them for trials."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.core.structure import Leaf, Structure

_LARGEST_TRIAL_ACTION = 1e3
"""Random actions stay within this magnitude, since a space may have no bounds."""


def make_signal(space: Any, names: tuple[str, ...] = (), samples: Sequence[Any] = ()) -> Signal:
    """Make the signal for a space.

    Args:
        space: A Gymnasium space of fixed numeric shape.
        names: The channels' names. They are dropped unless there is one for each channel.
        samples: Values that the environment gave. The signal takes their dtypes and their order of keys, which are
            what a plain loop would see.
    """
    signal = Signal(_make_structure(space, samples))
    if len(names) != signal.width:
        names = ()
    key_order = _order_keys(signal.structure, samples[-1]) if samples else None
    return Signal(signal.structure, names, has_neutral=not signal.discrete.any(), key_order=key_order)


def _make_structure(space: Any, samples: Sequence[Any]) -> Structure:
    if isinstance(space, spaces.Box):
        return Leaf(space.shape, _choose_dtype(space, samples), space.low, space.high)
    if isinstance(space, spaces.Discrete):
        return Leaf((), np.dtype(space.dtype), int(space.start), int(space.start + space.n - 1), discrete=True)
    if isinstance(space, spaces.MultiDiscrete):
        return Leaf(space.shape, np.dtype(space.dtype), space.start, space.start + space.nvec - 1, discrete=True)
    if isinstance(space, spaces.MultiBinary):
        return Leaf(space.shape, np.dtype(space.dtype), 0, 1, discrete=True)
    if isinstance(space, spaces.Dict) and space.spaces:
        return {key: _make_structure(part, _select(samples, key)) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple) and space.spaces:
        return tuple(_make_structure(part, _select(samples, index)) for index, part in enumerate(space.spaces))
    raise InputError(
        f"the space {space!r} has no fixed numeric shape. Wrap the environment so that it uses Box, Discrete, "
        "MultiDiscrete or MultiBinary spaces, or a Dict or Tuple of them."
    )


def _select(samples: Sequence[Any], key: Any) -> list[Any]:
    """Take the part under a key or an index from each sample that has one."""
    parts = []
    for sample in samples:
        with suppress(LookupError, TypeError):
            parts.append(sample[key])
    return parts


def _choose_dtype(space: Any, samples: Sequence[Any]) -> np.dtype[Any]:
    """Choose the widest float among the samples, or the space's own dtype if none is a float."""
    dtypes = []
    for sample in samples:
        with suppress(ValueError, TypeError, RuntimeError):  # The run will say what is wrong with it.
            dtypes.append(np.asarray(sample).dtype)
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    return np.result_type(*floats) if floats else np.dtype(space.dtype)


def _order_keys(structure: Structure, sample: Any) -> Structure:
    """Give a structure with its keys in a sample's order. Keys that the sample lacks come last."""
    if isinstance(structure, dict) and isinstance(sample, Mapping):
        keys = [key for key in sample if key in structure]
        keys += [key for key in structure if key not in keys]
        return {key: _order_keys(structure[key], sample.get(key)) for key in keys}
    if isinstance(structure, tuple) and isinstance(sample, tuple | list) and len(sample) == len(structure):
        return tuple(map(_order_keys, structure, sample))
    return structure


def find_undeclared_keys(structure: Structure, sample: Any) -> Iterator[str]:
    """Yield the keys that a sample holds, at any depth of dicts, and that its space lacks."""
    if not (isinstance(structure, dict) and isinstance(sample, Mapping)):
        return
    for key, part in sample.items():
        if key in structure:
            yield from find_undeclared_keys(structure[key], part)
        else:
            yield str(key)


def make_idle_command(command: Signal) -> Floats:
    """Make the command that is nearest to zero, as (channels, 1)."""
    idle: Floats = np.clip(0.0, command.low, command.high)
    return idle[:, None]


def make_idle_action(command: Signal) -> Any:
    """Make the action that is nearest to zero, in the environment's own form."""
    return command.as_rows(make_idle_command(command))[0]


def draw_actions(command: Signal, count: int) -> Sequence[Any]:
    """Draw uniformly random actions in the environment's own form. Every call gives the same ones."""
    low = np.maximum(command.low, -_LARGEST_TRIAL_ACTION)
    high = np.minimum(command.high, _LARGEST_TRIAL_ACTION)
    commands = np.random.default_rng(0).uniform(low[:, None], high[:, None], (command.width, count))
    return command.as_rows(command.round_integers(commands))
