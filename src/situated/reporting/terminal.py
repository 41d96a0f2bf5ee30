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
"""The width of a report that does not go to a terminal."""
GAP = "  "
"""What stands between two columns, and before an indented line."""

_LEAST_FOR_PROSE = 16
"""The narrowest that a column of words is squeezed."""
_STYLE_OF_KIND = {Heading: "bold", Note: "dim"}
_STYLE_OF_VERDICT = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow", "none": "bold"}

_Cell = list[Text]
"""The lines of one cell of a table."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Let the error through. Rich would exit with 1, which is a verdict here."""
        raise


def make_console(file: IO[str]) -> Console:
    """Make a console that prints text as it is, without reading markup in it."""
    return _Console(file=file, markup=False, highlight=False, emoji=False)


def print_report(report: Sequence[Element], file: IO[str]) -> None:
    """Print a report, in colour and to the terminal's width if `file` is a terminal."""
    console = make_console(file)
    if console.is_terminal:
        lines = _lay_out_report(report, console.width)
        console.print(Text("\n").join(lines), soft_wrap=True)
    else:
        print(as_text(report), file=file)


def print_message(message: Element, file: IO[str]) -> None:
    """Print a warning or an error. It is wrapped for a terminal, and a log gets it on one line."""
    console = make_console(file)
    lines = _lay_out(message, console.width) if console.is_terminal else _unwrapped_lines(message)
    console.print(Text("\n").join(lines), soft_wrap=True)


def as_text(report: Sequence[Element]) -> str:
    """Give a report as plain text of the standard `WIDTH`."""
    lines = [line.plain.rstrip() for line in _lay_out_report(report, WIDTH)]
    return "\n".join(lines).rstrip()


def _lay_out_report(report: Sequence[Element], width: int) -> list[Text]:
    """Give a report's lines, with a blank one between its elements."""
    elements = [element for element in report if element is not None]
    lines: list[Text] = []
    for place, element in enumerate(elements):
        if place > 0:
            lines.append(Text())
        lines += _lay_out(element, width)
    return lines


def _lay_out(element: Element, width: int) -> Iterator[Text]:
    """Give an element's lines, fitted to a width."""
    if isinstance(element, list):
        for inner in element:
            yield from _lay_out(inner, width)
    elif isinstance(element, Indented):
        yield from _indent(_lay_out(element.content, width - len(GAP)), GAP)
    elif isinstance(element, Code):  # It must stay as it is, to be copied.
        yield from _unwrapped_lines(element)
    elif isinstance(element, Table):
        yield from _lay_out_table(element, width)
    elif isinstance(element, Divider):
        for line in _wrap_all(_unwrapped_lines(element), width):
            rule = " " + "\u2500" * (width - line.cell_len - 1)
            yield Text.assemble(line, (rule, "dim"))
    else:
        yield from _wrap_all(_unwrapped_lines(element), width)


def _unwrapped_lines(element: str | Element) -> list[Text]:
    """Give the styled lines of some text, with no limit on the width. Any other element gives no lines."""
    if isinstance(element, str):
        return [Text(escape_unprintable(element))]
    if isinstance(element, ArmName) and element.lines:
        first, *rest = (Text(escape_unprintable(line)) for line in element.lines)
        return [first, *_indent(rest, " ")]
    if isinstance(element, Paragraph):
        return [Text(escape_unprintable(element.words), _style_of(element))]
    if isinstance(element, Spans):
        pieces = _unwrapped_lines(list(element.parts))
        return [Text.assemble(*pieces)]
    if isinstance(element, list):
        return [line for inner in element for line in _unwrapped_lines(inner)]
    return []


def _style_of(paragraph: Paragraph) -> str:
    if isinstance(paragraph, Verdict):
        return _STYLE_OF_VERDICT.get(paragraph.verdict, "")
    return _STYLE_OF_KIND.get(type(paragraph), "")


def _indent(lines: Iterable[Text], indent: str) -> Iterator[Text]:
    return (Text.assemble(indent, line) for line in lines)


def _wrap(line: Text, width: int) -> Iterator[Text]:
    """Break a line at its spaces, into lines that fit unless a word alone is too long."""
    if line.cell_len <= width:
        yield line
        return
    start = 0
    end = 0
    for word in re.finditer(r"\S+", line.plain):
        if end > start and cell_len(line.plain[start : word.end()]) > width:
            yield line[start:end]
            start = word.start()
        end = word.end()
    yield line[start:end]


