"""Finding the names of a table's columns among its first rows.

Titles may come before the names, and units after them. There may be no names at all.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from situated.logs.cells import BLANKS
from situated.logs.columns import distinct_names, letter_of, plain_name
from situated.logs.units import is_unit, names_a_time, time_unit

ROWS_BEFORE_THE_HEADER = 200
Row = Sequence[str]

SPREADSHEET_ERROR = re.compile(r"#N/[AV]|#[A-Z\u00c0-\u00dd/0_]+[!?]|#{3,}")
"""A cell such as #N/A or #DIV/0!, which is neither a name nor a comment."""
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,' \u00a0\u202f]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_CLOCK_TIME = re.compile(
    r"(-?\d+ days?,? \+?|\d[\w./-]{5,10}[T ])?-?\d+:\d\d[\d:.,]* ?(Z|UTC|[+-][\d:]+)?|P[\dDTHMS.]{3,}"
)
_NUMBER_AND_WORD = re.compile(rf"{_NUMBER.pattern} ?(?P<word>[^\W\d_]+)")
_LABEL = re.compile(r"(?i)values?|units?:?|ampl|double|float\d*|u?int\d*|bool|string|TS|RN|UTC|[yMdhms:./ -]{5,}[fS]*")
"""What stands among units, and is none."""
_SEPARATOR = re.compile(r"[;\t|]")
_ROWS_THAT_SHOW_THE_DATA = 30
_ROWS_OF_A_RUN = 3
_MOST_CHANNELS = 64


class Sampling(NamedTuple):
    """The times of a table whose first column only counts its rows, in seconds."""

    start: float
    increment: float


class Header(NamedTuple):
    fit: tuple[int, int]
    """Greater for a likelier reading of the rows."""
    rows: int
    """How many rows come before the data."""
    names: list[str]
    units: Row = ()
    """By place, as a row under the names gives them."""
    written: Sequence[Row] = ()
    """Its rows as the file has them, which come again where files were joined."""
    sampling: Sampling | None = None


class _Holds(Enum):
    NOTHING = 0
    VALUE = 1
    """A number or a time."""
    WORD = 2


def _content(cell: str) -> _Holds:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell) or _CLOCK_TIME.fullmatch(cell):
        return _Holds.VALUE
    if cell.lower() in (*BLANKS, "inf", "-inf") or SPREADSHEET_ERROR.fullmatch(cell):
        return _Holds.NOTHING
    quantity = _NUMBER_AND_WORD.fullmatch(cell)
    return _Holds.VALUE if quantity and time_unit(quantity["word"]) else _Holds.WORD


def _named(cells: Row) -> list[str]:
    """NumPy writes a header as a comment."""
    return [cells[0].removeprefix("# "), *cells[1:]] if cells else []


def _filled(cells: Row) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _belongs_among_units(cell: str) -> bool:
    return bool(cell.strip(" -")) and bool(is_unit(cell) or _LABEL.fullmatch(cell.strip()))


def _gives_the_times_unit(names: Row, row: Row) -> bool:
    return any(names_a_time(name) and time_unit(cell) for name, cell in zip(names, row, strict=False))


