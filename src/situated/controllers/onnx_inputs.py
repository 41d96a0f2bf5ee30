"""Feeding a reading to a graph's inputs, in their shapes and never in a type that loses it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.controllers.base import WrongInputSize
from situated.controllers.normaliser import Normaliser
from situated.core.arrays import Floats
from situated.core.errors import InputError, listing
from situated.core.signals import Signal
from situated.core.structure import Leaf

_LARGEST_WHOLE_FLOAT16 = 2048  # beyond it, float16 skips whole numbers


def dtype_of(port: Any) -> np.dtype[Any]:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype({"float": "float32", "double": "float64"}.get(name, name))
    except TypeError:
        raise InputError(f'the input "{port.name}" is a {port.type}, which is not an array of numbers.') from None


def _limits(dtype: np.dtype[Any], *, is_whole: bool) -> tuple[float, float] | None:
    """The range that a type holds. None for float32 and wider, to which any plain loop casts."""
    if dtype.kind in "iu":
        return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
    if dtype == np.float16:
        most = _LARGEST_WHOLE_FLOAT16 if is_whole else float(np.finfo(dtype).max)
        return -most, most
    return (0, 1) if dtype.kind == "b" else None


_FEW_CHANNELS, _MANY_LANES = 8, 1024


class Input:
    """One input of the graph, and the channels of the reading that feed it."""

    def __init__(self, port: Any, leaf: Leaf, span: slice, normaliser: Normaliser | None) -> None:
        self.name, self._dtype, self._span, shape = port.name, dtype_of(port), span, leaf.shape

        def fits(wanted: tuple[int, ...]) -> bool:
            return len(port.shape) == len(wanted) and all(
                not isinstance(size, int) or size == own for size, own in zip(port.shape, wanted, strict=True)
            )

        forms = [form for form in ((1, *shape), (1, span.stop - span.start), shape) if fits(form)]
        if not forms:
            raise WrongInputSize(
                f'the input "{port.name}" has the shape {port.shape}, and the reading has {list(shape)}. '
                "Check that the model was trained on this world, and exported for one reading at a time."
            )
        self.has_batch_axis = forms[0] != shape
        self._shape = (-1, *forms[0][1:]) if self.has_batch_axis else shape
        is_normalised = normaliser is not None and normaliser.changes(span, leaf)
        self._limits = _limits(self._dtype, is_whole=leaf.dtype.kind != "f" and not is_normalised)
        self._check_type(leaf, is_normalised)

    def _check_type(self, leaf: Leaf, is_normalised: bool) -> None:
        takes = f'the input "{self.name}" takes {self._dtype}'
        if self._dtype.kind != "f" and is_normalised:
            raise InputError(
                f"{takes}, which would lose the fractions that normalize gives. Leave normalize out, or export the "
                "model with a float input."
            )
        remedy = "Give the world the wrappers that it had in training, or export the model for this reading."
        if self._dtype.kind != "f" and leaf.dtype.kind == "f":
            raise InputError(f"{takes}, which would lose the fractions of a {leaf.dtype} reading. {remedy}")
        if self._limits is None or is_normalised:
            return
        bounds = np.append(leaf.low, leaf.high).astype(np.float64)
        stated = bounds[np.abs(bounds) < np.finfo(np.float32).max]  # which is how some worlds say "unbounded"
        if ((stated < self._limits[0]) | (stated > self._limits[1])).any():
            raise InputError(
                f"{takes}, which holds {self._limits[0]:g} to {self._limits[1]:g}, and the reading runs from "
                f"{bounds.min():g} to {bounds.max():g}. {remedy}"
            )

    def overflows(self, x: Floats) -> list[int]:
        """The lanes whose reading it cannot hold. A stage, or the world itself, can leave the stated bounds."""
        if self._limits is None:
            return []
        own = x[self._span]
        if self._limits[0] <= own.min() and own.max() <= self._limits[1]:
            return []
        lost = np.isfinite(own) & ((own < self._limits[0]) | (own > self._limits[1]))
        return np.flatnonzero(lost.any(axis=0)).tolist()

    def __call__(self, x: Floats) -> NDArray[Any]:
        own = x[self._span]
        if len(own) > _FEW_CHANNELS or own.shape[1] < _MANY_LANES:
            return np.ascontiguousarray(own.T, self._dtype).reshape(self._shape)
        rows = np.empty(own.shape[::-1], self._dtype)
        for channel, values in enumerate(own):  # NumPy would loop over the short axis innermost
            rows[:, channel] = values
        return rows.reshape(self._shape)


def wire_inputs(ports: list[Any], reading: Signal, normaliser: Normaliser | None) -> list[Input]:
    if len(ports) == len(reading.parts) == 1:
        return [Input(ports[0], *reading.parts[0][1:], normaliser)]
    parts = {".".join(map(str, path)): (leaf, span) for path, leaf, span in reading.parts}
    strays = [port.name for port in ports if port.name not in parts]
    if strays or not ports:
        raise InputError(
            f"it is not clear what feeds the inputs {listing(strays) or '(none are left)'}. An input is either named "
            'after a key of a Dict reading, or is recurrent and listed under state, as in state = { h = "h_out" }.'
        )
    return [Input(port, *parts[port.name], normaliser) for port in ports]
