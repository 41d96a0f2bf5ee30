"""Adding keys and comments to a `tomlkit` document, laid out as a person would write them."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable, Item, Table, Trivia

from situated.core.text import escape_unprintable

_LINE_WIDTH = 116
_INDENT = "    "
_COMMENT_COLUMN = 48
"""Where the comment on a key starts, unless the line is too long for that."""


def add_paragraph(document: tomlkit.TOMLDocument, text: str) -> None:
    """Add a comment on lines of its own, with a hanging indent."""
    for line in wrap(escape_unprintable(text), _LINE_WIDTH, subsequent_indent="  "):
        document.add(tomlkit.comment(line))


def add_key(table: Table, key: str, value: Any, comment: str | None = None) -> None:
    """Add a key, which may be dotted. A value of None adds nothing, and a long list is wrapped."""
    if value is None:
        return
    item = _inline(value)
    if isinstance(item, Array) and _width(key, item) > _LINE_WIDTH:
        item = _wrapped([_inline(element) for element in value])
    if comment:
        item.comment(comment)
        item.trivia.comment_ws = " " * max(1, _COMMENT_COLUMN - _width(key, item))
    if "." in key:
        table.append(tomlkit.key(key.split(".")), item)
    else:  # tomlkit 0.13 cannot add a dotted key of one part.
        table.append(key, item)


def add_rows(table: Table, key: str, rows: list[dict[str, Any]]) -> None:
    """Add a list of tables, each on a line of its own."""
    table.append(key, _inline_array(rows).multiline(True))


def _width(key: str, item: Item) -> int:
    return len(f"{key} = {item.as_string()}")


def _inline(value: Any) -> Item:
    """Make the item for a value that stands on one line."""
    if isinstance(value, dict):
        return _inline_table(value)
    if isinstance(value, list):
        return _inline_array(value)
    item: Item = tomlkit.item(value)
    return item


def _inline_array(values: list[Any]) -> Array:
    array = tomlkit.array()
    array.extend(_inline(value) for value in values)
    return array


def _inline_table(values: Mapping[str, Any]) -> InlineTable:
    """Make an inline table with a space inside each brace."""
    table = tomlkit.inline_table()
    for key, value in values.items():
        item = _inline(value)
        if not table:
            item.indent(1)
        table.append(key, item)
    table.add(tomlkit.ws(" "))
    return table


def _wrapped(items: list[Item]) -> Array:
    """Make an array with as many items on each line as fit, and no comma after the last."""
    pieces: list[Item] = []
    room = 0
    for place, item in enumerate(items):
        comma = "," if place < len(items) - 1 else ""
        width = len(item.as_string() + comma)
        if width < room:
            pieces.append(tomlkit.ws(" "))
            room -= 1 + width
        else:
            pieces.append(tomlkit.ws("\n" + _INDENT))
            room = _LINE_WIDTH - len(_INDENT) - width
        pieces.append(item)
        if comma:
            pieces.append(tomlkit.ws(comma))
    pieces.append(tomlkit.ws("\n"))
    return Array(pieces, Trivia())
