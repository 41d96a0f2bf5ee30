"""CSV and its relatives. Polars reads each block that is regular, and the `csv` module the rest, line by line."""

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
from situated.logs.columns import Request, locate, places_by_key, plain_name
from situated.logs.formats.header import ROWS_BEFORE_THE_HEADER, Header, find_header
from situated.logs.formats.ragged import ROWS_REMEMBERED, NumberedRow, RaggedRows
from situated.logs.formats.shape import SPREADSHEET_ERROR
from situated.logs.frames import CELLS_AT_ONCE, LINE
from situated.logs.text import lines_of, read_blocks

_SEPARATORS = ",;\t|"
"""A space may also separate cells, but only where none of these does as well."""
_MOST_CHARACTERS_OF_A_HEAD = 2**20
_SHORTEST_TAIL = 4000
_LONGEST_TAIL = 9000
"""A block's last rows are taken from a line that begins between these two distances from its end, in characters."""
_PADDING = " \ufeff"
_DIGIT_OUTSIDE_A_NAME = re.compile(r"(?<![^\W\d])\d")
"""A digit that does not follow a letter or an underscore, as the 1 of x1 does."""
_NUMPY_HEADER = re.compile(r"# [^\W\d]")
"""NumPy writes its header after "# "."""


def _make_csv_reader(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    if separator == " ":
        lines = (line.strip(" \r\n") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=strict)


def _split_line(line: str, separator: str) -> list[str]:
    """Split one line into its cells, or into none if it cannot be read."""
    if separator == " ":
        line = line.removeprefix("# ")
    try:
        return next(_make_csv_reader([line], separator, strict=False), [])
    except csv.Error:
        return []


def _begins_with_a_hash(row: list[str]) -> bool:
    """Whether a row begins with a #, and that is not a spreadsheet's error."""
    if not row or not row[0].startswith("#"):
        return False
    return len(row) == 1 or not SPREADSHEET_ERROR.fullmatch(row[0].strip())


@contextmanager
def _allowing_long_cells() -> Iterator[None]:
    limit = csv.field_size_limit(MOST_LOG_LINE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


class _Body:
    """Reads the rows under a file's header, a block of whole lines at a time."""

    def __init__(self, request: Request, header: Header, separator: str) -> None:
        self._request = request
        self._separator = separator
        self._lines_read = header.rows
        self._width = len(header.names)
        self._sampling = None if request.layout.step else header.sampling
        self._headings = [list(map(plain_name, row)) for row in (header.names, *header.written)]
        """The header's rows, which come again where files were joined."""
        self._doubtful_openings = {"", *(heading[0] for heading in self._headings)}
        """The first cells of the rows that may be no data."""
        self._has_final_line_break = True

        places = locate(request, header.names)
        request.note_units(places, header.units)
        self._places = places_by_key(places)
        number_places = {place for column in places if column in request.numbers for place in places[column]}
        other_places = {place for column in places if column not in request.numbers for place in places[column]}
        self._float_places = number_places - other_places
        """The places of the columns that are wanted only as numbers, which Polars may parse itself."""
        self._ragged = RaggedRows(
            names=header.names,
            used_places=set(self._places.values()),
            number_places=number_places,
            separator=separator,
            request=request,
        )

    def read(self, blocks: Iterable[str]) -> Iterator[pl.DataFrame]:
        """Read all of the blocks, and then check that the file was not cut short."""
        remaining = self._watch_line_breaks(blocks)
        for block in remaining:
            rows = self._read_regular_block(block)
            if rows is not None:
                yield self._with_times(rows)
            elif '"' in block:  # a quoted cell may go on into the next block
                yield from map(self._with_times, self._read_by_line(chain([block], remaining)))
            else:
                yield from map(self._with_times, self._read_by_line([block]))
        self._ragged.check_the_end(has_line_break=self._has_final_line_break)

    def _watch_line_breaks(self, blocks: Iterable[str]) -> Iterator[str]:
        for block in filter(None, blocks):
            self._has_final_line_break = block[-1] in "\r\n"
            yield block

    def _with_times(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Put times in place of the first column's counts, where the header says how to work them out."""
        if self._sampling is None:
            return rows
        keys = [key for key, place in self._places.items() if place == 0]
        counts = pl.col(keys).cast(pl.Float64, strict=False)
        return rows.with_columns(counts * self._sampling.increment + self._sampling.start)

    def _read_regular_block(self, block: str) -> pl.DataFrame | None:
        """Read a block with Polars. Give None unless each line is a full row, and none is a comment or a header."""
        data = block.encode(errors="backslashreplace")
        line_count = self._count_regular_lines(data)
        if not line_count:
            return None
        rows = self._parse_with_polars(data)
        if rows is None or rows.height != line_count or self._may_hold_other_rows(rows):
            return None

        first_line = self._lines_read + 1
        lines = pl.int_range(first_line, first_line + rows.height, dtype=pl.Int64).alias(LINE)
        self._lines_read += rows.height
        self._ragged.note_whole_rows(rows.height, self._split_last_lines(block))
        return rows.select(lines, *(pl.nth(place).alias(key) for key, place in self._places.items()))

    def _count_regular_lines(self, data: bytes) -> int:
        """Count a block's lines, or give 0 if its bytes show that Polars may read it otherwise than `csv` would."""
        if self._separator == " " or not data.endswith(b"\n") or b"#" in data or b' "' in data:
            return 0
        codes = np.frombuffer(data, np.uint8)
        line_count = int(np.count_nonzero(codes == ord("\n")))
        if np.count_nonzero(codes == ord(self._separator)) != line_count * (self._width - 1):
            return 0
        if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
            return 0
        return line_count

    def _parse_with_polars(self, data: bytes) -> pl.DataFrame | None:
        """Parse a block with its numbers as floats if that can be done, and otherwise all as text."""
        as_text: dict[str, type[pl.DataType]] = {str(place): pl.String for place in range(self._width)}
        schemas = [as_text]
        if self._request.layout.decimal != ",":
            with_floats = as_text | {str(place): pl.Float64 for place in self._float_places}
            schemas = [with_floats, as_text]
        for schema in schemas:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(data, has_header=False, separator=self._separator, schema=schema)
        return None

    def _may_hold_other_rows(self, rows: pl.DataFrame) -> bool:
        """Whether the first cell of some row suggests that it is blank, or is the header again."""
        openings = rows["0"]
        if openings.has_nulls():
            return True
        if openings.dtype != pl.String:
            return False
        distinct = openings.filter(openings.ne_missing(openings.shift())).unique()
        words = distinct.str.strip_chars(_PADDING).str.to_lowercase()
        return words.is_in(list(self._doubtful_openings)).any()

    def _split_last_lines(self, block: str) -> list[list[str]]:
        earliest = max(0, len(block) - _LONGEST_TAIL)
        latest = max(0, len(block) - _SHORTEST_TAIL)
        tail = block[block.rfind("\n", earliest, latest) + 1 :]
        return [_split_line(line, self._separator) for line in tail.splitlines()[-ROWS_REMEMBERED:]]

    def _read_by_line(self, blocks: Iterable[str]) -> Iterator[pl.DataFrame]:
        reader = _make_csv_reader(lines_of(blocks), self._separator, strict=True)
        lines_before = self._lines_read
        rows_at_once = CELLS_AT_ONCE // self._width + 1
        try:
            while batch := [(lines_before + reader.line_num, row) for row in islice(reader, rows_at_once)]:
                rows = [(line, row) for line, row in batch if self._is_data(row)]
                self._ragged.note_rows(rows)
                yield self._make_frame(rows)
        except csv.Error as error:
            line = lines_before + reader.line_num
            raise InputError(f"line {line} cannot be read: {error}. Check its quotes.") from None
        self._lines_read += reader.line_num

    def _is_data(self, row: list[str]) -> bool:
        """Whether a row is neither blank, nor a comment, nor the header again."""
        if not row:
            return False
        opening = row[0].strip(_PADDING)
        if len(row) == self._width and opening and opening[0] != "#":  # most rows are decided by their first cell
            return opening.casefold() not in self._doubtful_openings or not self._is_heading(row)
        comment_mark = "# " if len(row) > 1 else "#"
        if row[0] == "#" or row[0].startswith(comment_mark):
            return False
        if self._request.hash_begins_a_comment and _begins_with_a_hash(row):
            return False
        return bool("".join(row).strip()) and not self._is_heading(row)

    def _is_heading(self, row: list[str]) -> bool:
        return list(map(plain_name, row)) in self._headings

    def _make_frame(self, rows: list[NumberedRow]) -> pl.DataFrame:
        """Make a frame of rows, with blanks for the cells that short rows lack."""
        by_place = list(zip_longest(*(row for _, row in rows), fillvalue=""))
        blanks = [""] * len(rows)
        series = [pl.Series(LINE, [line for line, _ in rows], pl.Int64)]
        for key, place in self._places.items():
            cells = by_place[place] if place < len(by_place) else blanks
            series.append(pl.Series(key, cells, pl.String))
        return pl.DataFrame(series)


def _read_opening(blocks: Iterator[str]) -> tuple[str, list[str]]:
    """Take enough blocks to hold a header. Give their text, and its first lines."""
    opening = ""
    while True:
        head = list(islice(lines_of([opening[:_MOST_CHARACTERS_OF_A_HEAD]]), ROWS_BEFORE_THE_HEADER + 1))
        if len(head) > ROWS_BEFORE_THE_HEADER or len(opening) > _MOST_CHARACTERS_OF_A_HEAD:
            return opening, head
        block = next(blocks, "")
        if not block:
            return opening, head
        opening += block


def _find_header_with(separator: str, head: list[str], request: Request) -> Header:
    rows = []
    for line in head:
        row = _split_line(line, separator)
        if request.hash_begins_a_comment and _begins_with_a_hash(row) and not _NUMPY_HEADER.match(row[0]):
            row = []
        rows.append(row)
    return find_header(rows, request.columns)


def _choose_separator(head: list[str], request: Request) -> tuple[str, Header]:
    """Choose the separator under which a file's first lines have the likeliest header, and give both."""
    headers = {separator: _find_header_with(separator, head, request) for separator in _SEPARATORS}
    separator = max(headers, key=lambda separator: headers[separator].fit)
    header = headers[separator]
    spaced_header = _find_header_with(" ", head, request)
    splits_nothing = len(header.names) == 1 and not header.fit.matches
    if spaced_header.fit.matches > header.fit.matches or splits_nothing:
        return " ", spaced_header
    return separator, header


def read_delimited(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read the frames of a text file whose cells are separated by commas, semicolons, tabs, bars or spaces."""
    blocks = read_blocks(path)
    opening, head = _read_opening(blocks)
    is_half_a_header = len(head) == 1 and opening[-1] not in "\r\n" and not _DIGIT_OUTSIDE_A_NAME.search(opening)
    if not opening.strip() or is_half_a_header:  # the file has no rows
        return
    with _allowing_long_cells():
        separator, header = _choose_separator(head, request)
        header_length = sum(map(len, head[: header.rows]))
        yield from _Body(request, header, separator).read(chain([opening[header_length:]], blocks))
