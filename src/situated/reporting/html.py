"""Reports as HTML, from the templates beside this file."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import jinja2
from markupsafe import Markup, escape

from situated.core.private_paths import shorten_paths_in
from situated.core.text import escape_unprintable
from situated.reporting.elements import Element


def _breakable(words: str) -> Markup:
    """A long name in a table may wrap after its dots and commas."""
    return Markup(re.sub(r"([,.])(?=[a-z])", r"\1<wbr>", str(escape(escape_unprintable(words)))))


def _prose(words: str) -> Markup:
    """With our own commands set as code."""
    return Markup(re.sub(r"`(situated [^`]*)`", r"<code>\1</code>", str(escape(escape_unprintable(words)))))


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("situated.reporting"), autoescape=True, trim_blocks=True, lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )  # fmt: skip
    environment.filters |= {"text": escape_unprintable, "prose": _prose, "breakable": _breakable}
    environment.filters["without_paths"] = shorten_paths_in
    environment.filters["kind"] = lambda element: type(element).__name__
    return environment


def as_html(report: Sequence[Element], changes: Callable[[str], str]) -> str:
    return templates().get_template("elements.html.jinja").render(report=list(report), changes=changes)
