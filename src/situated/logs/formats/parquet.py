"""Parquet."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.formats.columns import CELLS_AT_ONCE, LINE, locate, split_channels


def read_parquet(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(path, glob=False)
        schema, count = table.collect_schema(), table.select(pl.len()).collect().item()
        readers: dict[str, pl.Expr] = {}
        for name, dtype in schema.items():
            whole = pl.nth(list(schema).index(name))
            fields = [field.name for field in dtype.fields] if isinstance(dtype, pl.Struct) else []
            readers |= {f"{name}.{field}": whole.struct.field(field) for field in fields} or {name: whole}
        places, expressions = locate(columns, list(readers), optional), list(readers.values())
        size = 4 * CELLS_AT_ONCE // len(columns)
        for first in range(0, count, size):
            rows = (
                table.slice(first, size)
                .select(expressions[place].alias(str(place)) for place in set(chain(*places.values())))
                .collect()
            )
            series = [pl.Series(LINE, range(first + 1, first + 1 + rows.height), pl.Int64)]
            for column in columns:
                channels = [
                    numbers
                    for place in places[column]
                    for numbers in split_channels(column, rows[str(place)], series[0])
                ]
                series += [numbers.alias(f"{column}\0{channel}") for channel, numbers in enumerate(channels)]
            yield pl.DataFrame(series)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet ({brief(str(error))}). Write it again.") from None
