"""What the formats share: finding the wanted columns, and the frame that each gives.

It has the column `LINE`, and channel i of a wanted column as "column\\0i".
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase

import polars as pl

from situated.core.errors import InputError, unknown
from situated.logs.joints import JointOrder
from situated.logs.layout import Layout
from situated.logs.losses import Losses

LINE = "$line"
CELLS_AT_ONCE = 600_000


@dataclass(frozen=True)
class Request:
    """What is wanted of a file. With no `columns`, it is all of them."""

    columns: Sequence[str] = ()
    layout: Layout = field(default_factory=Layout)
    optional: Collection[str] = ()
    numbers: Collection[str] = ()
    """The columns that are to hold only numbers."""
    warnings: list[str] = field(default_factory=list)
    """For the reader to add to."""
    joints: JointOrder = field(default_factory=JointOrder)
    """One for all of a log's files."""
    losses: Losses = field(default_factory=Losses)
    """For the reader to fill in."""
    units: dict[str, str] = field(default_factory=dict)
    """For the reader to fill in, by column, where the file states them apart from the names."""
    blended: Collection[str] = ()
    """The columns that are interpolated between their own messages, and not held, on another topic's rows."""
    hash_begins_a_comment: bool = False
    """Whether a line such as `#0.5,1` is a comment. In a log it is a row, since it may be of a trial."""

    def note_units(self, places: Mapping[str, Sequence[int]], units: Sequence[str]) -> None:
        """From the `places` of the columns, and a row of `units`."""
        for column, channels in places.items():
            if channels and channels[0] < len(units):
                self.units[column] = units[channels[0]]

    def indices(self, name: str) -> list[int]:
        """The entries of a list that are wanted one by one, as in `q[0]`."""
        pattern = re.compile(rf"{re.escape(plain_name(name))}\[(\d{{1,9}})\]")
        return sorted({int(found[1]) for column in self.columns if (found := pattern.match(plain_name(column)))})


def plain_name(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").split()).casefold()


def _matches(column: str, header: Sequence[str]) -> list[int]:
    """Where a column is: by its name in any letter case, or as the numbered channels that `export` writes."""
    found = [place for place, name in enumerate(header) if name == column] or [
        place for place, name in enumerate(header) if plain_name(name) == plain_name(column)
    ]
    if len(found) > 1:
        raise InputError(f'it has {len(found)} columns named "{column}". Rename all but one, or give its letter.')
    places = {plain_name(name): place for place, name in enumerate(header)}
    while not found or plain_name(header[found[0]]) != plain_name(column):
        if (channel := f"{plain_name(column)}_{len(found)}") not in places:
            break
        found.append(places[channel])
    return found


def letter_of(place: int) -> str:
    """A spreadsheet's name for the column in this place, from 0."""
    earlier, last = divmod(place, len(ascii_uppercase))
    return (letter_of(earlier - 1) if earlier else "") + ascii_uppercase[last]


def distinct_names(header: Sequence[str]) -> list[str]:
    """A column that has no name, as pandas' index has none, or that shares its name, goes by its letter."""
    counts, taken = Counter(header), set(map(plain_name, header))
    names = []
    for place, name in enumerate(header):
        if not name.strip() or counts[name] > 1:
            name = letter_of(place)
            while plain_name(name) in taken:
                name += "_"
        names.append(name)
    return names


def locate(request: Request, header: Sequence[str]) -> dict[str, list[int]]:
    """The places of each wanted column's channels."""
    names = distinct_names(header)
    if not request.columns:
        return {name: [place] for place, name in enumerate(names)}
    places = {column: _matches(column, header) for column in request.columns}
    for column in request.columns:
        if not places[column] and column in names:
            places[column] = [names.index(column)]
        if not places[column] and column not in request.optional:
            raise unknown("column", column, filter(None, header), most=24)
    return places


def split_channels(column: str, values: pl.Series, lines: pl.Series) -> Iterable[pl.Series]:
    if not values.dtype.is_nested():
        return [values.alias(f"{column}\0{0}")]
    if isinstance(values.dtype, pl.Struct) or values.dtype.inner.is_nested():  # type: ignore[attr-defined]
        raise InputError(f'"{column}" holds more than a list of numbers. Name a part of it, as in "{column}[0]".')
    values = values.arr.to_list() if isinstance(values.dtype, pl.Array) else values
    lengths = values.list.len().replace(0, None)
    widths = lengths.drop_nulls().unique(maintain_order=True).to_list()
    if len(widths) > 1:
        first, second = (lines.filter(lengths == width)[0] for width in widths[:2])
        raise InputError(
            f'"{column}" has {widths[0]} numbers in row {first}, and {widths[1]} in row {second}. Give each as many.'
        )
    return [values.list.get(channel, null_on_oob=True).alias(f"{column}\0{channel}") for channel in range(sum(widths))]
