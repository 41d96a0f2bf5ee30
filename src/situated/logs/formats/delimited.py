"""CSV and its relatives. The `csv` module reads the rows, since it gives the line that each is on."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

import polars as pl

from situated.core.errors import InputError
from situated.logs.formats.columns import CELLS_AT_ONCE, LINE, locate, plain_name
from situated.logs.formats.text import read_lines

_LINES_BEFORE_THE_HEADER = 200


_SEPARATORS = ",;\t|"


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])
    except csv.Error:
        return []


def _header(lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str]:
    """The line, and the separator, under which most of the wanted columns appear. Titles may come before it."""
    wanted = {plain_name(column) for column in columns}

    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        cells = _cells(lines[candidate[0]], candidate[1])
        names = {name for cell in cells for name in (plain_name(cell), plain_name(cell).removesuffix("_0"))}
        return len(wanted & names), 0 if wanted & names else len(cells)

    return max(((number, separator) for number in range(len(lines)) for separator in _SEPARATORS), key=fit)


def read_delimited(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    lines = read_lines(path)
    if not (head := list(islice(lines, _LINES_BEFORE_THE_HEADER))):
        return
    first, separator = _header(head, columns)
    header = _cells(head[first], separator)
    places, names = locate(columns, header, optional), list(map(plain_name, header))
    reader = csv.reader(
        chain(head[first + 1 :], lines), delimiter=separator, skipinitialspace=separator != "\t", strict=True
    )
    width, shortest, last = len(header), len(header), (0, len(header))
    try:
        while batch := [(first + 1 + reader.line_num, row) for row in islice(reader, CELLS_AT_ONCE // width + 1)]:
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
                elif "".join(row).strip() and list(map(plain_name, row)) != names:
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
