"""A survey of a table: what kind of values each column holds, and how regularly its rows come."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from situated.core.errors import InputError
from situated.logs.cells import CellReader
from situated.logs.columns import Request
from situated.logs.formats import read_frames
from situated.logs.frames import LINE, channel_key, column_of
from situated.logs.layout import Layout
from situated.logs.roles import SEGMENT, SHEET, Kind
from situated.logs.survey.findings import Column, TableContents, Timing
from situated.logs.survey.guesses import Table, guess_keys_of_table
from situated.logs.units import names_a_time

_ROWS_LOOKED_AT = 1_000_000
"""Once this many rows have been read, the rest are only counted."""
_SHARE_OF_NUMBERS = 0.2
"""A column of text with at least this fraction of numbers was probably meant to hold only numbers."""


def _read_first_rows(path: Path, request: Request) -> tuple[pl.DataFrame, int]:
    """Read a table's first rows as one frame, and count all of its rows."""
    frames = []
    count = 0
    for frame in filter(len, read_frames([path], request)):
        if count < _ROWS_LOOKED_AT:
            frames.append(frame)
        count += frame.height
    if not frames:
        raise InputError("it has no rows. Name a log that has.")
    return pl.concat(frames, how="diagonal_relaxed"), count


def _count_channels(rows: pl.DataFrame) -> dict[str, int]:
    """Give the width of each column that is worth listing, in the table's order."""
    widths = Counter(column_of(key) for key in rows.columns if key not in (LINE, channel_key(SHEET)))
    if SEGMENT in widths and rows[channel_key(SEGMENT)].n_unique() == 1:
        del widths[SEGMENT]
    return widths


def _read_as(kind: Kind, name: str, rows: pl.DataFrame) -> pl.Series | None:
    """Read a column's first channel, if it has a value and every cell is blank or of that kind."""
    cells = CellReader(Layout(), [])
    try:
        values = cells.read(name, kind, rows[channel_key(name)], rows[LINE])
        cells.check_marks()
    except (InputError, pl.exceptions.PolarsError):
        return None
    if values.null_count() < len(values):
        return values
    return None


def _read_as_likeliest_kind(name: str, rows: pl.DataFrame) -> tuple[Kind, pl.Series | None]:
    """Read a column's first channel as the first kind that fits it. The values are None if not even text does."""
    dtype = rows[channel_key(name)].dtype
    kinds: tuple[Kind, ...]
    if dtype.is_temporal():
        kinds = ("time",)
    elif dtype == pl.Boolean:
        kinds = ("flag", "number", "time")
    else:  # a column of ones and zeros counts as numbers
        kinds = ("number", "flag", "time")
    for kind in kinds:
        values = _read_as(kind, name, rows)
        if values is not None:
            return kind, values
    return "text", _read_as("text", name, rows)


def _explain_text(name: str, rows: pl.DataFrame) -> str | None:
    """Say why a column that holds numbers for a good part is listed as text."""
    cells = rows[channel_key(name)]
    if cells.dtype != pl.String or cells.cast(pl.Float64, strict=False).count() < _SHARE_OF_NUMBERS * len(cells):
        return None
    try:
        CellReader(Layout(), []).read(name, "number", cells, rows[LINE])
    except InputError as error:
        return str(error)
    return None


def _read_columns(rows: pl.DataFrame, units: Mapping[str, str], warnings: list[str]) -> Table:
    columns = []
    values_of_column = {}
    for name, width in _count_channels(rows).items():
        kind, values = _read_as_likeliest_kind(name, rows)
        if kind == "text":
            if explanation := _explain_text(name, rows):
                warnings.append(explanation)
        elif values is not None and names_a_time(name) and values.has_nulls():
            line = rows[LINE].filter(values.is_null())[0]
            warnings.append(f"line {line} has no {name}, so that cannot time the rows.")
        if values is not None:
            columns.append(Column(name=name, kind=kind, width=width))
            values_of_column[name] = values
    return Table(columns, values_of_column, units)


def survey_table(path: Path, defaults: Mapping[str, str], warnings: list[str]) -> TableContents:
    """Describe every column of a table, and guess its keys.

    Args:
        path: The log.
        defaults: The keys of `[log]` that its format implies.
        warnings: The list to which it adds its own.
    """
    request = Request(warnings=warnings)
    rows, count = _read_first_rows(path, request)
    table = _read_columns(rows, request.units, warnings)
    keys, strides = guess_keys_of_table(table, defaults)
    if math.isnan(strides.sum()):
        strides = np.zeros(0)
    return TableContents(rows=count, columns=table.columns, timing=Timing.from_strides(strides), log=keys)
