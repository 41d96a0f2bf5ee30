"""Reports as HTML, from the templates beside this file."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import jinja2
from markupsafe import Markup, escape

from situated.core.private_paths import shorten_paths_in
from situated.core.text import escape_unprintable
from situated.reporting.elements import Element


def _escape(words: str) -> str:
    return str(escape(escape_unprintable(words)))


def _allow_breaks(words: str) -> Markup:
    """Escape the text of a table's cell, and let a long name in it wrap after its dots and commas."""
    # Only before a letter, so that a number is never broken.
    return Markup(re.sub(r"([,.])(?=[a-z])", r"\1<wbr>", _escape(words)))


def _mark_commands(words: str) -> Markup:
    """Escape a paragraph, and set our own commands in it as code."""
    return Markup(re.sub(r"`(situated [^`]*)`", r"<code>\1</code>", _escape(words)))


def _class_name(element: object) -> str:
    return type(element).__name__


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("situated.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        optimized=False,  # Folding constants costs every command more than it saves.
    )
    environment.filters.update(
        text=escape_unprintable,
        prose=_mark_commands,
        breakable=_allow_breaks,
        without_paths=shorten_paths_in,
        kind=_class_name,
    )
    return environment


def render_template(file_name: str, /, **variables: object) -> str:
    """Fill in one of the files in `templates/`. Text is escaped unless the template marks it as safe."""
    return _environment().get_template(file_name).render(variables)


def as_html(report: Sequence[Element], changes: Callable[[str], str]) -> str:
    """Give a report as a piece of HTML, for a notebook. `changes` says what an arm changes, from its name."""
    return render_template("elements.html.jinja", report=list(report), changes=changes)
