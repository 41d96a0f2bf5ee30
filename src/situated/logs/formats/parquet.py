"""Parquet."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.columns import CELLS_AT_ONCE, LINE, Request, locate, split_channels


def _readers(name: str, values: pl.Expr, dtype: Any, request: Request) -> Iterator[tuple[str, pl.Expr]]:
    if isinstance(dtype, pl.Struct):
        for place, field in enumerate(dtype.fields):
            yield from _readers(f"{name}.{field.name}", values.struct[place], field.dtype, request)
        return
    is_list = isinstance(dtype, pl.List | pl.Array)
    if request.columns or not (dtype == pl.Binary or (is_list and dtype.inner.is_nested())):
        yield name, values
    for index in request.indices(name) if is_list else ():
        lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
        yield from _readers(f"{name}[{index}]", lists.list.get(index, null_on_oob=True), dtype.inner, request)


def read_parquet(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(path, glob=False)
        schema, count = table.collect_schema(), table.select(pl.len()).collect().item()
        readers = dict(
            chain.from_iterable(
                _readers(name, pl.nth(place), dtype, request) for place, (name, dtype) in enumerate(schema.items())
            )
        )
        places, expressions = locate(request, list(readers)), list(readers.values())
        size = 4 * CELLS_AT_ONCE // max(1, len(places))
        for first in range(0, count, size):
            wanted = (expressions[place].alias(str(place)) for place in set(chain(*places.values())))
            rows = table.slice(first, size).select(wanted).collect()
            series = [pl.int_range(first + 1, first + 1 + rows.height, dtype=pl.Int64, eager=True).alias(LINE)]
            for column, own in places.items():
                try:
                    channels = [part for place in own for part in split_channels(column, rows[str(place)], series[0])]
                except InputError:
                    if request.columns:
                        raise
                    continue  # it is no column that could be used
                series += [numbers.alias(f"{column}\0{channel}") for channel, numbers in enumerate(channels)]
            yield pl.DataFrame(series)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet ({brief(str(error))}). Write it again.") from None
