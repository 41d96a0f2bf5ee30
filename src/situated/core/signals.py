"""Signals: how a world's own values map to the flat float64 channels that stages work on."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask, broadcast_to_channels
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.core.structure import Leaf, LeafPath, Structure, leaves_of, nest_values, reorder_keys
from situated.core.text import format_value

_LARGEST_WHOLE = 2**62
"""The cap on an integer channel. As a float, the largest int64 would round up to a value that does not fit."""
_RANGE_TOLERANCE = 1e-6
"""How near a value must be to an end of its range to count as inside, relative to that end."""


class SignalPart(NamedTuple):
    """One array of a signal, with its place in the structure and among the channels."""

    path: LeafPath
    leaf: Leaf
    span: slice


@dataclass(frozen=True, eq=False)
class Signal:
    """The layout of a state, a reading, a command or a goal.

    A world's own value is an array, or dicts and tuples of arrays. The engine flattens those, one after another, into
    `width` channels. Below, `x` is such a flat value, of shape (width, lanes), and a property that is an array has
    the shape (width,).
    """

    structure: Structure
    names: tuple[str, ...] = ()
    """Channel names, where the world has them."""
    symbols: Mapping[str, int] = field(default_factory=dict)
    """The named values of a discrete signal."""
    has_neutral: bool = True
    """Whether zero means "do nothing"."""
    at_rest: Floats | None = None
    """What means "do nothing", where that is not zero."""
    key_order: Structure | None = None
    """The structure with its keys in the order in which the world gives them. Channels keep `structure`'s order."""

    @cached_property
    def parts(self) -> list[SignalPart]:
        """Its arrays, in the order of the channels."""
        parts = []
        offset = 0
        for path, leaf in leaves_of(self.structure):
            parts.append(SignalPart(path, leaf, slice(offset, offset + leaf.size)))
            offset += leaf.size
        return parts

    @cached_property
    def width(self) -> int:
        """The number of channels."""
        return sum(part.leaf.size for part in self.parts)

    @cached_property
    def neutral(self) -> Floats:
        """The value that means "do nothing"."""
        return np.zeros(self.width) if self.at_rest is None else self.at_rest

    @cached_property
    def low(self) -> Floats:
        """Each channel's lower bound."""
        return self._per_channel(lambda leaf: leaf.low, float)

    @cached_property
    def high(self) -> Floats:
        """Each channel's upper bound."""
        return self._per_channel(lambda leaf: leaf.high, float)

    @cached_property
    def discrete(self) -> Mask:
        """Whether each channel's values name alternatives."""
        return self._per_channel(lambda leaf: leaf.discrete, bool)

    @cached_property
    def is_integer(self) -> Mask:
        """Whether the world keeps each channel as an integer or a boolean."""
        return self._per_channel(lambda leaf: leaf.dtype.kind in "iub", bool)

    @cached_property
    def has_integers(self) -> bool:
        return bool(self.is_integer.any())

    @cached_property
    def is_image(self) -> Mask:
        """Whether each channel belongs to an image."""
        return self._per_channel(lambda leaf: leaf.is_image, bool)

    @cached_property
    def vector_shape(self) -> tuple[int] | None:
        """The shape (width,) if the signal is one vector or one number, and otherwise None."""
        if isinstance(self.structure, Leaf) and len(self.structure.shape) <= 1:
            return (self.width,)
        return None

    @cached_property
    def _capacity(self) -> tuple[Floats, Floats]:
        """The least and the most that each channel's dtype holds without wrapping around, each of shape (width, 1)."""
        least = self._per_channel(lambda leaf: _limits_of(leaf.dtype)[0], float)
        most = self._per_channel(lambda leaf: _limits_of(leaf.dtype)[1], float)
        return least[:, None], most[:, None]

    def _per_channel(self, value_of: Callable[[Leaf], Any], dtype: type) -> NDArray[Any]:
        values = [np.broadcast_to(value_of(part.leaf), part.leaf.shape).ravel() for part in self.parts]
        return np.concatenate(values).astype(dtype)

    def repeat(self, count: int) -> "Signal":
        """Make the signal that holds `count` values of this one, along a new first axis of each of its arrays."""
        at_rest = None if self.at_rest is None else np.tile(self.at_rest, count)
        leaves = (replace(part.leaf, shape=(count, *part.leaf.shape)) for part in self.parts)
        return replace(self, structure=nest_values(self.structure, leaves), names=(), at_rest=at_rest)

    # What a study says of a signal.

    def select_channels(self, channels: Sequence[int | str] | None) -> tuple[int, ...]:
        """Turn a study's `channels` into indices.

        Args:
            channels: Indices, channel names, or the dotted keys of a Dict reading. None stands for all.

        Raises:
            InputError: If a channel is unknown, or is named twice.
        """
        if channels is None:
            return tuple(range(self.width))
        by_name = self._channels_by_name()
        indices: list[int] = []
        for channel in channels:
            if isinstance(channel, str):
                if channel not in by_name:
                    raise self._unknown_channel(channel, by_name)
                indices += by_name[channel]
            elif isinstance(channel, int) and not 0 <= channel < self.width:
                raise InputError(f"channels: there is no channel {channel}. Use 0 to {self.width - 1}.")
            else:
                indices.append(channel)
        if len(set(indices)) < len(indices):
            raise InputError(f"channels = {format_value(channels)} names a channel twice. Name each once.")
        return tuple(indices)

    def _channels_by_name(self) -> dict[str, list[int]]:
        """Give the indices under each channel's name, and under each dotted key at every depth of the structure."""
        by_name = {name: [index] for index, name in enumerate(self.names)}
        for path, _, span in self.parts:
            for depth in range(1, len(path) + 1):
                key = ".".join(map(str, path[:depth]))
                by_name.setdefault(key, []).extend(range(span.start, span.stop))
        return by_name

    def _unknown_channel(self, name: str, by_name: dict[str, list[int]]) -> InputError:
        remedy = f"Indices run to {self.width - 1}."
        if by_name:
            return InputError(f"channels: {unknown_name_error('channel', name, by_name)} {remedy}")
        return InputError(f'channels: there is no "{name}": these have no names. {remedy}')

    def parse_symbol(self, symbol: str | float) -> float:
        """Give the number for a symbol, which may be given by name, as a number, or as a number in a TOML key."""
        if isinstance(symbol, str) and symbol in self.symbols:
            return float(self.symbols[symbol])
        with suppress(ValueError, OverflowError):
            value = float(symbol)
            if math.isfinite(value):
                return value
        if self.symbols:
            raise unknown_name_error("symbol", symbol, self.symbols)
        raise InputError(f"{format_value(symbol)} is not a finite number, and this signal has no named symbols.")

    def parse_values(self, key: str, value: Any, channels: Sequence[int]) -> Floats:
        """Turn a declared value of the signal itself, such as a fill or a command, into one number per channel.

        Args:
            key: The study's key, for errors.
            value: One number or symbol for all of the `channels`, or a tuple with one for each.
            channels: The indices of the channels that it is for.

        Raises:
            InputError: If it has the wrong length, or is no value of a discrete channel.
        """
        numbers: float | tuple[float, ...]
        try:
            numbers = tuple(map(self.parse_symbol, value)) if isinstance(value, tuple) else self.parse_symbol(value)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        values = broadcast_to_channels(key, numbers, len(channels))
        for channel, number in zip(channels, values, strict=True):
            if self.discrete[channel] and not self.is_symbol(channel, number):
                raise InputError(
                    f"{key}: {number:g} is not a value of this signal. Use {self.describe_choices(channel)}."
                )
        return values

    def describe_missed_range(self, values: Floats, channels: Ints) -> str:
        """Describe the range of the first of a command's `channels` whose value lies outside it. Empty if none does."""
        for value, channel in zip(values.tolist(), channels.tolist(), strict=True):
            low = self.low[channel]
            high = self.high[channel]
            if not (low <= value <= high or np.isclose(value, [low, high], rtol=_RANGE_TOLERANCE, atol=0).any()):
                return f"the range of the command's channel {channel}, {low:g} to {high:g}"
        return ""

    def is_symbol(self, channel: int, number: float) -> bool:
        """Whether a number is whole, and within the channel's range."""
        return bool(self.low[channel] <= number <= self.high[channel] and number == round(number))

    def describe_choices(self, channel: int) -> str:
        """Describe the values that a discrete channel takes, for a message."""
        if self.symbols:
            return "one of " + format_list(f"{name} ({number})" for name, number in self.symbols.items())
        return f"a whole number from {self.low[channel]:g} to {self.high[channel]:g}"

    # From flat channels to the world's own form.

    def round_integers(self, x: Floats, low: Floats | None = None, high: Floats | None = None) -> Floats:
        """Round the integer channels of `x`, and keep them from wrapping around. Other channels are unchanged.

        If `low` and `high` are given, of shape (width, 1), the integer channels are also held between them.
        """
        if not self.has_integers:
            return x
        rounded = np.rint(x)
        if low is not None:
            rounded = np.clip(rounded, low, high)
        rounded = rounded.clip(*self._capacity)
        if len(self.parts) == 1:
            return rounded
        return np.where(self.is_integer[:, None], rounded, x)

    def round_to_dtype(self, x: Floats) -> Floats:
        """Round `x` to the precision of the world's own arrays. It stays flat, and of float64."""
        return np.concatenate([x[span].astype(leaf.dtype) for _, leaf, span in self.parts], dtype=np.float64)

    def as_batch(self, x: Floats) -> Any:
        """Copy `x` into one value in the world's own structure and dtype, with the episode axis first."""
        arrays = [x[span].T.astype(leaf.dtype).reshape(-1, *leaf.shape) for _, leaf, span in self.parts]
        return self._assemble(arrays)

    def as_rows(self, x: Floats) -> Sequence[Any]:
        """Copy `x` into one value for each lane, in the world's own structure and dtype."""
        if isinstance(self.structure, Leaf):
            return self.structure.as_rows(x)
        columns = [leaf.as_rows(x[span]) for _, leaf, span in self.parts]
        return [self._assemble(row) for row in zip(*columns, strict=True)]

    def _assemble(self, arrays: Sequence[Any]) -> Any:
        value = nest_values(self.structure, iter(arrays))
        if self.key_order is None:
            return value
        return reorder_keys(value, self.key_order)


def _limits_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return limits.min, min(limits.max, _LARGEST_WHOLE)
    if dtype.kind == "b":
        return 0, 1
    return -math.inf, math.inf


def vector_signal(width: int, names: tuple[str, ...] = ()) -> Signal:
    """Make the signal of one unbounded float64 vector."""
    return Signal(Leaf((width,), np.dtype(np.float64)), names)
