"""Drawn values: where a part of a stack holds distributions, and what each episode draws from them.

The loop, `wrap`, `[sample]` and the readers of evidence all get their values from `Draw.values`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from situated.core.arrays import Ints
from situated.core.component import Component, Table, parse
from situated.core.distributions import KINDS, Distribution, draw_shares
from situated.core.errors import InputError
from situated.core.fields import is_number, numeric
from situated.core.times import round_time

Keys = tuple[str | int, ...]
"""The keys and indices that lead from a part's table to one value in it, such as ("jitter", 1)."""

_LISTING_KEYS = (*KINDS, "symbols")
"""A table that has a list under one of these keys is drawn from."""
DISTRIBUTION_KEYS = frozenset({*_LISTING_KEYS, "weights", "redraw"})
_ROUNDING = 1e-9
"""An end of a range is a multiple of the spacing if it is within this share of one."""


class CodeTables(Component):
    """Random tables for `recode`."""

    symbols: list[Any]
    """The signal's symbols."""
    redraw: Annotated[float, numeric(least=0, most=1)]
    """Each symbol maps to itself, or with this chance to one drawn uniformly."""

    @model_validator(mode="after")
    def _check_symbols(self) -> Self:
        if not self.symbols or not all(type(symbol) in (int, str) for symbol in self.symbols):
            raise ValueError("symbols must list the signal's symbols, by name or number")
        return self

    def values(self, stream: str, seeds: Ints, tasks: Ints) -> list[Table]:
        """Draw a table from symbol to symbol for each episode."""
        symbols = self.symbols
        picks_by_symbol = []
        for place, symbol in enumerate(symbols):
            is_redrawn = draw_shares(f"{stream} {symbol} whether", seeds, tasks) < self.redraw
            redrawn_places = draw_shares(f"{stream} {symbol} which", seeds, tasks) * len(symbols)
            picks_by_symbol.append(np.where(is_redrawn, redrawn_places, place).astype(int))
        tables = []
        for picks in zip(*picks_by_symbol, strict=True):
            tables.append({str(symbol): symbols[pick] for symbol, pick in zip(symbols, picks, strict=True)})
        return tables

    def extremes(self) -> list[Table]:
        """List the table that changes nothing, and one that changes every symbol if any can be changed."""
        names = list(map(str, self.symbols))
        tables = [dict(zip(names, self.symbols, strict=True))]
        if self.redraw:
            tables.append(dict(zip(names, [*self.symbols[1:], self.symbols[0]], strict=True)))
        return tables


Source = Distribution | CodeTables
"""What a value is drawn from."""


def parse_source(table: Mapping[str, Any], path: str) -> Source:
    """Validate the distribution at a path."""
    if "symbols" in table:
        return parse(CodeTables, table, path)
    return parse(Distribution, table, path)


@dataclass(frozen=True)
class Draw:
    """One value of a stack that is drawn anew for each episode."""

    path: str
    """Its dotted path, which also keys its draws. An element of a list has its index, as in "sensor.delay.jitter.1"."""
    source: Source
    spacing: float | None = None
    """If the path takes only whole numbers or whole steps, the size of one in the path's unit."""

    def values(self, seeds: Ints, tasks: Ints) -> list[Any]:
        """Give each episode's value. `seeds` are those that key its draws, and both have the shape (episodes,)."""
        if isinstance(self.source, CodeTables):
            return self.source.values(self.path, seeds, tasks)
        shares = draw_shares(self.path, seeds, tasks)
        if self._counts is None:
            return self.source.values(shares)
        return self._from_counts(self._counts.values(shares, whole=True))

    def extremes(self) -> list[Any]:
        """List its least and its greatest value, or each choice that can be drawn."""
        if self._counts is None:
            return self.source.extremes()
        return self._from_counts(self._counts.extremes(whole=True))

    @property
    def varies(self) -> bool:
        """Whether two episodes can differ in it."""
        first, *others = self.extremes()
        return any(other != first for other in others)

    @property
    def is_numeric(self) -> bool:
        """Whether all its values are numbers. A choice may also be among words, lists or tables."""
        return all(map(is_number, self.extremes()))

    @property
    def is_continuous(self) -> bool:
        """Whether it varies over a whole range of numbers, so that no one value is ever likely."""
        is_listed = isinstance(self.source, CodeTables) or self.source.choice is not None
        return self.spacing is None and not is_listed and self.varies

    @cached_property
    def _counts(self) -> Distribution | None:
        """Its distribution in multiples of the spacing, or None if its values are drawn as they are written."""
        source = self.source
        if self.spacing is None or isinstance(source, CodeTables) or source.choice is not None:
            return None
        ((kind, pair),) = source.to_table().items()
        counts = np.divide(pair, self.spacing)
        if kind != "normal":
            if not np.allclose(np.rint(counts), counts, rtol=_ROUNDING, atol=0):
                raise InputError(self._ask_for_whole_ends())
            counts = np.rint(counts)
        return Distribution.model_validate({kind: counts.tolist()})

    def _ask_for_whole_ends(self) -> str:
        if self.spacing == 1:
            return f"{self.path} takes whole numbers, so its range must have whole ends."
        return f"{self.path} takes whole steps here, so the ends of its range must be multiples of {self.spacing:g}."

    def _from_counts(self, counts: list[int]) -> list[Any]:
        if self.spacing is None or self.spacing == 1:
            return counts
        value_of_count = {count: round_time(count * self.spacing) for count in set(counts)}
        return [value_of_count[count] for count in counts]


