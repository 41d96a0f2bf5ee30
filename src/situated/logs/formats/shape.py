"""Telling a table's first rows apart by what their cells hold: titles, names, units and data."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum

from situated.logs.cells import BLANKS
from situated.logs.units import is_unit, names_a_time, parse_time_unit

Row = Sequence[str]

SPREADSHEET_ERROR = re.compile(r"#N/[AV]|#[A-Z\u00c0-\u00dd/0_]+[!?]|#{3,}")
"""A cell such as #N/A or #DIV/0!, which is neither a name nor a comment."""
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,' \u00a0\u202f]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
"""A number in any locale: with either decimal mark, and perhaps grouped thousands and an exponent."""
# A time with a colon, perhaps after a date or a count of days and before a zone, or an ISO 8601 duration.
_CLOCK_TIME = re.compile(
    r"(-?\d+ days?,? \+?|\d[\w./-]{5,10}[T ])?-?\d+:\d\d[\d:.,]* ?(Z|UTC|[+-][\d:]+)?|P[\dDTHMS.]{3,}"
)
_NUMBER_AND_WORD = re.compile(rf"{_NUMBER.pattern} ?(?P<word>[^\W\d_]+)")
_LABEL = re.compile(r"(?i)values?|units?:?|ampl|double|float\d*|u?int\d*|bool|string|TS|RN|UTC|[yMdhms:./ -]{5,}[fS]*")
"""A cell that is found in a row of units and is no unit: a label, a data type or a date format."""
_ROWS_THAT_SHOW_THE_DATA = 30
_ROWS_OF_A_RUN = 3
"""The data begin with this many consecutive whole rows."""
_MOST_DIGITS_OF_A_CHANNEL = 2


class _Content(Enum):
    NOTHING = 0
    VALUE = 1
    """A number or a time."""
    WORD = 2


def _classify(cell: str) -> _Content:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell) or _CLOCK_TIME.fullmatch(cell):
        return _Content.VALUE
    if cell.lower() in (*BLANKS, "inf", "-inf") or SPREADSHEET_ERROR.fullmatch(cell):
        return _Content.NOTHING
    quantity = _NUMBER_AND_WORD.fullmatch(cell)
    if quantity and parse_time_unit(quantity["word"]):
        return _Content.VALUE
    return _Content.WORD


def _belongs_among_units(cell: str) -> bool:
    return bool(cell.strip(" -")) and bool(is_unit(cell) or _LABEL.fullmatch(cell.strip()))


