"""One JSON object a line."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.formats.columns import CELLS_AT_ONCE, LINE, locate, plain_name, split_channels
from situated.logs.formats.text import read_lines


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                record = json.loads(line)
                yield number, _flattened(record) if dict in map(type, record.values()) else record
            except (ValueError, RecursionError, AttributeError):
                raise InputError(
                    f"line {number} is not one JSON object: {brief(line, 40)}. Give each row a line of its own."
                ) from None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else repr(value)


def read_json_lines(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    records, keys = _records(path), dict[str, None]()
    while batch := list(islice(records, CELLS_AT_ONCE // (4 * len(columns)) + 1)):
        present = dict.fromkeys(chain.from_iterable(record for _, record in batch))
        keys |= present
        series = [pl.Series(LINE, [line for line, _ in batch], pl.Int64)]
        for column in columns:
            values = [record.get(column) for _, record in batch]
            for key in (key for key in present if key not in columns and plain_name(key) == plain_name(column)):
                values = [
                    value if column in record else record.get(key, value)
                    for (_, record), value in zip(batch, values, strict=True)
                ]
            if list in map(type, values):
                lists = [
                    [_as_text(item) for item in value]
                    if isinstance(value, list)
                    else None
                    if value is None
                    else [_as_text(value)]
                    for value in values
                ]
                series += split_channels(column, pl.Series(lists, dtype=pl.List(pl.String)), series[0])
            elif any(value is not None for value in values):
                series.append(pl.Series(f"{column}\0{0}", [_as_text(value) for value in values], pl.String))
        yield pl.DataFrame(series)
    if keys:  # a key that is only there when it has something to say may turn up late
        locate(columns, list(dict.fromkeys(map(plain_name, keys))), optional)
