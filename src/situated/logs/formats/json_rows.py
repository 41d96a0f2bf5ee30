"""JSON: one object a line, or one document that holds its rows as a list or as columns, under any key."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, listing
from situated.core.limits import DEEPEST_NESTING, MOST_JSON_BYTES, MOST_LOG_LINE_BYTES
from situated.core.text import brief
from situated.logs.columns import CELLS_AT_ONCE, LINE, Request, locate, plain_name, split_channels
from situated.logs.text import decoded, lines_of, read_blocks

Record = dict[str, Any]
BY_LINE = (".jsonl", ".ndjson")


def _flattened(record: Record, request: Request, prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(value, request, f"{prefix}{key}.")
            continue
        flat[name := f"{prefix}{key}"] = value
        if isinstance(value, list) and any("[" in column for column in request.columns):
            entries = {f"[{index}]": value[index] for index in request.indices(name) if index < len(value)}
            flat |= _flattened(entries, request, name)
    return flat


def _by_line(path: Path, request: Request) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(lines_of(read_blocks(path)), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                record = json.loads(line)
                is_flat = {dict, list}.isdisjoint(map(type, record.values()))
                yield number, record if is_flat else _flattened(record, request)
            except (ValueError, RecursionError, AttributeError):
                raise InputError(
                    f"line {number} is not one JSON object: {brief(line, 40)}. Give each row a line of its own."
                ) from None


def _tables(node: Any, path: str, around: Record, found: dict[str, list[Record]]) -> None:
    """Each list of objects, and each set of equally long lists, as rows. They also get the values `around` them."""
    if path.count(".") > DEEPEST_NESTING:
        return
    if isinstance(node, list) and node and all(isinstance(item, dict) for item in node):
        found.setdefault(path, []).extend(around | item for item in node)
        for item in node:
            if any(isinstance(value, list) and value and isinstance(value[0], dict) for value in item.values()):
                _tables(item, path, around, found)
    elif isinstance(node, dict):
        around = around | {key: value for key, value in node.items() if not isinstance(value, list | dict)}
        lists = {
            key: own for key, own in node.items() if isinstance(own, list) and own and not isinstance(own[0], dict)
        }
        if (longest := max(map(len, lists.values()), default=0)) > 1:
            columns = {key: own for key, own in lists.items() if len(own) == longest}
            rows = (around | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
            found.setdefault(path, []).extend(rows)
        for key, value in node.items():
            _tables(value, f"{path}.{key}".lstrip("."), around, found)


def _best(tables: Mapping[str, list[Record]], request: Request) -> list[Record]:
    """The rows that have most of the wanted columns, with or without their key in front."""
    wanted = set(map(plain_name, request.columns))

    def flat(path: str, row: Record) -> Record:
        own = _flattened(row, request)
        is_prefixed = any(name.startswith(f"{plain_name(path)}.") for name in wanted)
        return own | {f"{path}.{key}": value for key, value in own.items()} if is_prefixed else own

    fits = {
        path: len(wanted.intersection(plain_name(key) for row in rows[:100] for key in flat(path, row)))
        for path, rows in tables.items()
    }
    best = sorted((path for path in tables if fits[path] == max(fits.values())), key=lambda path: -len(tables[path]))
    if best[1:] and fits[best[0]] == len(wanted) > 0:
        raise InputError(f'it has such rows under {listing(best)}. Put the key in front, as in "{best[0]}.NAME".')
    return [flat(best[0], row) for row in tables[best[0]]]


def _is_by_line(path: Path) -> bool:
    opening = "".join(islice(decoded(path), 3)).lstrip()
    if path.suffix.lower() in BY_LINE and not opening.startswith("["):
        return True
    first, _, rest = opening.replace("\r", "\n").partition("\n")
    with suppress(ValueError, RecursionError):
        return bool(rest.strip()) and len(first) < MOST_LOG_LINE_BYTES and isinstance(json.loads(first), dict)
    return False


def _records(path: Path, request: Request) -> Iterator[tuple[int, Record]]:
    if _is_by_line(path):
        return _by_line(path, request)
    if path.stat().st_size > MOST_JSON_BYTES:
        raise InputError(f"it is one JSON document of more than {MOST_JSON_BYTES >> 20} MB. Give each row a line.")
    tables: dict[str, list[Record]] = {}
    try:
        _tables(json.loads("".join(decoded(path))), "", {}, tables)
        return enumerate(_best(tables, request), 1) if tables else _by_line(path, request)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not whole JSON ({brief(str(error))}). If it was cut short, complete it.") from None


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else repr(value)


def _channels(column: str, values: list[Any], lines: pl.Series) -> list[pl.Series]:
    if list in map(type, values):
        lists = [None if own is None else list(map(_as_text, own if type(own) is list else [own])) for own in values]
        return list(split_channels(column, pl.Series(lists, dtype=pl.List(pl.String)), lines))
    if all(value is None for value in values):
        return []
    return [pl.Series(f"{column}\0{0}", list(map(_as_text, values)), pl.String)]


def read_json(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    records, keys = _records(path, request), dict[str, None]()
    while batch := list(islice(records, CELLS_AT_ONCE // (4 * (len(request.columns) or 16)) + 1)):
        present = dict.fromkeys(chain.from_iterable(record for _, record in batch))
        keys |= present
        series, columns = [pl.Series(LINE, [line for line, _ in batch], pl.Int64)], request.columns or list(present)
        for column in columns:
            values = [record.get(column) for _, record in batch]
            for key in (key for key in present if key not in columns and plain_name(key) == plain_name(column)):
                values = [
                    value if column in record else record.get(key, value)
                    for (_, record), value in zip(batch, values, strict=True)
                ]
            try:
                series += _channels(column, values, series[0])
            except InputError:
                if request.columns:  # otherwise it is just no column that could be used
                    raise
        yield pl.DataFrame(series)
    if keys:  # a key that is only there when it has something to say may turn up late
        locate(request, list(dict.fromkeys(map(plain_name, keys))))
