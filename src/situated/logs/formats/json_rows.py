"""JSON: one object a line, or one document that holds its rows as a list or as columns, under any key."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, format_list
from situated.core.limits import DEEPEST_NESTING, MOST_JSON_BYTES, MOST_LOG_LINE_BYTES
from situated.core.text import truncate
from situated.logs.columns import Request, locate, plain_name
from situated.logs.frames import CELLS_AT_ONCE, LINE, USUAL_WIDTH, channel_key, split_channels
from situated.logs.text import lines_of, read_blocks, read_pieces

JSON_LINES_ENDINGS = (".jsonl", ".ndjson")
_ROWS_THAT_SHOW_THE_KEYS = 100
_PIECES_THAT_HOLD_A_LINE = 3
"""This many pieces from `read_pieces` reach beyond the longest line that is allowed."""
_COST_OF_A_CELL = 4
"""How many of `CELLS_AT_ONCE` each of JSON's cells counts for."""

JsonObject = dict[str, Any]
"""One object of a user's file."""
NumberedObject = tuple[int, JsonObject]
"""A flat object, with its line or its place in its table, from 1."""


def _flatten(row: JsonObject, request: Request, prefix: str = "") -> JsonObject:
    """Name each nested value by its path with dots, and add the entries of lists that are wanted one by one."""
    flat: JsonObject = {}
    for key, value in row.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict):
            flat |= _flatten(value, request, f"{name}.")
            continue
        flat[name] = value
        if isinstance(value, list) and any("[" in column for column in request.columns):
            entries = {f"[{index}]": value[index] for index in request.wanted_indices(name) if index < len(value)}
            flat |= _flatten(entries, request, name)
    return flat


def _read_lines(path: Path, request: Request) -> Iterator[NumberedObject]:
    for number, line in enumerate(lines_of(read_blocks(path)), 1):
        line = line.strip().lstrip("\ufeff")
        if not line:
            continue
        try:
            row = json.loads(line)
            is_flat = {dict, list}.isdisjoint(map(type, row.values()))
            if not is_flat:
                row = _flatten(row, request)
        except (ValueError, RecursionError, AttributeError):
            raise InputError(
                f"line {number} is not one JSON object: {truncate(line, 40)}. Give each row a line of its own."
            ) from None
        yield number, row


