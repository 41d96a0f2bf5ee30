"""Reports in a terminal. A line breaks only at a space, so no figure or name is ever cut or folded.

A word that is longer than the line sticks out, and a table whose columns cannot fit is given row by row.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from situated.core.text import escape_unprintable
from situated.reporting.elements import (
    ArmName,
    Code,
    Divider,
    Element,
    Heading,
    Indented,
    Note,
    Paragraph,
    Spans,
    Table,
    Verdict,
)

WIDTH = 80
_GAP = "  "
_LEAST_FOR_PROSE = 16
_STYLES = {
    Heading: "bold",
    Note: "dim",
    "pass": "bold green",
    "fail": "bold red",
    "inconclusive": "bold yellow",
    "none": "bold",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which is a verdict here."""
        raise


def console(file: IO[str]) -> Console:
    return _Console(file=file, markup=False, highlight=False, emoji=False)


def print_report(report: Sequence[Element], file: IO[str]) -> None:
    if (screen := console(file)).is_terminal:
        screen.print(Text("\n").join(_spaced(report, screen.width)), soft_wrap=True)
    else:
        print(as_text(report), file=file)


def print_message(message: Element, file: IO[str]) -> None:
    """A log gets it on one line."""
    screen = console(file)
    screen.print(
        Text("\n").join(_fitted(message, screen.width) if screen.is_terminal else _lines(message)), soft_wrap=True
    )


def as_text(report: Sequence[Element]) -> str:
    return "\n".join(line.plain.rstrip() for line in _spaced(report, WIDTH)).rstrip()


def _spaced(report: Sequence[Element], width: int) -> list[Text]:
    return [line for part in report if part is not None for line in (Text(), *_fitted(part, width))][1:]


def _fitted(part: Element, width: int) -> Iterator[Text]:
    if isinstance(part, list):
        yield from (line for inner in part for line in _fitted(inner, width))
    elif isinstance(part, Indented):
        yield from _indented(_fitted(part.content, width - len(_GAP)), _GAP)
    elif isinstance(part, Code):  # it must stay as it is, to be copied
        yield from _lines(part)
    elif isinstance(part, Table):
        yield from _table(part, width)
    else:
        for line in (line for whole in _lines(part) for line in _wrapped(whole, width)):
            rule = " " + "\u2500" * (width - line.cell_len - 1)
            yield Text.assemble(line, (rule, "dim")) if isinstance(part, Divider) else line


def _lines(part: str | Element) -> list[Text]:
    """As they are with no limit on the width."""
    if isinstance(part, str):
        return [Text(escape_unprintable(part))]
    if isinstance(part, ArmName) and part.lines:
        first, *rest = (Text(escape_unprintable(line)) for line in part.lines)
        return [first, *_indented(rest, " ")]
    if isinstance(part, Paragraph):
        return [
            Text(
                escape_unprintable(part.words),
                _STYLES.get(part.verdict if isinstance(part, Verdict) else type(part), ""),
            )
        ]
    if isinstance(part, Spans):
        return [Text.assemble(*(line for span in part.parts for line in _lines(span)))]
    return [line for inner in part for line in _lines(inner)] if isinstance(part, list) else []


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
    return max(map(cell_len, (word for line in lines for word in line.split()) if word else lines), default=0)


def _table(table: Table, width: int) -> Iterator[Text]:
    count = len(table.headers) or 2
    headers = [[Text(escape_unprintable(header), "bold")] for header in table.headers or [""] * count]
    rows = [[_lines(cell) for cell in (*row, *[""] * (count - len(row)))] for row in table.rows]
    shown = [headers, *rows] if table.headers else rows
    if not shown:
        return
    columns = list(zip(*shown, strict=True))
    widths = [_widest(cells) for cells in columns]
    # The first column names the row, so it stays whole as the figures do.
    least = [
        min(most, max(_LEAST_FOR_PROSE, _widest(cells, word=True))) if 0 < index < table.left else most
        for index, (cells, most) in enumerate(zip(columns, widths, strict=True))
    ]
    room = width - len(_GAP) * (len(widths) - 1)
    if sum(least) > room:
        yield from _row_by_row(headers, rows, width)
        return
    for _ in range(sum(widths) - room):
        widths[max((place for place, own in enumerate(widths) if own > least[place]), key=widths.__getitem__)] -= 1
    to_the_right = [index >= table.left for index in range(count)]
    for row in shown:
        yield from _side_by_side(row, widths, to_the_right)


def _side_by_side(row: Sequence[list[Text]], widths: Sequence[int], to_the_right: Sequence[bool]) -> Iterator[Text]:
    cells = [[part for line in cell for part in _wrapped(line, own)] for cell, own in zip(row, widths, strict=True)]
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
        yield from (part for line in name for part in _wrapped(line, width))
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
    return (part for line in lines for part in _wrapped(line, width))
