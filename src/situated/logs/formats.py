"""Reading the wanted columns of one file, a batch of rows at a time, with the line that each row is on."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, unknown
from situated.core.limits import MOST_LOG_LINE_BYTES
from situated.core.text import brief

LINE = "$line"
ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")

_CELLS_AT_ONCE = 600_000
_LINES_BEFORE_THE_HEADER = 200
_SEPARATORS = ",;\t|"


def _plain(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").split()).casefold()


def _matches(column: str, header: Sequence[str]) -> list[int]:
    """Where a column is: by its name in any letter case, or as the numbered channels that `export` writes."""
    found = [place for place, name in enumerate(header) if name == column] or [
        place for place, name in enumerate(header) if _plain(name) == _plain(column)
    ]
    if len(found) > 1:
        raise InputError(f'it has {len(found)} columns named "{column}". Rename all but one.')
    places = {_plain(name): place for place, name in enumerate(header)}
    while not found or _plain(header[found[0]]) != _plain(column):
        if (channel := f"{_plain(column)}_{len(found)}") not in places:
            break
        found.append(places[channel])
    return found


def _located(columns: Sequence[str], header: Sequence[str], optional: Sequence[str]) -> dict[str, list[int]]:
    found = {column: _matches(column, header) for column in columns}
    for column in columns:
        if not found[column] and column not in optional:
            raise unknown("column", column, filter(None, header), most=24)
    return found


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        encoding = "utf-16" if raw.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        # A byte that is not UTF-8 is kept as an escape, so it can neither stop the read nor merge two names.
        text = io.TextIOWrapper(raw, encoding, errors="backslashreplace", newline="")
        while line := text.readline(MOST_LOG_LINE_BYTES):
            if len(line) == MOST_LOG_LINE_BYTES:
                raise InputError(
                    f"it has a line of more than {MOST_LOG_LINE_BYTES >> 20} MB, the limit. Give each row a line."
                )
            yield line


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
    except csv.Error:
        return []


def _header(lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str]:
    """The line, and the separator, under which most of the wanted columns appear. Titles may come before it."""
    wanted = {_plain(column) for column in columns}

    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        cells = _cells(lines[candidate[0]], candidate[1])
        names = {name for cell in cells for name in (_plain(cell), _plain(cell).removesuffix("_0"))}
        return len(wanted & names), 0 if wanted & names else len(cells)

    return max(((number, separator) for number in range(len(lines)) for separator in _SEPARATORS), key=fit)


def _delimited(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    lines = _lines(path)
    if not (head := list(islice(lines, _LINES_BEFORE_THE_HEADER))):
        return
    first, separator = _header(head, columns)
    header = _cells(head[first], separator)
    places, names = _located(columns, header, optional), list(map(_plain, header))
    reader = csv.reader(
        chain(head[first + 1 :], lines), delimiter=separator, skipinitialspace=separator != "\t", strict=True
    )
    width, shortest, last = len(header), len(header), (0, len(header))
    try:
        while batch := [(first + 1 + reader.line_num, row) for row in islice(reader, _CELLS_AT_ONCE // width + 1)]:
            rows = []
            for line, row in batch:
                if len(row) == width and (opening := row[0].strip(" \ufeff")) and opening.casefold() != names[0]:
                    rows.append((line, row))
                elif row and row[0].startswith("# " if len(row) > 1 else "#"):
                    continue
                elif any(map(str.strip, row[width:])):
                    raise InputError(
                        f"line {line} has {len(row)} cells, and the header {width}. If its numbers have decimal "
                        "commas, put them in quotes."
                    )
                elif "".join(row).strip() and list(map(_plain, row)) != names:
                    rows.append((line, row))
            if rows:
                shortest, last = (
                    min(shortest, last[1], *(len(row) for _, row in rows[:-1])),
                    (rows[-1][0], len(rows[-1][1])),
                )
            cells = list(zip_longest(*(row for _, row in rows), fillvalue=""))
            blank = [""] * len(rows)
            series = (
                pl.Series(f"{column}\0{channel}", cells[place] if place < len(cells) else blank, pl.String)
                for column in columns
                for channel, place in enumerate(places[column])
            )
            yield pl.DataFrame([pl.Series(LINE, [line for line, _ in rows], pl.Int64), *series])
    except csv.Error as error:
        raise InputError(f"line {first + 1 + reader.line_num} cannot be read: {error}. Check its quotes.") from None
    if last[1] < shortest and last[1] <= max(chain.from_iterable(places.values())):
        raise InputError(
            f"line {last[0]}, the last, has fewer cells than any other, as if it was cut short. Complete or remove it."
        )


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in record.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(_lines(path), 1):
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


def _json_lines(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    records, keys = _records(path), dict[str, None]()
    while batch := list(islice(records, _CELLS_AT_ONCE // (4 * len(columns)) + 1)):
        present = dict.fromkeys(chain.from_iterable(record for _, record in batch))
        keys |= present
        series = [pl.Series(LINE, [line for line, _ in batch], pl.Int64)]
        for column in columns:
            values = [record.get(column) for _, record in batch]
            for key in (key for key in present if key not in columns and _plain(key) == _plain(column)):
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
                series += _channels(column, pl.Series(lists, dtype=pl.List(pl.String)), series[0])
            elif any(value is not None for value in values):
                series.append(pl.Series(f"{column}\0{0}", [_as_text(value) for value in values], pl.String))
        yield pl.DataFrame(series)
    if keys:  # a key that is only there when it has something to say may turn up late
        _located(columns, list(dict.fromkeys(map(_plain, keys))), optional)


def _channels(column: str, values: pl.Series, lines: pl.Series) -> Iterable[pl.Series]:
    if not values.dtype.is_nested():
        return [values.alias(f"{column}\0{0}")]
    values = values.arr.to_list() if isinstance(values.dtype, pl.Array) else values
    lengths = values.list.len().replace(0, None)
    widths = lengths.drop_nulls().unique(maintain_order=True).to_list()
    if len(widths) > 1:
        first, second = (lines.filter(lengths == width)[0] for width in widths[:2])
        raise InputError(
            f'"{column}" has {widths[0]} numbers in row {first}, and {widths[1]} in row {second}. Give each as many.'
        )
    return [values.list.get(channel, null_on_oob=True).alias(f"{column}\0{channel}") for channel in range(sum(widths))]


def _parquet(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(path, glob=False)
        schema, count = table.collect_schema(), table.select(pl.len()).collect().item()
        readers: dict[str, pl.Expr] = {}
        for name, dtype in schema.items():
            whole = pl.nth(list(schema).index(name))
            fields = [field.name for field in dtype.fields] if isinstance(dtype, pl.Struct) else []
            readers |= {f"{name}.{field}": whole.struct.field(field) for field in fields} or {name: whole}
        places, expressions = _located(columns, list(readers), optional), list(readers.values())
        size = 4 * _CELLS_AT_ONCE // len(columns)
        for first in range(0, count, size):
            rows = (
                table.slice(first, size)
                .select(expressions[place].alias(str(place)) for place in set(chain(*places.values())))
                .collect()
            )
            series = [pl.Series(LINE, range(first + 1, first + 1 + rows.height), pl.Int64)]
            for column in columns:
                channels = [each for place in places[column] for each in _channels(column, rows[str(place)], series[0])]
                series += [each.alias(f"{column}\0{channel}") for channel, each in enumerate(channels)]
            yield pl.DataFrame(series)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet ({brief(str(error))}). Write it again.") from None


def batches(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Channel i of a column is named "column\\0i". The format is told from the contents."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
        if start.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
            raise InputError("it is a spreadsheet or an archive. Save it as CSV, or unpack it.")
        is_json = re.match(rb'[\s\x00\xef\xbb\xbf\xff\xfe]*[{[][\s\x00]*["{]', start)
        yield from (_parquet if start.startswith(b"PAR1") else _json_lines if is_json else _delimited)(
            path, columns, optional
        )
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None