def _begins_with_an_object(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _rows_from_columns(node: JsonObject) -> list[JsonObject]:
    """Take an object's longest lists of values as columns, if they have more than one row."""
    lists = {key: value for key, value in node.items() if isinstance(value, list) and not _begins_with_an_object(value)}
    longest = max(map(len, lists.values()), default=0)
    if longest <= 1:
        return []
    columns = {key: values for key, values in lists.items() if len(values) == longest}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _collect_tables(node: Any, path: str, inherited: JsonObject, tables: dict[str, list[JsonObject]]) -> None:
    """Add each list of objects in a node, and each set of equally long lists, to the `tables` as rows.

    Args:
        node: Any part of a document.
        path: The keys that lead to the node, joined with dots.
        inherited: The single values of the objects around the node, which each of its rows gets too.
        tables: The rows found so far, by their path.
    """
    if path.count(".") > DEEPEST_NESTING:
        return
    if isinstance(node, list) and node and all(isinstance(item, dict) for item in node):
        tables.setdefault(path, []).extend(inherited | item for item in node)
        for item in node:
            if any(map(_begins_with_an_object, item.values())):
                _collect_tables(item, path, inherited, tables)
    elif isinstance(node, dict):
        inherited = inherited | {key: value for key, value in node.items() if not isinstance(value, list | dict)}
        if rows := _rows_from_columns(node):
            tables.setdefault(path, []).extend(inherited | row for row in rows)
        for key, value in node.items():
            _collect_tables(value, f"{path}.{key}".lstrip("."), inherited, tables)


def _flatten_table(path: str, rows: Sequence[JsonObject], request: Request) -> list[JsonObject]:
    """Flatten a table's rows. If some wanted column has the table's path in front, each value has that name too."""
    flat_rows = [_flatten(row, request) for row in rows]
    prefix = f"{plain_name(path)}."
    if not any(plain_name(column).startswith(prefix) for column in request.columns):
        return flat_rows
    return [row | {f"{path}.{key}": value for key, value in row.items()} for row in flat_rows]


def _choose_table(tables: Mapping[str, list[JsonObject]], request: Request) -> list[JsonObject]:
    """Give the flat rows of the table that has most of the wanted columns, and of several such, the longest."""
    wanted = set(map(plain_name, request.columns))
    matches = {}
    for path, rows in tables.items():
        sample = _flatten_table(path, rows[:_ROWS_THAT_SHOW_THE_KEYS], request)
        matches[path] = len(wanted.intersection(plain_name(key) for row in sample for key in row))
    most_matches = max(matches.values())
    best = [path for path in tables if matches[path] == most_matches]
    best.sort(key=lambda path: -len(tables[path]))
    if len(best) > 1 and wanted and most_matches == len(wanted):
        raise InputError(f'it has such rows under {format_list(best)}. Put the key in front, as in "{best[0]}.NAME".')
    return _flatten_table(best[0], tables[best[0]], request)


def _has_an_object_a_line(path: Path) -> bool:
    opening = "".join(islice(read_pieces(path), _PIECES_THAT_HOLD_A_LINE)).lstrip()
    if path.suffix.lower() in JSON_LINES_ENDINGS and not opening.startswith("["):
        return True
    first_line, _, rest = opening.replace("\r", "\n").partition("\n")
    if not rest.strip() or len(first_line) >= MOST_LOG_LINE_BYTES:
        return False
    try:
        return isinstance(json.loads(first_line), dict)
    except (ValueError, RecursionError):
        return False


def _read_objects(path: Path, request: Request) -> Iterator[NumberedObject]:
    if _has_an_object_a_line(path):
        return _read_lines(path, request)
    if path.stat().st_size > MOST_JSON_BYTES:
        raise InputError(f"it is one JSON document of more than {MOST_JSON_BYTES >> 20} MB. Give each row a line.")
    tables: dict[str, list[JsonObject]] = {}
    try:
        _collect_tables(json.loads("".join(read_pieces(path))), "", {}, tables)
        if tables:
            return enumerate(_choose_table(tables, request), 1)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not whole JSON ({truncate(str(error))}). If it was cut short, complete it.") from None
    return _read_lines(path, request)


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return repr(value)


def _as_list_of_text(value: Any) -> list[str | None] | None:
    if value is None:
        return None
    if type(value) is list:
        return list(map(_as_text, value))
    return [_as_text(value)]


def _make_channels(column: str, values: list[Any], lines: pl.Series) -> list[pl.Series]:
    """Turn a column's values into its channels, as text. It has none if all of them are missing."""
    if list in map(type, values):
        lists = pl.Series(list(map(_as_list_of_text, values)), dtype=pl.List(pl.String))
        return split_channels(column, lists, lines)
    if all(value is None for value in values):
        return []
    return [pl.Series(channel_key(column), list(map(_as_text, values)), pl.String)]


def _gather_values(rows: Sequence[JsonObject], column: str, spellings: Sequence[str]) -> list[Any]:
    """Give each row's value under the column's own name, or else under the last of the other `spellings` it has."""
    values = [row.get(column) for row in rows]
    for spelling in spellings:
        for place, row in enumerate(rows):
            if spelling in row and column not in row:
                values[place] = row[spelling]
    return values


def _make_frame(batch: Sequence[NumberedObject], keys: Collection[str], request: Request) -> pl.DataFrame:
    """Make a frame of some objects, which have these `keys` among them."""
    rows = [row for _, row in batch]
    lines = pl.Series(LINE, [line for line, _ in batch], pl.Int64)
    columns = request.columns or list(keys)
    series = [lines]
    for column in columns:
        spellings = [key for key in keys if key not in columns and plain_name(key) == plain_name(column)]
        try:
            series += _make_channels(column, _gather_values(rows, column, spellings), lines)
        except InputError:
            if request.columns:  # otherwise it is just no column that could be used
                raise
    return pl.DataFrame(series)


def read_json(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read the frames of a JSON file. A frame lacks a column for which none of its rows has a value."""
    objects = _read_objects(path, request)
    width = len(request.columns) or USUAL_WIDTH
    rows_at_once = CELLS_AT_ONCE // (_COST_OF_A_CELL * width) + 1
    all_keys: dict[str, None] = {}
    while batch := list(islice(objects, rows_at_once)):
        keys = dict.fromkeys(chain.from_iterable(row for _, row in batch))
        all_keys |= keys
        yield _make_frame(batch, keys, request)
    # A key that is only there when it has something to say may turn up late, so only the end shows one to be missing.
    if all_keys:
        locate(request, list(dict.fromkeys(map(plain_name, all_keys))))
