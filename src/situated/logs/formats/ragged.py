"""Lines of a text table that have too many cells or too few, which may have put a wrong number in a column."""

import re
from collections import Counter, deque
from collections.abc import Collection, Sequence
from itertools import pairwise

from situated.core.errors import InputError
from situated.core.text import truncate
from situated.logs.columns import Request

ROWS_REMEMBERED = 50
"""How many of the latest rows show how a column's numbers are usually written."""
NumberedRow = tuple[int, Sequence[str]]
"""A line's number, and its cells."""

_FEWEST_NUMBERS_COMPARED = 4
"""The last number is compared with those above it only if the column has at least this many."""
_MANY_DIGITS = 10
_SLACK_IN_DIGITS = 2
"""Where numbers have many digits, and as many as each needs, one may well have a digit or two fewer."""
_NUMBER = re.compile(r"\s*[-+]?\d*(?:[.,](?P<decimals>\d*))?\s*")
"""A number without an exponent, whose digits after a point or a comma are `decimals`."""
_WITH_A_POINT = re.compile(r"\s*[-+]?\d*\.\d+\s*")
_WHOLE_PART = re.compile(r"\s*-?\d+")
"""An integer, which may be the first half of a number that was cut at its decimal comma."""
_USE_QUOTES = "If its numbers have decimal commas, put them in quotes."


def _count_decimals(cell: str) -> int | None:
    """Count the digits after a number's decimal mark. It is -1 without a mark, and None if the cell is no number."""
    number = _NUMBER.fullmatch(cell)
    if not number:
        return None
    if number["decimals"] is None:
        return -1
    return len(number["decimals"])


class RaggedRows:
    """Watches a file's rows as they are read. Call `check_the_end` after the last.

    Args:
        names: The names in the header.
        used_places: The places of the columns that are read.
        number_places: The places of the columns that are read as numbers.
        separator: What stands between two cells.
        request: Where it notes the lines that are in doubt.
    """

    def __init__(
        self,
        *,
        names: Sequence[str],
        used_places: Collection[int],
        number_places: Collection[int],
        separator: str,
        request: Request,
    ) -> None:
        self._names = names
        self._used_places = used_places
        self._number_places = number_places
        self._request = request
        self._may_split_numbers = separator == "," and request.layout.decimal != "."
        self._row_count = 0
        self._last_line = 0
        self._short_counts: Counter[int] = Counter()
        """By number of cells, how many short lines have that many."""
        self._last_short_line: dict[int, int] = {}
        """By number of cells, the last short line that has that many."""
        self._latest_rows: deque[Sequence[str]] = deque(maxlen=ROWS_REMEMBERED)

    def note_whole_rows(self, count: int, latest: Sequence[Sequence[str]]) -> None:
        """Count some rows that need no check, of which these are the last."""
        self._row_count += count
        self._latest_rows.extend(latest)

    def note_rows(self, rows: Sequence[NumberedRow]) -> None:
        """Count some rows, and refuse one whose extra cells may have shifted its numbers."""
        width = len(self._names)
        for line, row in rows:
            if len(row) > width:
                self._check_long_row(line, row)
            elif len(row) < width:
                self._short_counts[len(row)] += 1
                self._last_short_line[len(row)] = line
        self.note_whole_rows(len(rows), [row for _, row in rows[-ROWS_REMEMBERED:]])
        if rows:
            self._last_line = rows[-1][0]

    def check_the_end(self, *, has_line_break: bool) -> None:
        """Refuse or doubt a line that seems to be cut short.

        Args:
            has_line_break: Whether the last line ends in one, as a line that is cut short cannot.
        """
        fewest_cells = min(self._short_counts, default=0)
        is_alone = self._short_counts[fewest_cells] == 1 and self._row_count > 1
        if fewest_cells and is_alone and fewest_cells - 1 <= max(self._used_places, default=-1):
            self._check_shortest_row(fewest_cells, has_line_break=has_line_break)
        elif not has_line_break and self._row_count >= _FEWEST_NUMBERS_COMPARED:
            self._check_last_number()

    def _check_long_row(self, line: int, row: Sequence[str]) -> None:
        """Refuse a long row, unless its extra cells are blanks that no decimal comma can have pushed there."""
        width = len(self._names)
        cause = f"line {line} has {len(row)} cells, and the header {width}."
        if any(map(str.strip, row[width:])):
            raise InputError(f"{cause} {_USE_QUOTES}")
        # Blank cells at its end may be a habit of the logger's.
        if not self._may_split_numbers or any(_WITH_A_POINT.fullmatch(cell) for cell in row):
            return
        possible_fractions = []
        for place, (first, second) in enumerate(pairwise(row)):
            if place in self._number_places and _WHOLE_PART.fullmatch(first) and second.isdecimal():
                possible_fractions.append(second)
        has_leading_zero = any(len(digits) > 1 and digits[0] == "0" for digits in possible_fractions)
        fills_an_unread_last_column = width - 1 not in self._used_places and row[width - 1].strip()
        if has_leading_zero or (possible_fractions and fills_an_unread_last_column):
            raise InputError(f'{cause} {_USE_QUOTES} If they are whole, declare log.decimal = ".".')

    def _check_shortest_row(self, cell_count: int, *, has_line_break: bool) -> None:
        """Check the one row that has fewer cells than any other, and stops in or before a column that is read."""
        line = self._last_short_line[cell_count]
        last_place = cell_count - 1
        is_last = line == self._last_line and len(self._latest_rows[-1]) == cell_count
        lacks_a_used_cell = last_place < max(self._used_places)
        if is_last and (lacks_a_used_cell or not has_line_break):
            raise InputError(
                f"line {line}, the last, has fewer cells than any other, as if it was cut short. Complete or remove it."
            )
        if last_place in self._number_places:
            self._doubt(line, f"line {line} has fewer cells than any other")

    def _check_last_number(self) -> None:
        """Check that the number with which the file stops has as many decimals as those above it."""
        last_row = self._latest_rows[-1]
        place = len(last_row) - 1
        if place not in self._number_places or not last_row[place].strip():
            return
        cells = [row[place] for row in self._latest_rows if place < len(row) and row[place].strip()]
        counts = [count for count in map(_count_decimals, cells) if count is not None]
        if len(cells) < _FEWEST_NUMBERS_COMPARED or len(counts) < len(cells):
            return

        *usual_counts, last_count = counts
        fewest_allowed = min(usual_counts)
        if _MANY_DIGITS <= min(usual_counts) < max(usual_counts):
            fewest_allowed -= _SLACK_IN_DIGITS
        if last_count >= fewest_allowed:
            return
        ending = f'line {self._last_line}, the last, ends in {self._names[place]} = "{truncate(last_row[place])}"'
        if last_count == 0:
            raise InputError(f"{ending}, as if it was cut short. Complete or remove it.")
        self._doubt(self._last_line, f"{ending}, with fewer digits than the lines before it and no line break")

    def _doubt(self, line: int, cause: str) -> None:
        if not self._request.layout.complete:
            self._request.losses.cut_lines.append(line)
            self._request.warnings.append(f"{cause}, as if it was cut short.")