class _Shape:
    """What the last of a table's first rows show of its data, by which the rows above are told from data."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self._contents = [list(map(_content, row)) for row in rows]
        with_values = [line for line, contents in enumerate(self._contents) if _Holds.VALUE in contents]
        self._sample = with_values[len(with_values) // 2 :][-_ROWS_THAT_SHOW_THE_DATA:]
        counts = Counter(cell for line in self._sample for cell in enumerate(self._contents[line]))
        places = {place for place, _ in counts}
        self.numeric = {place for place in places if counts[place, _Holds.VALUE] > counts[place, _Holds.WORD]}
        """The places of the columns of numbers and times."""
        self._words = {
            (place, cell)
            for line in self._sample
            for place, cell in enumerate(rows[line])
            if self._contents[line][place] is _Holds.WORD and place not in self.numeric
        }
        self.values = sum(contents.count(_Holds.VALUE) for contents in self._contents)
        self._fewest_values = min((self._count(line, _Holds.VALUE) for line in self._sample), default=0)

    def _count(self, line: int, wanted: _Holds) -> int:
        """Among the columns of numbers."""
        return sum(content is wanted for place, content in enumerate(self._contents[line]) if place in self.numeric)

    def is_data(self, line: int) -> bool:
        is_numeric = self._count(line, _Holds.VALUE) > 0 and not self._count(line, _Holds.WORD)
        return is_numeric and not self.numbers_its_channels(line)

    def is_blank(self, line: int) -> bool:
        return not _filled(self.rows[line])

    def is_remark(self, line: int) -> bool:
        """Whether it has words over the columns of numbers, no value, and none of the words that the data have."""
        if not self._count(line, _Holds.WORD) or self._count(line, _Holds.VALUE):
            return False
        return not any((place, cell) in self._words for place, cell in enumerate(self.rows[line]))

    def first_data(self) -> int:
        """The first row that begins a run of whole rows, as a title with a number in it does not."""
        lines = [line for line in range(len(self.rows)) if not self.is_blank(line)]
        is_whole = [self.is_data(line) and self._count(line, _Holds.VALUE) >= self._fewest_values for line in lines]
        for first, line in enumerate(lines):
            if all(is_whole[first : first + _ROWS_OF_A_RUN]):
                return line
        return next((line for line in lines if self.is_data(line)), len(self.rows))

    def first_unnamed_data(self) -> int:
        """Where a table without names begins. A row that may be data is kept, to be refused if it is not."""
        for line, contents in enumerate(self._contents):
            has_errors = any(SPREADSHEET_ERROR.fullmatch(cell.strip()) for cell in self.rows[line])
            if 2 * self._count(line, _Holds.VALUE) > self._fewest_values or (has_errors and len(contents) > 1):
                return line
        return 0

    def numbers_its_channels(self, line: int) -> bool:
        """Whether it is a row of names such as pandas' `,0,1,2` or Keysight's `x-axis,1,2`."""
        first, *others = [cell.strip() for cell in self.rows[line]] or [""]
        numbers = [int(cell) for cell in others if cell.isdecimal() and len(cell) <= len(str(_MOST_CHANNELS))]
        if not numbers or numbers != sorted(set(numbers)) or 0 not in self.numeric:
            return False
        if not first:
            is_top = all(map(self.is_blank, range(line)))
            return is_top and others == [str(number) for number in range(len(others))]
        has_only_names = self._contents[line].count(_Holds.VALUE) == len(numbers)
        return has_only_names and self._contents[line][0] is _Holds.WORD and (names_a_time(first) or first == "x-axis")

    def may_name(self, line: int) -> bool:
        """Whether it has a name for most columns of numbers."""
        if self.numbers_its_channels(line):
            return True
        row = self.rows[line]
        is_unnamed_index = bool(row) and not row[0].strip() and 0 in self.numeric
        words = self._count(line, _Holds.WORD)
        return 2 * (words + is_unnamed_index) > len(self.numeric) and self.is_remark(line)

    def has_only_dashes(self, line: int) -> bool:
        """Whether it says of every column that it has no unit."""
        return set(_filled(self.rows[line])) == {"-"}

    def gives_units(self, line: int) -> bool:
        """Whether it has a unit over some column of numbers."""
        cells = [cell for place, cell in enumerate(self.rows[line]) if place in self.numeric]
        return any(map(_belongs_among_units, cells)) or self.has_only_dashes(line)

    def is_mostly_units(self, line: int, above: Row) -> bool:
        """Whether it is likelier to give the units of the row `above` than to be the names itself."""
        row = self.rows[line]
        if _gives_the_times_unit(above, row):
            return True
        cells = [cell for place, cell in enumerate(row) if place in self.numeric and cell.strip(" -")]
        return 2 * sum(map(_belongs_among_units, cells)) > len(cells)


def _line_of_the_names(shape: _Shape) -> int | None:
    """The nearest row above the data that could name it, unless that row gives the units of another."""
    rows = shape.rows
    if not shape.numeric:
        return max(range(len(rows)), key=lambda line: len(_filled(rows[line])))
    candidates = [line for line in range(shape.first_data()) if shape.may_name(line)]
    if not candidates:
        return None
    nearest = candidates[-1]
    block = [nearest]
    while block[0] - 1 in candidates:
        block.insert(0, block[0] - 1)
    for line in block[:-1]:
        if shape.is_mostly_units(line + 1, rows[line]):
            return line
    return next(line for line in candidates if rows[line] == rows[nearest])


def _sampling(names: Row, units: Row) -> Sampling | None:
    """Rigol numbers its rows, and writes their times under the last two names, Start and Increment."""
    settings = dict(zip(map(plain_name, names), units, strict=False))
    if units and plain_name(units[0]) == "sequence":
        with suppress(KeyError, ValueError):
            return Sampling(float(settings["start"]), float(settings["increment"]))
    return None


def _with_units(shape: _Shape, line: int, names: list[str], fit: tuple[int, int]) -> Header:
    """The header whose names are on this line. Rows of words under them belong to it if one of them gives units."""
    rows = shape.rows
    if not shape.numeric and len(rows) == line + 2 and _gives_the_times_unit(names, rows[-1]):
        return Header(fit, len(rows), names)  # its logger stopped before the first row
    below = []
    for later in range(line + 1, len(rows)):
        if shape.is_remark(later) or shape.has_only_dashes(later):
            below.append(later)
        elif not shape.is_blank(later):
            break
    with_units = [later for later in below if shape.gives_units(later)]
    if not with_units:
        return Header(fit, line + 1, names, written=[rows[line]])
    units = max((rows[later] for later in with_units), key=lambda row: sum(map(is_unit, row)))
    header = Header(fit, below[-1] + 1, names, units, [rows[line], *(rows[later] for later in below)])
    if sampling := _sampling(names, units):
        width = max(len(row) for row in rows[header.rows :])
        channels = names[: list(map(plain_name, names)).index("start")]
        padding = [""] * (width - len(channels))
        return header._replace(names=channels + padding, units=["s"], sampling=sampling)
    return header


def _by_shape(shape: _Shape) -> Header:
    """Without a row of names, the columns have a spreadsheet's letters."""
    # Cut at its decimal commas, a file with another separator has many numbers too.
    unsplit = sum(bool(_SEPARATOR.search(cell)) for row in shape.rows for cell in row)
    fit = 0, shape.values - unsplit + max(map(len, shape.rows))
    if (line := _line_of_the_names(shape)) is not None:
        return _with_units(shape, line, _named(shape.rows[line]), fit)
    first = shape.first_unnamed_data()
    width = max(map(len, shape.rows[first:]))
    return Header(fit, first, [letter_of(place) for place in range(width)])


