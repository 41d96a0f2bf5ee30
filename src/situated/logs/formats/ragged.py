"""Lines of a CSV file that have too many cells or too few, which may have put a wrong number in a column."""

import re
from collections import deque
from collections.abc import Collection, Sequence
from itertools import pairwise

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.columns import Request

_QUOTES = "If its numbers have decimal commas, put them in quotes."
_MANY_DIGITS = 10
_DECIMALS = re.compile(r"\s*[-+]?\d*(?:[.,](\d*))?\s*")


class RaggedRows:
    def __init__(
        self, names: Sequence[str], used: Collection[int], numbers: Collection[int], separator: str, request: Request
    ) -> None:
        """`used` are the places of the columns that are read, and `numbers` of those that are numbers."""
        self._names, self._used, self._numbers, self._request = names, used, numbers, request
        self._may_split = separator == "," and request.layout.decimal != "."
        self._count = self._line = 0
        self._short: dict[int, tuple[int, int]] = {}
        """By number of cells, how many lines have so few, and the last of those."""
        self._latest: deque[Sequence[str]] = deque(maxlen=50)

    def note_whole(self, count: int, latest: Sequence[Sequence[str]]) -> None:
        self._count += count
        self._latest.extend(latest)

    def note(self, rows: Sequence[tuple[int, Sequence[str]]]) -> None:
        width = len(self._names)
        for line, row in rows:
            if len(row) > width:
                self._check_long(line, row)
            elif len(row) < width:
                self._short[len(row)] = self._short.get(len(row), (0, 0))[0] + 1, line
        self.note_whole(len(rows), [row for _, row in rows[-50:]])
        self._line = rows[-1][0] if rows else self._line

    def _check_long(self, line: int, row: Sequence[str]) -> None:
        """Blank cells at its end may be a habit of the logger's, or may have been pushed there."""
        width = len(self._names)
        cause = f"line {line} has {len(row)} cells, and the header {width}."
        if any(map(str.strip, row[width:])):
            raise InputError(f"{cause} {_QUOTES}")
        if not self._may_split or any(re.fullmatch(r"\s*[-+]?\d*\.\d+\s*", cell) for cell in row):
            return
        fractions = [
            second
            for place, (first, second) in enumerate(pairwise(row))
            if place in self._numbers and re.fullmatch(r"\s*-?\d+", first) and second.isdecimal()
        ]
        has_leading_zero = any(len(digits) > 1 and digits[0] == "0" for digits in fractions)
        if has_leading_zero or (fractions and width - 1 not in self._used and row[width - 1].strip()):
            raise InputError(f'{cause} {_QUOTES} If they are whole, declare log.decimal = ".".')

    def _doubt(self, line: int, cause: str) -> None:
        if not self._request.layout.complete:
            self._request.losses.cut_lines.append(line)
            self._request.warnings.append(f"{cause}, as if it was cut short.")

    def check_the_end(self, *, is_ended: bool) -> None:
        """`is_ended` says whether the last line has its line break, which one that is cut short cannot have."""
        fewest = min(self._short, default=None)
        if fewest and self._short[fewest][0] == 1 < self._count and fewest - 1 <= max(self._used, default=-1):
            line, is_partial = self._short[fewest][1], fewest - 1 < max(self._used)
            if line == self._line and len(self._latest[-1]) == fewest and (is_partial or not is_ended):
                raise InputError(
                    f"line {line}, the last, has fewer cells than any other, as if it was cut short. Complete or "
                    "remove it."
                )
            if fewest - 1 in self._numbers:
                self._doubt(line, f"line {line} has fewer cells than any other")
        elif not is_ended and self._count > 3:
            self._check_last_number()

    def _check_last_number(self) -> None:
        *others, last = self._latest
        place = len(last) - 1
        found = [_DECIMALS.fullmatch(row[place]) for row in (*others, last) if place < len(row) and row[place].strip()]
        if place not in self._numbers or not last[place].strip() or len(found) < 4 or not all(found):
            return
        *usual, own = (-1 if match[1] is None else len(match[1]) for match in found if match)
        # Where the numbers have as many digits as each needs, one may well have a digit or two fewer.
        slack = 2 if min(usual) >= _MANY_DIGITS and min(usual) < max(usual) else 0
        if own < min(usual) - slack:
            what = f'line {self._line}, the last, ends in {self._names[place]} = "{brief(last[place])}"'
            if own == 0:
                raise InputError(f"{what}, as if it was cut short. Complete or remove it.")
            self._doubt(self._line, f"{what}, with fewer digits than the lines before it and no line break")
