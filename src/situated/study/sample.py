"""`[sample]`: arms drawn from distributions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from situated.core.arrays import Floats
from situated.core.component import Component, Table, parse
from situated.core.errors import InputError
from situated.core.fields import PerChannel, Sizes, numeric
from situated.core.keyed import stream_keys
from situated.core.limits import MOST_ARMS
from situated.core.text import format_value, truncate
from situated.core.times import is_time
from situated.study.changes import Parts, check_path, distinct, is_integer_parameter

_FORMS = (
    "{ uniform = [a, b] }, { log_uniform = [a, b] }, { choice = [...], weights = [...] } or { symbols = [...], "
    "redraw = p }"
)
_KEYS_OF_EACH_FORM = ({"uniform"}, {"log_uniform"}, {"choice"}, {"choice", "weights"}, {"symbols", "redraw"})

_Draw = Callable[[str], Floats]
"""A function from a stream's name to one uniform number in [0, 1) for each arm."""


class SampleSize(Component):
    """How many arms are drawn, and from which seed."""

    count: Annotated[int, numeric(whole=True, least=1, most=MOST_ARMS)]
    seed: Annotated[int, numeric(whole=True, least=0, most=2**40)] = 0


class Distribution(Component):
    """What the values of one path are drawn from."""

    uniform: PerChannel | None = None
    """The lower and upper end of a range."""
    log_uniform: PerChannel | None = None
    """The lower and upper end of a range, over which the logarithm is uniform."""
    choice: list[Any] | None = None
    """The values to choose among."""
    weights: Sizes | None = None
    """With `choice`, how likely each value is. By default they are equally likely."""
    symbols: list[Any] | None = None
    """The signal's symbols."""
    redraw: Annotated[float, numeric(least=0, most=1)] | None = None
    """With `symbols`, a code table: each maps to itself, or with this chance to one drawn uniformly."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.model_fields_set not in _KEYS_OF_EACH_FORM:
            raise ValueError(f"give one of {_FORMS}")
        if self.redraw is not None:
            self._check_symbols()
        elif self.choice is not None:
            self._check_choice(self.choice)
        else:
            self._check_range()
        return self

    def _check_symbols(self) -> None:
        if not self.symbols or not all(type(symbol) in (int, str) for symbol in self.symbols):
            raise ValueError("symbols must list the signal's symbols, by name or number")

    def _check_choice(self, choice: list[Any]) -> None:
        weights = self._weights_of(choice)
        if not (isinstance(weights, tuple) and len(weights) == len(choice) and any(weights)):
            raise ValueError("choice needs some values, and weights one number for each, not all zero")

    def _check_range(self) -> None:
        ends = self.ends
        if not (isinstance(ends, tuple) and len(ends) == 2 and ends[0] <= ends[1]):
            raise ValueError("a range is its lower and its upper end, such as [0.5, 2]")
        if self.log_uniform is not None and ends[0] <= 0:
            raise ValueError("log_uniform needs a range above 0")

    def _weights_of(self, choice: list[Any]) -> float | tuple[float, ...]:
        if self.weights is None:
            return (1,) * len(choice)
        return self.weights

    @property
    def ends(self) -> Any:
        """The lower and upper end of its range, or None if it is not a range."""
        return self.uniform if self.log_uniform is None else self.log_uniform

    def values(self, path: str, draw: _Draw, *, whole: bool) -> list[Any]:
        """Draw one value for each arm.

        Args:
            path: The path that is drawn, which names the streams.
            draw: The source of uniform numbers.
            whole: Whether the parameter takes whole numbers alone. A range then includes both of its ends.
        """
        if self.symbols and self.redraw is not None:
            return _draw_code_tables(path, draw, self.symbols, self.redraw)
        uniforms = draw(path)
        if self.choice is not None:
            edges = np.cumsum(self._weights_of(self.choice))
            places = np.searchsorted(edges, uniforms * edges[-1], side="right")
            return [self.choice[place] for place in places]
        return self._spread_over_range(path, uniforms, whole=whole)

    def _spread_over_range(self, path: str, uniforms: Floats, *, whole: bool) -> list[Any]:
        low, high = np.array(self.ends)
        if whole and (low % 1 or high % 1):
            raise InputError(f"{path} takes whole numbers, so its range must have whole ends.")
        stop = high + int(whole)  # Whole numbers are rounded down, so the last needs a range above it.
        interpolate = _interpolate_linearly if self.log_uniform is None else _interpolate_geometrically
        values: list[float] = np.minimum(interpolate(low, stop, uniforms), high).tolist()
        if whole:
            return [int(value) for value in values]
        return values


def _interpolate_linearly(low: float, high: float, shares: Floats) -> Floats:
    return low + shares * (high - low)


def _interpolate_geometrically(low: float, high: float, shares: Floats) -> Floats:
    return low * (high / low) ** shares


def _draw_code_tables(path: str, draw: _Draw, symbols: list[Any], redraw: float) -> list[dict[str, Any]]:
    """Draw for each arm a table from symbol to symbol, in which each is drawn anew with the chance `redraw`."""
    picks_by_symbol = []
    for place, symbol in enumerate(symbols):
        is_redrawn = draw(f"{path} {symbol} whether") < redraw
        redrawn_places = draw(f"{path} {symbol} which") * len(symbols)
        picks_by_symbol.append(np.where(is_redrawn, redrawn_places, place).astype(int))
    tables = []
    for picks in zip(*picks_by_symbol, strict=True):
        tables.append({str(symbol): symbols[pick] for symbol, pick in zip(symbols, picks, strict=True)})
    return tables


@dataclass(frozen=True)
class Sample:
    """A validated `[sample]`: `count` arms, each of which draws a value for every path."""

    count: int
    seed: int
    paths: dict[str, Distribution]

    def to_table(self) -> Table:
        """Give its table as a study would, with one dotted key for each path."""
        distributions = {path: distribution.to_table() for path, distribution in self.paths.items()}
        return {"count": self.count, "seed": self.seed, **distributions}

    def optional_parts(self) -> set[str]:
        """Give the paths of the parts that some choice adds, whether or not any arm happens to draw that choice."""
        return {
            path
            for path, distribution in self.paths.items()
            if any(isinstance(value, Mapping) for value in distribution.choice or ())
        }

    def own_draws(self, number: int) -> int:
        """Give the `own_draws` of one of its arms. It is above 0, and no arm of a sample with another seed has it."""
        return self.seed * MOST_ARMS + number + 1

    def changes(self, stack: Parts) -> list[dict[str, Any]]:
        """Draw each arm's changes to the `stack`, by dotted path.

        A value depends on the seed, its path and its arm's number alone, so adding arms or paths changes no value.
        """
        columns = {
            path: distribution.values(path, self._draw_uniforms, whole=is_integer_parameter(path, stack))
            for path, distribution in self.paths.items()
        }
        return [{path: values[number] for path, values in columns.items()} for number in range(self.count)]

    def extremes(self, stack: Parts) -> list[dict[str, Any]]:
        """List changes with each path at each end of its range, or at each choice, and the others as first drawn."""
        first_changes = self.changes(stack)[0]
        extremes = []
        for path, distribution in self.paths.items():
            if distribution.choice:
                values = distribution.choice
            elif distribution.ends is None:
                values = []
            elif is_integer_parameter(path, stack):
                values = [int(end) for end in distribution.ends]
            else:
                values = list(distribution.ends)
            extremes += [first_changes | {path: value} for value in values]
        return extremes

    def _draw_uniforms(self, stream: str) -> Floats:
        bits = stream_keys(f"sample {stream}", np.full(self.count, self.seed), np.arange(self.count))
        high_53_bits = bits >> np.uint64(11)
        return high_53_bits.astype(np.float64) * 2.0**-53


def sampled_paths(table: Mapping[str, Any]) -> Table:
    """Flatten a `[sample]`, so that it has one dotted key for each distribution."""
    return dict(distinct(_distributions_in(table, "")))


def _distributions_in(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and value.keys().isdisjoint(Distribution.study_keys()):
            yield from _distributions_in(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def parse_sample(table: Mapping[str, Any]) -> Sample:
    """Validate a `[sample]`."""
    paths = sampled_paths(table)
    size_keys = {key: paths.pop(key) for key in SampleSize.study_keys() if key in paths}
    size = parse(SampleSize, size_keys, "")
    for path, value in paths.items():
        if not isinstance(value, Mapping):
            raise InputError(f"{path} = {truncate(format_value(value))}: each path takes {_FORMS}.")
        check_path(path)
        ends = value.get("uniform", value.get("log_uniform"))
        if isinstance(ends, list) and any(map(is_time, ends)):
            raise InputError(f"{path}: a range takes no units. Give it in steps, or list the times under choice.")
    distributions = {path: parse(Distribution, value, path) for path, value in paths.items()}
    return Sample(size.count, size.seed, distributions)