def filled_cells(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def gives_a_time_its_unit(names: Row, row: Row) -> bool:
    """Whether a row has a unit of time under a name for times."""
    return any(names_a_time(name) and parse_time_unit(cell) for name, cell in zip(names, row, strict=False))


class TableShape:
    """What the last of a table's first rows show of its data, by which the rows above are told from data.

    A `line` is a row's place among those rows, from 0.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self._contents = [list(map(_classify, row)) for row in rows]
        self.value_count = sum(contents.count(_Content.VALUE) for contents in self._contents)

        lines_with_values = [line for line, contents in enumerate(self._contents) if _Content.VALUE in contents]
        later_half = lines_with_values[len(lines_with_values) // 2 :]
        sample = later_half[-_ROWS_THAT_SHOW_THE_DATA:]
        self.numeric_places = self._find_numeric_places(sample)
        """The places of the columns of numbers and times."""
        self._data_words = self._find_words(sample)
        """The words that the data have in their other columns, each with its place."""
        self._fewest_values = min(map(self._count_values, sample), default=0)
        """The fewest values that a row of the data has."""

    def _find_numeric_places(self, sample: Sequence[int]) -> set[int]:
        counts = Counter((place, content) for line in sample for place, content in enumerate(self._contents[line]))
        return {place for place, _ in counts if counts[place, _Content.VALUE] > counts[place, _Content.WORD]}

    def _find_words(self, sample: Sequence[int]) -> set[tuple[int, str]]:
        words = set()
        for line in sample:
            for place, cell in enumerate(self.rows[line]):
                if self._contents[line][place] is _Content.WORD and place not in self.numeric_places:
                    words.add((place, cell))
        return words

    def _count(self, line: int, wanted: _Content) -> int:
        """Count a row's cells of one kind, among the columns of numbers."""
        contents = self._contents[line]
        return sum(content is wanted for place, content in enumerate(contents) if place in self.numeric_places)

    def _count_values(self, line: int) -> int:
        return self._count(line, _Content.VALUE)

    def _count_words(self, line: int) -> int:
        return self._count(line, _Content.WORD)

    def _cells_over_numbers(self, line: int) -> list[str]:
        return [cell for place, cell in enumerate(self.rows[line]) if place in self.numeric_places]

    def _is_data(self, line: int) -> bool:
        is_numeric = self._count_values(line) > 0 and not self._count_words(line)
        return is_numeric and not self._numbers_its_channels(line)

    def _numbers_its_channels(self, line: int) -> bool:
        """Whether it is a row of names such as pandas' `,0,1,2` or Keysight's `x-axis,1,2`."""
        if not self.rows[line] or 0 not in self.numeric_places:
            return False
        first, *others = [cell.strip() for cell in self.rows[line]]
        numbers = [int(cell) for cell in others if cell.isdecimal() and len(cell) <= _MOST_DIGITS_OF_A_CHANNEL]
        if not numbers or numbers != sorted(set(numbers)):
            return False
        if not first:
            is_top = all(map(self.is_blank, range(line)))
            return is_top and others == [str(number) for number in range(len(others))]
        contents = self._contents[line]
        has_no_other_values = contents.count(_Content.VALUE) == len(numbers)
        return has_no_other_values and contents[0] is _Content.WORD and (names_a_time(first) or first == "x-axis")

    def is_blank(self, line: int) -> bool:
        return not filled_cells(self.rows[line])

    def is_remark(self, line: int) -> bool:
        """Whether it has words over the columns of numbers, no value, and none of the words that the data have."""
        if not self._count_words(line) or self._count_values(line):
            return False
        return not any((place, cell) in self._data_words for place, cell in enumerate(self.rows[line]))

    def may_be_names(self, line: int) -> bool:
        """Whether it has a name for most columns of numbers."""
        if self._numbers_its_channels(line):
            return True
        row = self.rows[line]
        name_count = self._count_words(line)
        if row and not row[0].strip() and 0 in self.numeric_places:  # an index often has no name
            name_count += 1
        return 2 * name_count > len(self.numeric_places) and self.is_remark(line)

    def has_only_dashes(self, line: int) -> bool:
        """Whether it says of every column that it has no unit."""
        return set(filled_cells(self.rows[line])) == {"-"}

    def gives_units(self, line: int) -> bool:
        """Whether it has a unit over some column of numbers."""
        return any(map(_belongs_among_units, self._cells_over_numbers(line))) or self.has_only_dashes(line)

    def is_mostly_units(self, line: int) -> bool:
        """Whether it is likelier to give the units of the row above than to be the names itself."""
        if gives_a_time_its_unit(self.rows[line - 1], self.rows[line]):
            return True
        cells = [cell for cell in self._cells_over_numbers(line) if cell.strip(" -")]
        return 2 * sum(map(_belongs_among_units, cells)) > len(cells)

    def find_first_data(self) -> int:
        """Find the first row that begins a run of whole rows, as a title with a number in it does not.

        Without such a run, it is the first row of data, or else the number of rows.
        """
        lines = [line for line in range(len(self.rows)) if not self.is_blank(line)]
        is_whole = [self._is_data(line) and self._count_values(line) >= self._fewest_values for line in lines]
        for position, line in enumerate(lines):
            if all(is_whole[position : position + _ROWS_OF_A_RUN]):
                return line
        return next(filter(self._is_data, lines), len(self.rows))

    def find_first_unnamed_data(self) -> int:
        """Find where a table without names begins. A row that may be data is kept, to be refused if it is not."""
        for line, row in enumerate(self.rows):
            has_errors = len(row) > 1 and any(SPREADSHEET_ERROR.fullmatch(cell.strip()) for cell in row)
            if 2 * self._count_values(line) > self._fewest_values or has_errors:
                return line
        return 0
