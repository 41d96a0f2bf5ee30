"""Parquet, whose nested fields are named by paths such as `pose.x` and `q[0]`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.core.text import truncate
from situated.logs.columns import Places, Request, locate
from situated.logs.frames import CELLS_AT_ONCE, LINE, channel_key, split_channels

_TIMES_THE_USUAL_CELLS = 4
"""The size of a Parquet frame, as a multiple of `CELLS_AT_ONCE`."""


def _walk_columns(name: str, values: pl.Expr, dtype: Any, request: Request) -> Iterator[tuple[str, pl.Expr]]:
    """Give the name of each column that is nested in one of the file's columns, with the expression that reads it."""
    if isinstance(dtype, pl.Struct):
        for place, field in enumerate(dtype.fields):
            yield from _walk_columns(f"{name}.{field.name}", values.struct[place], field.dtype, request)
        return
    is_list = isinstance(dtype, pl.List | pl.Array)
    is_unusable = dtype == pl.Binary or (is_list and dtype.inner.is_nested())
    if request.columns or not is_unusable:  # one that is asked for is refused later, with the reason
        yield name, values
    if not is_list:
        return
    lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
    for index in request.wanted_indices(name):
        yield from _walk_columns(f"{name}[{index}]", lists.list.get(index, null_on_oob=True), dtype.inner, request)


def _make_frame(rows: pl.DataFrame, first_line: int, places: Places, request: Request) -> pl.DataFrame:
    """Make a frame of some rows, whose columns are named by their places."""
    lines = pl.int_range(first_line, first_line + rows.height, dtype=pl.Int64, eager=True).alias(LINE)
    series = [lines]
    for column, column_places in places.items():
        channels = []
        try:
            for place in column_places:
                channels += split_channels(column, rows[str(place)], lines)
        except InputError:
            if request.columns:
                raise
            continue  # it is no column that could be used
        series += [values.alias(channel_key(column, channel)) for channel, values in enumerate(channels)]
    return pl.DataFrame(series)


def _read_table(table: pl.LazyFrame, request: Request) -> Iterator[pl.DataFrame]:
    schema = table.collect_schema()
    row_count = table.select(pl.len()).collect().item()
    columns: dict[str, pl.Expr] = {}
    for place, (name, dtype) in enumerate(schema.items()):
        columns.update(_walk_columns(name, pl.nth(place), dtype, request))

    places = locate(request, list(columns))
    expressions = list(columns.values())
    wanted = [expressions[place].alias(str(place)) for place in set(chain(*places.values()))]
    rows_at_once = _TIMES_THE_USUAL_CELLS * CELLS_AT_ONCE // max(1, len(places))
    for first in range(0, row_count, rows_at_once):
        rows = table.slice(first, rows_at_once).select(wanted).collect()
        yield _make_frame(rows, first + 1, places, request)


def read_parquet(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read the frames of a Parquet file. Only the wanted columns are loaded."""
    try:
        yield from _read_table(pl.scan_parquet(path, glob=False), request)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet ({truncate(str(error))}). Write it again.") from None
