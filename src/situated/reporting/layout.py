"""Fitting a report to a width. A line breaks only at a space, so no figure or name is ever cut or folded.

A word that is longer than the line sticks out, and a table whose columns cannot fit is given row by row.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

_GAP = "  "
_LEAST_FOR_PROSE = 16


def fitted(part: RenderableType, width: int) -> Iterator[Text]:
    """The lines of a report."""
    if isinstance(part, Group):
        for each in part.renderables:
            yield from fitted(each, width)
    elif isinstance(part, Padding):
        yield from _indented(fitted(part.renderable, width - part.left), " " * part.left)
    elif isinstance(part, Table):
        yield from _table(part, width)
    elif isinstance(part, Rule):
        for line in fitted(part.title, width):
            yield Text.assemble(line, " ", ("\u2500" * (width - line.cell_len - 1), part.style))
    else:
        for line in _lines(part):
            yield from _wrapped(line, width)


def _lines(part: RenderableType) -> list[Text]:
    """As they are with no limit on the width."""
    if isinstance(part, str | Text):
        whole = Text(part) if isinstance(part, str) else part
        return list(whole.split(allow_blank=True)) if "\n" in whole.plain else [whole]
    if isinstance(part, Group):
        return [line for each in part.renderables for line in _lines(each)]
    raise TypeError(f"a report cannot hold a {type(part).__name__} here")


def _indented(lines: Iterable[Text], indent: str) -> Iterator[Text]:
    return (Text.assemble(indent, line) for line in lines)


def _wrapped(line: Text, width: int) -> Iterator[Text]:
    if line.cell_len <= width:
        yield line
        return
    start = end = 0
    for word in re.finditer(r"\S+", line.plain):
        if end > start and cell_len(line.plain[start : word.end()]) > width:
            yield line[start:end]
            start = word.start()
        end = word.end()
    yield line[start:end]


def _widest(cells: Iterable[list[Text]], *, word: bool = False) -> int:
    lines = (line.plain for cell in cells for line in cell)
    return max(map(cell_len, (each for line in lines for each in line.split()) if word else lines), default=0)


def _table(table: Table, width: int) -> Iterator[Text]:
    headers = [_lines(column.header) for column in table.columns]
    for line in (line for header in headers for line in header):
        line.style = "bold"
    rows = list(zip(*(map(_lines, column.cells) for column in table.columns), strict=True))
    shown: list[Sequence[list[Text]]] = [headers, *rows] if table.show_header else [*rows]
    if not shown:
        return
    columns = list(zip(*shown, strict=True))
    widths = [_widest(cells) for cells in columns]
    # The first column names the row, so it stays whole as the figures do.
    least = [
        most if column.no_wrap or not place else min(most, max(_LEAST_FOR_PROSE, _widest(cells, word=True)))
        for place, (column, cells, most) in enumerate(zip(table.columns, columns, widths, strict=True))
    ]
    room = width - len(_GAP) * (len(widths) - 1)
    if sum(least) > room:
        yield from _row_by_row(headers, rows, width)
        return
    for _ in range(sum(widths) - room):
        widths[max((place for place, own in enumerate(widths) if own > least[place]), key=widths.__getitem__)] -= 1
    to_the_right = [column.justify == "right" for column in table.columns]
    for row in shown:
        yield from _side_by_side(row, widths, to_the_right)


def _side_by_side(row: Sequence[list[Text]], widths: Sequence[int], to_the_right: Sequence[bool]) -> Iterator[Text]:
    cells = [[each for line in cell for each in _wrapped(line, own)] for cell, own in zip(row, widths, strict=True)]
    for pieces in zip_longest(*cells, fillvalue=Text()):
        parts: list[str | Text] = []
        for piece, own, is_right in zip(pieces, widths, to_the_right, strict=True):
            space = " " * (own - piece.cell_len)
            parts += [space, piece, _GAP] if is_right else [piece, space, _GAP]
        yield Text.assemble(*parts[:-1])


def _row_by_row(headers: Sequence[list[Text]], rows: Iterable[Sequence[list[Text]]], width: int) -> Iterator[Text]:
    """Each row's first cell, and under it the others, each after its header."""
    labels = [" ".join(line.plain.strip() for line in header) for header in headers]
    if labels[0]:
        yield from _wrapped(Text(labels[0], "bold"), width)
    for name, *cells in rows:
        yield from (each for line in name for each in _wrapped(line, width))
        phrases = [
            Text.assemble((f"{label}: " if label and not place else "", "dim"), line[line.plain.index(words) :])
            for label, cell in zip(labels[1:], cells, strict=True)
            for place, line in enumerate(cell)
            if (words := line.plain.strip())
        ]
        yield from _indented(_flowed(phrases, width - len(_GAP)), _GAP)


def _flowed(phrases: Sequence[Text], width: int) -> Iterator[Text]:
    """As many whole phrases on a line as fit."""
    lines: list[Text] = []
    for phrase in phrases:
        if lines and lines[-1].cell_len + len(_GAP) + phrase.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], _GAP, phrase)
        else:
            lines.append(phrase)
    return (each for line in lines for each in _wrapped(line, width))
