"""A table that gives a time and then some numbers in each row, such as a target's profile."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.cells import Cells
from situated.logs.columns import LINE, Request, letter_of
from situated.logs.formats import batches, format_of
from situated.logs.layout import Layout
from situated.logs.units import names_a_time, stated_unit

_NO_ROWS = "it has no rows of numbers. Save it as CSV, with a time and a target in each row."


class Points(NamedTuple):
    times: Floats
    """In seconds."""
    values: Floats
    """A row for each time."""


def _read_rows(path: Path, request: Request, most_rows: int) -> pl.DataFrame:
    if format_of(path).open:
        raise InputError("it is a recording with topics. Save the target as CSV, with a time and a value in each row.")
    frames: list[pl.DataFrame] = []
    for frame in filter(len, batches([path], request)):
        frames.append(frame)
        if sum(map(len, frames)) > most_rows:
            raise InputError(f"it has more than {most_rows:,} rows, the limit. Thin it out.")
    if not frames:
        raise InputError(_NO_ROWS)
    return pl.concat(frames, how="diagonal_relaxed")


def _is_blank(cells: pl.Series) -> bool:
    return bool((cells.cast(pl.String).str.strip_chars().fill_null("") == "").all())


def _column(key: str) -> str:
    return key.rpartition("\0")[0]


def _time_and_values(rows: pl.DataFrame) -> list[str]:
    """Their keys among the rows, without an index before the times or empty columns after the values."""
    keys = [key for key in rows.columns if not key.startswith("$")]
    while keys and _is_blank(rows[keys[-1]]):
        keys.pop()
    if len(keys) < 2:
        raise InputError(f"line {rows[LINE][0]} is not a time and then a number for each output.")
    first, second = map(_column, keys[:2])
    is_unnamed = first == letter_of(0) and second != letter_of(1)
    counts_rows = np.array_equal(rows[keys[0]].cast(pl.String), np.arange(rows.height).astype(str))
    if is_unnamed and names_a_time(second):
        return keys[1:]
    if is_unnamed and counts_rows:
        raise InputError("its first column has no name, and only counts the rows. Make that the time.")
    if re.search(r"(?i)(^|[\W_])steps?\W*$", first):
        raise InputError(f'its first column is "{brief(first)}". Make that the time in seconds.')
    return keys


def read_points(path: Path, most_rows: int) -> Points:
    """The times are in seconds, unless the file gives another unit."""
    request = Request(hash_begins_a_comment=True)
    rows = _read_rows(path, request, most_rows)
    time_key, *value_keys = _time_and_values(rows)
    time_column = _column(time_key)
    unit = stated_unit(time_column, request.units.get(time_column), "Give its times in seconds.") or "s"
    cells = Cells(Layout.model_construct(time_unit=unit), [])
    columns = [cells.read(time_column, "time", rows[time_key], rows[LINE])]
    columns += [cells.read(_column(key), "number", rows[key], rows[LINE]) for key in value_keys]
    cells.check_marks("Save the numbers with decimal points, and without groups.")
    numbers = np.column_stack([column.to_numpy() for column in columns])
    if len(faulty := np.flatnonzero(np.isnan(numbers).any(axis=1))):
        raise InputError(
            f"line {rows[LINE][int(faulty[0])]} is not a time and then a number for each output. Fill it in."
        )
    return Points(numbers[:, 0], numbers[:, 1:])
