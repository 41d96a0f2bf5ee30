"""The pieces that terminal reports are made of. Users' text is never read as markup or as control codes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from situated.reporting.layout import fitted

WIDTH = 80
VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which is a verdict here."""
        raise


def console(file: IO[str]) -> Console:
    return _Console(file=file, markup=False, highlight=False, emoji=False)


def print_fitted(screen: Console, report: RenderableType) -> None:
    screen.print(Text("\n").join(fitted(report, screen.width)), soft_wrap=True)


def as_text(report: RenderableType) -> str:
    return "\n".join(line.plain.rstrip() for line in fitted(report, WIDTH)).rstrip()


def printable(words: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in words)


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style=style)


def sections(*parts: RenderableType | None) -> Group:
    """The parts that exist, with a blank line between them."""
    spaced = [piece for part in parts if part is not None for piece in (Text(), part)]
    return Group(*spaced[1:])


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], *, left: int = 1) -> Table:
    """The first `left` columns hold words, which wrap if they must. The others hold figures, which never do."""
    grid = Table()
    for place, header in enumerate(headers):
        words = place < left
        grid.add_column(text(header), justify="left" if words else "right", no_wrap=not words)
    for row in rows:
        grid.add_row(*(text(cell) if isinstance(cell, str) else cell for cell in row))
    return grid


def labelled(pairs: Mapping[str, str], style: str = "") -> Table:
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column()
    for label, words in pairs.items():
        grid.add_row(text(label, style), text(words, style))
    return grid


class Conditions(Group):
    """Told apart, since a page gives them once for all its parts."""


def conditions(answer: Mapping[str, Any]) -> Group:
    stated = {name.replace("_", " "): words for name, words in answer["conditions"].items()}
    return Conditions(text("Conditions", "bold"), labelled(stated, "dim"), text(answer["does_not_establish"], "dim"))


def percent(rate: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if rate is None:
        return "-"
    if rate in (0, 1):
        return f"{rate:.0%}"
    digits = max(1, math.ceil(-math.log10(100 * min(rate, 1 - rate))))
    return f"{rate:.{digits}%}"


def outward(interval: Sequence[float], *, as_percent: bool = True) -> tuple[str, str]:
    """Rounded outwards, so that what is printed still covers."""
    low, high = (value * (100 if as_percent else 1) for value in interval)
    if math.isinf(high):
        return outward([low, low], as_percent=False)[0], "inf"
    scale = 10.0 ** max(1, 1 - math.floor(math.log10(high - low or 1)))
    unit = "%" if as_percent else ""
    return f"{math.floor(low * scale) / scale:z.10g}{unit}", f"{math.ceil(high * scale) / scale:z.10g}{unit}"


def bounds(interval: Sequence[float]) -> str:
    return "-".join(outward(interval)).replace("%", "", 1)


def points(difference: float) -> str:
    """A difference of rates, in percentage points."""
    return f"{100 * difference:z.3g}"


def point_range(interval: Sequence[float]) -> str:
    return " to ".join(outward(interval)).replace("%", "")


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"


def vector(values: Sequence[float] | None, symbols: Mapping[str, int], most: int = 6, digits: int = 4) -> str:
    if not values:
        return "none" if values is None else "(not stored)"
    names = {float(value): name for name, value in symbols.items()}
    shown = [names.get(value) or number(value, digits) for value in values[:most]]
    return " ".join(shown) + (" ..." if len(values) > most else "")
