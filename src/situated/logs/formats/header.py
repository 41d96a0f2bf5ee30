"""Finding the names of a table's columns among its first rows. Titles may come before them, or there may be none."""

import re
from collections.abc import Sequence
from itertools import count, islice, product
from string import ascii_uppercase
from typing import NamedTuple

from situated.logs.columns import plain_name

ROWS_BEFORE_THE_HEADER = 200
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


class Header(NamedTuple):
    fit: tuple[int, int]
    """Greater for a likelier reading of the rows."""
    rows: int
    """How many rows come before the data."""
    names: list[str]


def _letters(width: int) -> list[str]:
    return list(islice(("".join(word) for size in count(1) for word in product(ascii_uppercase, repeat=size)), width))


def _named(cells: Sequence[str]) -> list[str]:
    """NumPy writes a header as a comment."""
    return [cells[0].removeprefix("# "), *cells[1:]] if cells else []


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _by_shape(rows: Sequence[Sequence[str]]) -> Header:
    """The widest row of words above the first row of data. With no such row, columns have a spreadsheet's letters."""
    widths = sorted(map(_filled, filter(_numbers, rows)))
    usual = widths[len(widths) // 2] if widths else 0
    data = next((place for place, row in enumerate(rows) if _numbers(row) and _filled(row) >= usual), len(rows))
    above = [place for place in range(data) if not _numbers(rows[place]) and _filled(rows[place]) >= usual]
    fit = 0, sum(map(_numbers, rows)) + max(map(len, rows))
    if not above and data < len(rows):
        first = next(place for place, row in enumerate(rows) if _numbers(row) and _filled(row) > usual / 2)
        return Header(fit, first, _letters(max(map(len, rows[first:]))))
    place = max(above, key=lambda place: _filled(rows[place]))
    return Header(fit, place + 1, _named(rows[place]))


def find_header(rows: Sequence[Sequence[str]], columns: Sequence[str]) -> Header:
    """The row in which most of the wanted columns appear."""
    wanted = set(map(plain_name, columns))

    def matches(cells: Sequence[str]) -> int:
        names = list(map(plain_name, [*cells, *_named(cells)[:1]]))
        return len(wanted.intersection([*names, *(name.removesuffix("_0") for name in names)]))

    place, shaped = max(range(len(rows)), key=lambda place: matches(rows[place])), _by_shape(rows)
    if not matches(rows[place]) or matches(shaped.names) > matches(rows[place]):
        return shaped._replace(fit=(matches(shaped.names), shaped.fit[1]))
    is_exact = plain_name(rows[place][0]) in wanted
    return Header((matches(rows[place]), 0), place + 1, list(rows[place]) if is_exact else _named(rows[place]))