def _wrap_all(lines: Iterable[Text], width: int) -> list[Text]:
    return [part for line in lines for part in _wrap(line, width)]


def _lay_out_table(table: Table, width: int) -> Iterator[Text]:
    """Give a table's lines: in columns if those can be made to fit, and otherwise row by row."""
    titles = table.headers or ("", "")
    headers = [[Text(escape_unprintable(title), "bold")] for title in titles]
    body = []
    for row in table.rows:
        blanks = [""] * (len(titles) - len(row))
        body.append([_unwrapped_lines(cell) for cell in (*row, *blanks)])
    rows = [headers, *body] if table.headers else body
    if not rows:
        return

    widths = _fit_columns(rows, table.left, width)
    if widths is None:
        yield from _lay_out_row_by_row(headers, body, width)
        return
    for cells in rows:
        yield from _lay_out_side_by_side(cells, widths, table.left)


def _widest_line(column: Iterable[_Cell]) -> int:
    return max((line.cell_len for cell in column for line in cell), default=0)


def _widest_word(column: Iterable[_Cell]) -> int:
    lines = (line.plain for cell in column for line in cell)
    return max((cell_len(word) for line in lines for word in line.split()), default=0)


def _fit_columns(rows: Sequence[Sequence[_Cell]], word_columns: int, width: int) -> list[int] | None:
    """Choose each column's width by squeezing the widest columns of words. Give None if they cannot fit."""
    columns = list(zip(*rows, strict=True))
    widths = [_widest_line(column) for column in columns]
    least_widths = list(widths)
    for place, column in enumerate(columns):
        if 0 < place < word_columns:  # The first column names the row, so it stays whole as the figures do.
            least_widths[place] = min(widths[place], max(_LEAST_FOR_PROSE, _widest_word(column)))

    room = width - len(GAP) * (len(columns) - 1)
    if sum(least_widths) > room:
        return None
    while sum(widths) > room:
        squeezable = [place for place in range(len(columns)) if widths[place] > least_widths[place]]
        widest = max(squeezable, key=lambda place: widths[place])
        widths[widest] -= 1
    return widths


def _lay_out_side_by_side(row: Sequence[_Cell], widths: Sequence[int], word_columns: int) -> Iterator[Text]:
    """Give the lines of one row. The first `word_columns` cells stand to the left, and the others to the right."""
    cells = [_wrap_all(cell, width) for cell, width in zip(row, widths, strict=True)]
    for pieces in zip_longest(*cells, fillvalue=Text()):
        parts: list[str | Text] = []
        for place, piece in enumerate(pieces):
            if place > 0:
                parts.append(GAP)
            padding = " " * (widths[place] - piece.cell_len)
            if place < word_columns:
                parts += [piece, padding]
            else:
                parts += [padding, piece]
        yield Text.assemble(*parts)


def _lay_out_row_by_row(headers: Sequence[_Cell], rows: Iterable[Sequence[_Cell]], width: int) -> Iterator[Text]:
    """Give each row's first cell, and under it the others, each after its header."""
    title, *labels = [" ".join(line.plain.strip() for line in header) for header in headers]
    if title:
        yield from _wrap(Text(title, "bold"), width)
    for name, *cells in rows:
        yield from _wrap_all(name, width)
        phrases: list[Text] = []
        for label, cell in zip(labels, cells, strict=True):
            phrases += _label_cell(label, cell)
        yield from _indent(_flow(phrases, width - len(GAP)), GAP)


def _label_cell(label: str, cell: _Cell) -> Iterator[Text]:
    """Give a cell's lines without their indents, and with its column's label before the first."""
    for place, line in enumerate(cell):
        if words := line.plain.strip():
            prefix = f"{label}: " if label and place == 0 else ""
            yield Text.assemble((prefix, "dim"), line[line.plain.index(words) :])


def _flow(phrases: Sequence[Text], width: int) -> list[Text]:
    """Put as many whole phrases on each line as fit."""
    lines: list[Text] = []
    for phrase in phrases:
        if lines and lines[-1].cell_len + len(GAP) + phrase.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], GAP, phrase)
        else:
            lines.append(phrase)
    return _wrap_all(lines, width)
