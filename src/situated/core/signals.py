"""Signals: how a world's own values map to the flat float64 channels that stages work on."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, spread
from situated.core.errors import InputError, listing, unknown
from situated.core.structure import Leaf, Structure, built, leaves_of, reordered
from situated.core.text import brief, spell

_LARGEST = 2**63


class Misshapen(ValueError):
    """A value from user code does not fit its signal."""


class WrongShape(Misshapen):
    """The fault is in the value as a whole, not in one episode's part of it."""


@dataclass(frozen=True, eq=False)
class Signal:
    structure: Structure
    names: tuple[str, ...] = ()
    """Channel names, where the world has them."""
    symbols: Mapping[str, int] = field(default_factory=dict)
    has_neutral: bool = True
    """Whether zero means "do nothing"."""
    at_rest: Floats | None = None
    """What means "do nothing", where that is not zero."""
    key_order: Structure | None = None
    """The structure with its keys in the order in which the world gives them. Channels keep `structure`'s order."""

    @cached_property
    def parts(self) -> list[tuple[tuple[Any, ...], Leaf, slice]]:
        """Each leaf with its path in the structure and its channels."""
        parts, offset = [], 0
        for path, leaf in leaves_of(self.structure):
            parts.append((path, leaf, slice(offset, offset + leaf.size)))
            offset += leaf.size
        return parts

    @cached_property
    def neutral(self) -> Floats:
        return np.zeros(self.width) if self.at_rest is None else self.at_rest

    @cached_property
    def width(self) -> int:
        return sum(leaf.size for _, leaf, _ in self.parts)

    def _per_channel(self, value_of: Callable[[Leaf], Any], dtype: type) -> NDArray[Any]:
        values = [np.broadcast_to(value_of(leaf), leaf.shape).ravel() for _, leaf, _ in self.parts]
        return np.concatenate(values).astype(dtype)

    @cached_property
    def low(self) -> Floats:
        return self._per_channel(lambda leaf: leaf.low, float)

    @cached_property
    def high(self) -> Floats:
        return self._per_channel(lambda leaf: leaf.high, float)

    @cached_property
    def discrete(self) -> NDArray[np.bool_]:
        return self._per_channel(lambda leaf: leaf.discrete, bool)

    @cached_property
    def whole(self) -> NDArray[np.bool_]:
        return self._per_channel(lambda leaf: leaf.dtype.kind in "iub", bool)

    @cached_property
    def _vector_shape(self) -> tuple[int] | None:
        return (self.width,) if isinstance(self.structure, Leaf) and len(self.structure.shape) <= 1 else None

    @cached_property
    def any_whole(self) -> bool:
        return bool(self.whole.any())

    @cached_property
    def _capacity(self) -> tuple[Floats, Floats]:
        """What each channel's dtype can hold without wrapping around."""

        def limits(leaf: Leaf) -> tuple[float, float]:
            if leaf.dtype.kind in "iu":
                return np.iinfo(leaf.dtype).min, min(np.iinfo(leaf.dtype).max, 2**62)
            return (0, 1) if leaf.dtype.kind == "b" else (-math.inf, math.inf)

        low = self._per_channel(lambda leaf: limits(leaf)[0], float)
        return low[:, None], self._per_channel(lambda leaf: limits(leaf)[1], float)[:, None]

    @cached_property
    def images(self) -> NDArray[np.bool_]:
        return self._per_channel(lambda leaf: leaf.is_image, bool)

    def repeated(self, count: int) -> "Signal":
        """`count` values of this signal, along a new first axis of each of its arrays."""
        at_rest = None if self.at_rest is None else np.tile(self.at_rest, count)
        leaves = (replace(leaf, shape=(count, *leaf.shape)) for _, leaf, _ in self.parts)
        return replace(self, structure=built(self.structure, leaves.__next__), names=(), at_rest=at_rest)

    def select(self, channels: Sequence[int | str] | None) -> tuple[int, ...]:
        """Indices for a `channels` value: indices, channel names or the keys of a Dict reading."""
        if channels is None:
            return tuple(range(self.width))
        named: dict[str, list[int]] = {name: [index] for index, name in enumerate(self.names)}
        for path, _, span in self.parts:
            for depth in range(1, len(path) + 1):
                named.setdefault(".".join(map(str, path[:depth])), []).extend(range(span.start, span.stop))
        chosen: list[int] = []
        for channel in channels:
            if isinstance(channel, str) and channel not in named:
                problem = (
                    unknown("channel", channel, named) if named else f'there is no "{channel}": these have no names.'
                )
                raise InputError(f"channels: {problem} Indices run to {self.width - 1}.")
            if isinstance(channel, int) and not 0 <= channel < self.width:
                raise InputError(f"channels: there is no channel {channel}. Use 0 to {self.width - 1}.")
            chosen += named[channel] if isinstance(channel, str) else [channel]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"channels = {spell(channels)} names a channel twice. Name each once.")
        return tuple(chosen)

    def number(self, symbol: str | float) -> float:
        """The number for a symbol, which may be given by name, as a number, or as a number in a TOML key."""
        if isinstance(symbol, str) and symbol in self.symbols:
            return float(self.symbols[symbol])
        try:
            if math.isfinite(value := float(symbol)):
                return value
        except (ValueError, OverflowError):
            pass
        if self.symbols:
            raise unknown("symbol", symbol, self.symbols)
        raise InputError(f"{spell(symbol)} is not a finite number, and this signal has no named symbols.")

    def values(self, key: str, value: Any, channels: Sequence[int]) -> Floats:
        """A declared value of the signal itself (a fill, a command), one per channel."""
        try:
            numbers = [self.number(item) for item in (value if isinstance(value, tuple) else [value])]
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        values = spread(key, tuple(numbers) if isinstance(value, tuple) else numbers[0], len(channels))
        for channel, number in zip(channels, values, strict=True):
            if self.discrete[channel] and not self.is_symbol(channel, number):
                raise InputError(f"{key}: {number:g} is not a value of this signal. Use {self.choices(channel)}.")
        return values

    def range_missed(self, values: Floats, channels: Ints) -> str:
        """In words, the range of the first of a command's `channels` whose value lies outside it, if any does."""
        for value, channel in zip(values.tolist(), channels.tolist(), strict=True):
            low, high = self.low[channel], self.high[channel]
            if not (low <= value <= high or np.isclose(value, [low, high], rtol=1e-6, atol=0).any()):
                return f"the range of the command's channel {channel}, {low:g} to {high:g}"
        return ""

    def is_symbol(self, channel: int, number: float) -> bool:
        return bool(self.low[channel] <= number <= self.high[channel] and number == round(number))

    def choices(self, channel: int) -> str:
        if self.symbols:
            return "one of " + listing(f"{name} ({number})" for name, number in self.symbols.items())
        return f"a whole number from {self.low[channel]:g} to {self.high[channel]:g}"

    def rounded(self, x: Floats, low: Floats | None = None, high: Floats | None = None) -> Floats:
        """`x` with its integer channels rounded, kept from wrapping around, and held between `low` and `high`."""
        if not self.any_whole:
            return x
        whole = np.clip(np.rint(x) if low is None else np.clip(np.rint(x), low, high), *self._capacity)
        return whole if len(self.parts) == 1 else np.where(self.whole[:, None], whole, x)

    def in_own_dtype(self, x: Floats) -> Floats:
        """`x` rounded to the precision of the world's own arrays."""
        return np.concatenate([x[span].astype(leaf.dtype) for _, leaf, span in self.parts], dtype=np.float64)

    def as_batch(self, x: Floats) -> Any:
        """A copy in the world's own structure and dtype, with the episode axis first."""
        return self._assemble([x[span].T.astype(leaf.dtype).reshape(-1, *leaf.shape) for _, leaf, span in self.parts])

    def _assemble(self, leaves: Sequence[Any]) -> Any:
        value = built(self.structure, iter(leaves).__next__)
        return value if self.key_order is None else reordered(value, self.key_order)

    def as_rows(self, x: Floats) -> Sequence[Any]:
        """A copy of each lane's value in the world's own structure and dtype."""
        if isinstance(self.structure, Leaf):
            return self.structure.as_rows(x)
        columns = [leaf.as_rows(x[span]) for _, leaf, span in self.parts]
        return [self._assemble(row) for row in zip(*columns, strict=True)]

    def write_row(self, value: Any, rows: Floats, lane: int) -> None:
        """As `write` into one row, and quicker for the forms that most code gives. It is called for every step."""
        if (form := type(value)) is np.ndarray:
            if value.shape == self._vector_shape and value.dtype.kind in "fiub":
                rows[lane] = value
                return
        elif (form is float or (form is int and -_LARGEST < value < _LARGEST)) and self._vector_shape == (1,):
            rows[lane, 0] = value
            return
        self.write(value, rows[lane])

    def write(self, value: Any, out: Floats) -> None:
        """Copy a value from user code into `out`: (channels,) for one episode, or (episodes, channels) for a batch."""
        batch = out.shape[:-1]
        for path, leaf, span in self.parts:
            array = self._array_at(value, path)
            wanted = (*batch, *leaf.shape)
            if array.shape != wanted and not _says_the_same(array.shape, leaf, batch):
                raise WrongShape(_wrong_shape(array.shape, leaf.shape, batch))
            out[..., span] = array.reshape(*batch, leaf.size)

    def _array_at(self, value: Any, path: tuple[Any, ...]) -> NDArray[Any]:
        try:
            for key in path:
                value = value[key]
        except (LookupError, TypeError):
            raise Misshapen(f"a value without the part {spell(path)}") from None
        try:
            array = np.asarray(value)
            if array.dtype.kind == "U" and self.symbols:
                array = np.array([self.symbols[name] for name in array.ravel()]).reshape(array.shape)
        except (ValueError, KeyError):
            array = np.asarray(None)
        if array.dtype.kind not in "fiub":
            hint = " (if it is the pair (action, state), return its first item)" if isinstance(value, tuple) else ""
            shown = repr(value) if value is None or isinstance(value, str) else f"a {type(value).__name__}"
            raise Misshapen(f"{brief(shown, 40)} where {self.choices(0) if self.symbols else 'numbers'} belonged{hint}")
        return array


def _says_the_same(got: tuple[int, ...], leaf: Leaf, batch: tuple[int, ...]) -> bool:
    """A single number may come with or without an axis of its own."""
    return got in (batch, (*batch, 1)) if leaf.size == 1 else (*got, 1) == (*batch, *leaf.shape)


def _wrong_shape(got: tuple[int, ...], leaf: tuple[int, ...], batch: tuple[int, ...]) -> str:
    if not batch:
        return f"shape {got} where {leaf} belonged"
    # The batch's size stays out of the text, so that one fault is one reason.
    found = ("n", *got[1:]) if got[:1] == batch else got
    return f"shape {found} where {('n', *leaf)} belonged, for n episodes".replace("'", "")


def vector(width: int, names: tuple[str, ...] = ()) -> Signal:
    return Signal(Leaf((width,), np.dtype(np.float64)), names)
