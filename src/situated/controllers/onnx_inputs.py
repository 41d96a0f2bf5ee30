"""Feeding a reading to a graph's inputs, in their shapes and never in a type that loses it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.controllers.base import WrongInputSize
from situated.controllers.normaliser import Normaliser
from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list
from situated.core.signals import Signal
from situated.core.structure import Leaf

_LARGEST_WHOLE_FLOAT16 = 2048
"""Beyond this magnitude, float16 skips whole numbers."""
_NUMPY_NAMES = {"float": "float32", "double": "float64"}
"""NumPy's names for those of ONNX's types that it calls otherwise."""

# An input with no more channels and no fewer lanes than these is copied channel by channel, which is then quicker.
_FEW_CHANNELS = 8
_MANY_LANES = 1024


class _Capacity(NamedTuple):
    """The range of values that a type holds."""

    low: float
    high: float


def dtype_of(port: Any) -> np.dtype[Any]:
    """Give the NumPy type of one of a session's inputs."""
    name = port.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype(_NUMPY_NAMES.get(name, name))
    except TypeError:
        raise InputError(f'the input "{port.name}" is a {port.type}, which is not an array of numbers.') from None


def _capacity_of(dtype: np.dtype[Any], *, is_whole: bool) -> _Capacity | None:
    """Give the range that a type holds. None for float32 and wider, to which any plain loop casts."""
    if dtype.kind in "iu":
        return _Capacity(float(np.iinfo(dtype).min), float(np.iinfo(dtype).max))
    if dtype == np.float16:
        most = _LARGEST_WHOLE_FLOAT16 if is_whole else float(np.finfo(dtype).max)
        return _Capacity(-most, most)
    if dtype.kind == "b":
        return _Capacity(0, 1)
    return None


def _accepts_shape(port: Any, shape: tuple[int, ...]) -> bool:
    """Whether an input takes that shape. An axis whose size is not a number takes any."""
    if len(port.shape) != len(shape):
        return False
    return all(size == wanted for size, wanted in zip(port.shape, shape, strict=True) if isinstance(size, int))


def _choose_shape(port: Any, leaf: Leaf) -> tuple[int, ...]:
    """Choose how one reading is fed: as a batch of one, flattened in a batch of one, or as it is."""
    for shape in ((1, *leaf.shape), (1, leaf.size), leaf.shape):
        if _accepts_shape(port, shape):
            return shape
    raise WrongInputSize(
        mismatch=f'the input "{port.name}" has the shape {port.shape}, and the reading has {list(leaf.shape)}',
        remedy="Check that the model was trained on this world, and exported for one reading at a time.",
    )


class Input:
    """One input of the graph, and the array of the reading that feeds it, which has the channels `span`."""

    def __init__(self, port: Any, leaf: Leaf, span: slice, normaliser: Normaliser | None) -> None:
        self.name = port.name
        self._dtype = dtype_of(port)
        self._span = span
        shape = _choose_shape(port, leaf)
        self.has_batch_axis = shape != leaf.shape
        self._shape = shape
        if self.has_batch_axis:
            self._shape = (-1, *shape[1:])
        is_normalised = normaliser is not None and normaliser.changes(span, leaf)
        self._capacity = _capacity_of(self._dtype, is_whole=leaf.dtype.kind != "f" and not is_normalised)
        self._check_type(leaf, is_normalised)

    def _check_type(self, leaf: Leaf, is_normalised: bool) -> None:
        """Refuse an input whose type would lose the reading's fractions, or cannot hold its stated range."""
        takes = f'the input "{self.name}" takes {self._dtype}'
        if self._dtype.kind != "f" and is_normalised:
            raise InputError(
                f"{takes}, which would lose the fractions that normalize gives. Leave normalize out, or export the "
                "model with a float input."
            )
        remedy = "Give the world the wrappers that it had in training, or export the model for this reading."
        if self._dtype.kind != "f" and leaf.dtype.kind == "f":
            raise InputError(f"{takes}, which would lose the fractions of a {leaf.dtype} reading. {remedy}")
        if self._capacity is None or is_normalised:
            return
        low, high = self._capacity
        bounds = np.append(leaf.low, leaf.high).astype(np.float64)
        # The largest float32 is how some worlds say "unbounded".
        stated = bounds[np.abs(bounds) < np.finfo(np.float32).max]
        if ((stated < low) | (stated > high)).any():
            raise InputError(
                f"{takes}, which holds {low:g} to {high:g}, and the reading runs from {bounds.min():g} to "
                f"{bounds.max():g}. {remedy}"
            )

    def overflowing_lanes(self, readings: Floats) -> list[int]:
        """List the lanes whose reading overflows the input's type. A stage or the world can leave its bounds."""
        if self._capacity is None:
            return []
        low, high = self._capacity
        values = readings[self._span]
        if low <= values.min() and values.max() <= high:
            return []
        is_lost = np.isfinite(values) & ((values < low) | (values > high))
        return np.flatnonzero(is_lost.any(axis=0)).tolist()

    def tensor(self, readings: Floats) -> NDArray[Any]:
        """Give its part of the readings, which are (channels, lanes), in the graph's own shape and type."""
        values = readings[self._span]
        channel_count, lane_count = values.shape
        if channel_count > _FEW_CHANNELS or lane_count < _MANY_LANES:
            return np.ascontiguousarray(values.T, self._dtype).reshape(self._shape)
        rows = np.empty((lane_count, channel_count), self._dtype)
        for channel, channel_values in enumerate(values):  # NumPy would loop over the short axis innermost.
            rows[:, channel] = channel_values
        return rows.reshape(self._shape)


def wire_inputs(ports: list[Any], reading: Signal, normaliser: Normaliser | None) -> list[Input]:
    """Match a graph's inputs with the reading's arrays: by name, unless there is only one of each."""
    if len(ports) == len(reading.parts) == 1:
        _, leaf, span = reading.parts[0]
        return [Input(ports[0], leaf, span, normaliser)]
    parts = {".".join(map(str, path)): (leaf, span) for path, leaf, span in reading.parts}
    unmatched = [port.name for port in ports if port.name not in parts]
    if unmatched or not ports:
        which = format_list(unmatched) if unmatched else "(none are left)"
        raise InputError(
            f"it is not clear what feeds the inputs {which}. An input is either named after a key of a Dict reading, "
            'or is recurrent and listed under state, as in state = { h = "h_out" }.'
        )
    return [Input(port, *parts[port.name], normaliser) for port in ports]
