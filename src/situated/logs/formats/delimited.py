"""CSV and its relatives. Polars reads each piece that is regular, and the `csv` module the rest, line by line."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.core.errors import InputError
from situated.core.limits import MOST_LOG_LINE_BYTES
from situated.logs.columns import CELLS_AT_ONCE, LINE, Request, locate, plain_name
from situated.logs.formats.header import ROWS_BEFORE_THE_HEADER, SPREADSHEET_ERROR, Header, find_header
from situated.logs.formats.ragged import RaggedRows
from situated.logs.text import lines_of, read_blocks

_SEPARATORS = ",;\t| "


def _reader(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    lines = (line.strip(" \r\n") for line in lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(_reader([line.removeprefix("# ") if separator == " " else line], separator, strict=False), [])
    except csv.Error:
        return []


def _is_hashed(row: list[str]) -> bool:
    """Whether it begins with a #, and that is not a spreadsheet's error."""
    return bool(row) and row[0].startswith("#") and not (len(row) > 1 and SPREADSHEET_ERROR.fullmatch(row[0].strip()))


def _head_rows(lines: list[str], separator: str, request: Request) -> list[list[str]]:
    rows = [_cells(line, separator) for line in lines]
    if request.hash_begins_a_comment:  # NumPy writes its header after "# "
        return [[] if _is_hashed(row) and not re.match(r"# [^\W\d]", row[0]) else row for row in rows]
    return rows


@contextmanager
def _long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(MOST_LOG_LINE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


class _Table:
    def __init__(self, request: Request, header: Header, separator: str) -> None:
        self._request, self._separator, self._line = request, separator, header.rows
        self._width = len(header.names)
        self._sampling = None if request.layout.step else header.sampling
        self._headings = [list(map(plain_name, row)) for row in (header.names, *header.written)]
        self._openings = {"", *(heading[0] for heading in self._headings)}
        """The first cells of the rows that may be no data."""
        found = locate(request, header.names)
        request.note_units(found, header.units)
        self._places = {f"{name}\0{channel}": place for name in found for channel, place in enumerate(found[name])}
        numbers = {place for name in found if name in request.numbers for place in found[name]}
        self._numbers = numbers - {place for name in found if name not in request.numbers for place in found[name]}
        self.ragged = RaggedRows(header.names, set(self._places.values()), numbers, separator, request)

    def timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With times in place of the first column's counts, where the header says how to work them out."""
        if self._sampling is None:
            return rows
        names = [name for name, place in self._places.items() if place == 0]
        counts = pl.col(names).cast(pl.Float64, strict=False)
        return rows.with_columns(counts * self._sampling.increment + self._sampling.start)

    def regular(self, block: str) -> pl.DataFrame | None:
        """Its rows, if each line is one row with every cell, and none is a comment or a header."""
        data, width = block.encode(errors="backslashreplace"), self._width
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        if self._separator == " " or not len(ends) or ends[-1] != len(data) - 1 or b"#" in data or b' "' in data:
            return None
        separators = np.count_nonzero(codes == ord(self._separator))
        if separators != len(ends) * (width - 1) or (b"\r" in data and data.count(b"\r") != data.count(b"\r\n")):
            return None
        for numbers in (self._numbers, ()) if self._request.layout.decimal != "," else [()]:
            schema = {str(place): pl.Float64 if place in numbers else pl.String for place in range(width)}
            with suppress(pl.exceptions.PolarsError):
                rows = pl.read_csv(data, has_header=False, separator=self._separator, schema=schema)
                return self._whole(rows, block) if rows.height == len(ends) else None
        return None

    def _whole(self, rows: pl.DataFrame, block: str) -> pl.DataFrame | None:
        opening = rows["0"]
        if opening.has_nulls():
            return None
        if opening.dtype == pl.String:
            words = opening.filter(opening.ne_missing(opening.shift())).unique().str.strip_chars(" \ufeff")
            if words.str.to_lowercase().is_in(list(self._openings)).any():
                return None
        lines = pl.int_range(self._line + 1, self._line + 1 + rows.height, dtype=pl.Int64).alias(LINE)
        self._line += rows.height
        last = block[block.rfind("\n", max(0, len(block) - 9000), max(0, len(block) - 4000)) + 1 :]
        self.ragged.note_whole(rows.height, [_cells(line, self._separator) for line in last.splitlines()[-50:]])
        return rows.select(lines, *(pl.nth(place).alias(name) for name, place in self._places.items()))

    def _is_data(self, row: list[str]) -> bool:
        if len(row) == self._width and (opening := row[0].strip(" \ufeff")) and opening[0] != "#":
            return opening.casefold() not in self._openings or list(map(plain_name, row)) not in self._headings
        if row and (row[0] == "#" or row[0].startswith("# " if len(row) > 1 else "#")):
            return False
        if self._request.hash_begins_a_comment and _is_hashed(row):
            return False
        return bool("".join(row).strip()) and list(map(plain_name, row)) not in self._headings

    def by_line(self, blocks: Iterable[str]) -> Iterator[pl.DataFrame]:
        reader, before = _reader(lines_of(blocks), self._separator, strict=True), self._line
        try:
            while batch := [
                (before + reader.line_num, row) for row in islice(reader, CELLS_AT_ONCE // self._width + 1)
            ]:
                rows = [(line, row) for line, row in batch if self._is_data(row)]
                self.ragged.note(rows)
                cells, blank = list(zip_longest(*(row for _, row in rows), fillvalue="")), [""] * len(rows)
                series = (
                    pl.Series(name, cells[place] if place < len(cells) else blank, pl.String)
                    for name, place in self._places.items()
                )
                yield pl.DataFrame([pl.Series(LINE, [line for line, _ in rows], pl.Int64), *series])
        except csv.Error as error:
            raise InputError(f"line {before + reader.line_num} cannot be read: {error}. Check its quotes.") from None
        self._line += reader.line_num


def read_delimited(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    blocks, opening, is_ended = read_blocks(path), "", True

    def noting_the_end(blocks: Iterable[str]) -> Iterator[str]:
        nonlocal is_ended
        for block in filter(None, blocks):
            is_ended = block[-1] in "\r\n"
            yield block

    while len(head := list(islice(lines_of([opening[: 2**20]]), ROWS_BEFORE_THE_HEADER + 1))) <= ROWS_BEFORE_THE_HEADER:
        if len(opening) > 2**20 or not (block := next(blocks, "")):
            break
        opening += block
    is_half_a_header = len(head) == 1 and opening[-1] not in "\r\n" and not re.search(r"(?<![^\W\d])\d", opening)
    if not opening.strip() or is_half_a_header:
        return
    with _long_cells():
        readings = [(find_header(_head_rows(head, mark, request), request.columns), mark) for mark in _SEPARATORS]
        best = max(readings[:-1], key=lambda reading: reading[0].fit)
        is_spaced = readings[-1][0].fit[0] > best[0].fit[0] or (len(best[0].names) == 1 and not best[0].fit[0])
        header, separator = readings[-1] if is_spaced else best
        table = _Table(request, header, separator)
        rest = noting_the_end(chain([opening[sum(map(len, head[: header.rows])) :]], blocks))
        for block in rest:
            if (rows := table.regular(block)) is not None:
                yield table.timed(rows)
            else:  # a quoted cell may go on into the next piece
                yield from map(table.timed, table.by_line(chain([block], rest) if '"' in block else [block]))
    table.ragged.check_the_end(is_ended=is_ended)
