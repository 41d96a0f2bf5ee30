"""HTML in which text stays text, and the terminal's reports as such HTML."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from situated.reporting.console import VERDICT_STYLES, Conditions, printable

_CLASSES = {"dim": "note", "bold": "strong"} | {style: f"verdict {name}" for name, style in VERDICT_STYLES.items()}


class Html(str):
    """Markup. Any other text is escaped on its way into a tag."""


def joined(parts: Iterable[str | None]) -> Html:
    return Html("".join(each if isinstance(each, Html) else escape(printable(each)) for each in parts if each))


def tag(name: str, *children: str | None, **attributes: Any) -> Html:
    given = ((key.strip("_").replace("_", "-"), value) for key, value in attributes.items() if value is not None)
    opening = "".join(f' {key}="{escape(str(value))}"' for key, value in given)
    return Html(f"<{name}{opening}>{joined(children)}</{name}>")


def grid(headers: Sequence[str], rows: Iterable[Sequence[str]], is_figure: Sequence[bool]) -> Html:
    def breakable(cell: str) -> str:
        return cell if isinstance(cell, Html) else Html(re.sub(r"(,(?=[a-z])|\.(?=[a-z]))", r"\1<wbr>", joined([cell])))

    def line(name: str, cells: Sequence[str]) -> Html:
        return tag(
            "tr",
            *(
                tag(name, breakable(cell), class_="figure" if right else None)
                for cell, right in zip(cells, is_figure, strict=True)
            ),
        )

    head = tag("thead", line("th", headers)) if any(headers) else None
    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", head, body, class_=None if head else "plain"), class_="scrolls")


def _inline(cell: RenderableType) -> str:
    if not isinstance(cell, Text):
        return joined([cell]) if isinstance(cell, str) else from_rich(cell)
    words = cell.plain.replace("\n ", "").strip()  # the terminal gives a grid's name a line for each path
    return tag("span", words, class_=_CLASSES[str(cell.style)]) if str(cell.style) in _CLASSES else words


def from_rich(part: RenderableType | None, *, with_conditions: bool = True) -> Html:
    if isinstance(part, Group):
        is_wanted = with_conditions or not isinstance(part, Conditions)
        return joined(from_rich(each, with_conditions=with_conditions) for each in part.renderables if is_wanted)
    if isinstance(part, Padding):
        return tag("div", from_rich(part.renderable), class_="indented")
    if isinstance(part, Table):
        headers = [_inline(column.header) for column in part.columns] if part.show_header else []
        rows = zip(*(map(_inline, column.cells) for column in part.columns), strict=True)
        return grid(headers, rows, [column.justify == "right" for column in part.columns])
    if not isinstance(part, Text) or not part.plain:
        return Html()
    return (
        tag("h3", part.plain)
        if part.style == "bold" and not part.spans
        else tag("p", part.plain, class_=_CLASSES.get(str(part.style)) if not part.spans else None)
    )