def list_corners(draws: Sequence[Draw]) -> Iterator[dict[str, Any]]:
    """List extreme values of some draws, by path. Every two of them meet at all four corners, and some sets repeat."""
    extremes = {draw.path: sorted(draw.extremes()) if draw.is_numeric else draw.extremes() for draw in draws}
    lowest = {path: values[0] for path, values in extremes.items()}
    highest = {path: values[-1] for path, values in extremes.items()}
    for path, values in extremes.items():
        for value in values:
            yield highest | {path: value}
            yield lowest | {path: value}


def find_distributions(part: Mapping[str, Any], *, is_users: bool = False) -> dict[Keys, Table]:
    """Find the distributions in the table of one part of a stack, at any depth.

    A stage's `start = { uniform = [...] }` is not among them, since the stage draws that by itself.

    Args:
        part: The part's table.
        is_users: Whether its values go to the user's code, which may take tables of its own. That is so wherever the
            part has an `entry`.
    """
    is_users = is_users or "entry" in part
    distributions: dict[Keys, Table] = {}
    for key, value in part.items():
        if not isinstance(value, dict | list) or (key == "start" and is_own_start(value)):
            continue
        if key == "kwargs" and isinstance(value, dict):
            distributions.update(_search_inside(value, (key,), is_users=is_users))
        else:
            distributions.update(_search(value, (key,), is_users=is_users))
    return distributions


def is_own_start(start: Any) -> bool:
    """Whether a stage's `start` is a range, from which the stage draws in a stream of its own."""
    return isinstance(start, Mapping) and set(start) == {"uniform"}


def _search(value: Any, keys: Keys, *, is_users: bool) -> Iterator[tuple[Keys, Table]]:
    if isinstance(value, dict) and _is_meant_to_be_drawn(value, is_users=is_users):
        yield keys, value
    elif isinstance(value, dict | list):
        yield from _search_inside(value, keys, is_users=is_users)


def _search_inside(values: Table | list[Any], keys: Keys, *, is_users: bool) -> Iterator[tuple[Keys, Table]]:
    items = values.items() if isinstance(values, dict) else enumerate(values)
    for key, item in items:
        if isinstance(item, dict | list):
            yield from _search(item, (*keys, key), is_users=is_users)


def _is_meant_to_be_drawn(table: Table, *, is_users: bool) -> bool:
    """Say whether a table is a distribution. Outside the user's own keys a misspelt one counts, so that it is named."""
    listing_keys = [str(key) for key, value in table.items() if isinstance(value, list)]
    if any(key in _LISTING_KEYS for key in listing_keys):
        return not is_users or table.keys() <= DISTRIBUTION_KEYS
    return not is_users and any(get_close_matches(key, KINDS) for key in listing_keys)


def join_path(part: str, keys: Keys) -> str:
    """Give the dotted path of a value in a part."""
    return ".".join([part, *map(str, keys)])


def put_values(part: Mapping[str, Any], values: Mapping[Keys, Any]) -> Table:
    """Copy a part's table with some values in place of its distributions. The original stays as it is."""
    table = dict(part)
    for keys, value in values.items():
        container: Any = table
        for key in keys[:-1]:
            container[key] = container[key].copy()
            container = container[key]
        container[keys[-1]] = value
    return table
