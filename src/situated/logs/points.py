"""A table that gives a time and then some numbers in each row, such as a target's profile."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.text import truncate
from situated.logs.cells import CellReader
from situated.logs.columns import Request, letter_of
from situated.logs.formats import format_of, read_frames
from situated.logs.frames import LINE, column_of
from situated.logs.layout import Layout
from situated.logs.units import find_stated_unit, names_a_time

_NAME_OF_STEPS = re.compile(r"(?i)(^|[\W_])steps?\W*$")
"""A name whose last word is "step" or "steps"."""


class Points(NamedTuple):
    """Values at some times."""

    times: Floats
    """In seconds, with the shape (rows,)."""
    values: Floats
    """With the shape (rows, columns)."""


def _read_rows(path: Path, request: Request, most_rows: int) -> pl.DataFrame:
    if format_of(path).has_topics:
        raise InputError("it is a recording with topics. Save the target as CSV, with a time and a value in each row.")
    frames: list[pl.DataFrame] = []
    for frame in filter(len, read_frames([path], request)):
        frames.append(frame)
        if sum(map(len, frames)) > most_rows:
            raise InputError(f"it has more than {most_rows:,} rows, the limit. Thin it out.")
    if not frames:
        raise InputError("it has no rows of numbers. Save it as CSV, with a time and a target in each row.")
    return pl.concat(frames, how="diagonal_relaxed")


def _is_blank(cells: pl.Series) -> bool:
    text = cells.cast(pl.String).str.strip_chars().fill_null("")
    return bool((text == "").all())


def _choose_keys(rows: pl.DataFrame) -> list[str]:
    """Give the keys of the time and then the values, without an index before those or empty columns after them."""
    keys = [key for key in rows.columns if not key.startswith("$")]
    while keys and _is_blank(rows[keys[-1]]):
        keys.pop()
    if len(keys) < 2:
        raise InputError(f"line {rows[LINE][0]} is not a time and then a number for each output.")

    first, second = map(column_of, keys[:2])
    is_first_unnamed = first == letter_of(0) and second != letter_of(1)
    if is_first_unnamed and names_a_time(second):
        return keys[1:]
    if is_first_unnamed and np.array_equal(rows[keys[0]].cast(pl.String), np.arange(rows.height).astype(str)):
        raise InputError("its first column has no name, and only counts the rows. Make that the time.")
    if _NAME_OF_STEPS.search(first):
        raise InputError(f'its first column is "{truncate(first)}". Make that the time in seconds.')
    return keys


def read_points(path: Path, most_rows: int) -> Points:
    """Read a table of times and values. Its times are taken as seconds, unless the file gives another unit.

    Raises:
        InputError: If it has no rows or more than `most_rows`, or a row is not a time and then numbers.
    """
    request = Request(hash_begins_a_comment=True)
    rows = _read_rows(path, request, most_rows)
    time_key, *value_keys = _choose_keys(rows)
    time_column = column_of(time_key)
    unit = find_stated_unit(time_column, request.units.get(time_column), "Give its times in seconds.")

    cells = CellReader(Layout.model_construct(time_unit=unit or "s"), [])
    columns = [cells.read(time_column, "time", rows[time_key], rows[LINE])]
    columns += [cells.read(column_of(key), "number", rows[key], rows[LINE]) for key in value_keys]
    cells.check_marks("Save the numbers with decimal points, and without groups.")

    numbers = np.column_stack([column.to_numpy() for column in columns])
    incomplete = np.flatnonzero(np.isnan(numbers).any(axis=1))
    if len(incomplete):
        line = rows[LINE][int(incomplete[0])]
        raise InputError(f"line {line} is not a time and then a number for each output. Fill it in.")
    return Points(times=numbers[:, 0], values=numbers[:, 1:])