def _named_by_units(header: Header, wanted: set[str]) -> Header:
    """Under `Source,CH1` and `Second,Volt`, the times may well be asked for as Second."""
    lacking = wanted.difference(map(plain_name, header.names))
    names = list(header.names)
    for place, unit in enumerate(header.units[: len(names)]):
        if plain_name(unit) in lacking and plain_name(names[place]) not in wanted:
            names[place] = unit
    return header._replace(names=names)


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> Header:
    """The row in which most of the wanted columns appear, or else the one that looks like names."""
    wanted = set(map(plain_name, columns))

    def matches(cells: Row) -> int:
        names = list(map(plain_name, [*cells, *_named(cells)[:1]]))
        return len(wanted.intersection([*names, *(name.removesuffix("_0") for name in names)]))

    shape = _Shape(rows)
    shaped = _named_by_units(_by_shape(shape), wanted)
    line = max(range(len(rows)), key=lambda line: matches(rows[line]))
    count = matches(rows[line])
    shaped_count = matches(distinct_names(shaped.names))
    if not count or shaped_count > count:
        return shaped._replace(fit=(shaped_count, shaped.fit[1]))
    is_exact = plain_name(rows[line][0]) in wanted
    return _with_units(shape, line, list(rows[line]) if is_exact else _named(rows[line]), (count, 0))
