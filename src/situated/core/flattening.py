"""Reading a value that user code gave into a signal's flat channels, or saying how it does not fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats
from situated.core.signals import Signal
from situated.core.structure import Leaf, LeafPath
from situated.core.text import format_value, truncate

_INT64_LIMIT = 2**63
_NUMERIC_KINDS = "fiub"
"""NumPy's letters for floats, integers, unsigned integers and booleans."""


class SignalMismatch(ValueError):
    """A value from user code does not fit its signal."""


class WrongShape(SignalMismatch):
    """The fault is in the value as a whole, not in one episode's part of it."""


def write_row(signal: Signal, value: Any, rows: Floats, lane: int) -> None:
    """Copy one episode's value into `rows[lane]`, where `rows` has the shape (lanes, width).

    It is called for every step, so it has short cuts past `write_value` for the forms that most code gives.
    """
    form = type(value)
    if form is np.ndarray:
        if value.shape == signal.vector_shape and value.dtype.kind in _NUMERIC_KINDS:
            rows[lane] = value
            return
    elif (form is float or (form is int and -_INT64_LIMIT < value < _INT64_LIMIT)) and signal.vector_shape == (1,):
        rows[lane, 0] = value
        return
    write_value(signal, value, rows[lane])


def write_value(signal: Signal, value: Any, out: Floats) -> None:
    """Copy a value from user code into `out`, of shape (width,) for one episode or (episodes, width) for a batch.

    Raises:
        SignalMismatch: If the value does not fit. The text says how, as in "shape (2,) where (3,) belonged".
    """
    batch = out.shape[:-1]
    for path, leaf, span in signal.parts:
        array = _array_at(signal, value, path)
        if array.shape != (*batch, *leaf.shape) and not _differs_by_unit_axis(array.shape, leaf, batch):
            raise WrongShape(_describe_wrong_shape(array.shape, leaf.shape, batch))
        out[..., span] = array.reshape(*batch, leaf.size)


def _array_at(signal: Signal, value: Any, path: LeafPath) -> NDArray[Any]:
    """Find one leaf of a user's value, as an array of numbers. Symbols' names become their numbers."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        raise SignalMismatch(f"a value without the part {format_value(path)}") from None
    try:
        array = np.asarray(value)
        if array.dtype.kind == "U" and signal.symbols:
            array = np.array([signal.symbols[name] for name in array.ravel()]).reshape(array.shape)
    except (ValueError, KeyError):
        raise SignalMismatch(_describe_non_numbers(signal, value)) from None
    if array.dtype.kind not in _NUMERIC_KINDS:
        raise SignalMismatch(_describe_non_numbers(signal, value))
    return array


def _describe_non_numbers(signal: Signal, value: Any) -> str:
    received = f"a {type(value).__name__}"
    if value is None or isinstance(value, str):
        received = repr(value)
    expected = signal.describe_choices(0) if signal.symbols else "numbers"
    description = f"{truncate(received, 40)} where {expected} belonged"
    if isinstance(value, tuple):
        description += " (if it is the pair (action, state), return its first item)"
    return description


def _differs_by_unit_axis(shape: tuple[int, ...], leaf: Leaf, batch: tuple[int, ...]) -> bool:
    """Whether `shape` lacks only a last axis of length 1. A single number may come with or without one."""
    if leaf.size == 1:
        return shape in (batch, (*batch, 1))
    return (*shape, 1) == (*batch, *leaf.shape)


def _describe_wrong_shape(shape: tuple[int, ...], leaf_shape: tuple[int, ...], batch: tuple[int, ...]) -> str:
    if not batch:
        return f"shape {shape} where {leaf_shape} belonged"
    # The batch's size stays out of the text, so that one fault is one reason.
    received = ("n", *shape[1:]) if shape[:1] == batch else shape
    expected = ("n", *leaf_shape)
    return f"shape {received} where {expected} belonged, for n episodes".replace("'", "")
