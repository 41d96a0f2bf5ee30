"""What every page has around its sections: the style, the scripts and their data."""

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from situated.analysis.conditions import StatedConditions
from situated.core.text import format_count, truncate
from situated.reporting.charts.drawing import OUTCOME_LOOKS
from situated.reporting.elements import Box, Element, Heading
from situated.reporting.export import strict_json
from situated.reporting.html import templates
from situated.reporting.page.glossary import explained

_ASSETS = Path(__file__).parent / "assets"
_MOST_WARNINGS = 12


def with_care(warnings: Sequence[str]) -> Element:
    items = [truncate(warning, 1000) for warning in warnings[:_MOST_WARNINGS]]
    if rest := warnings[_MOST_WARNINGS:]:
        items.append(
            f"There {'are' if rest[1:] else 'is'} {format_count(len(rest), 'more warning')}, which --json lists."
        )
    return Box("aside", [Heading("Read with care"), Box("bullets", items)]) if items else None


def in_simulation(stated: StatedConditions) -> str:
    world, is_named, _ = stated.task_family.partition(": ")
    return f"in a simulation of {'a plant' if world == 'plant' else world}" if is_named else "in simulation"


def page_of(
    name: str, size: str | None, created: str, sections: Iterable[tuple[str, Iterable[Element]]],
    changes: Callable[[str], str], caveat: str, *, stamp: str | None = None,
    viewer: Callable[[], Any] = lambda: None, scripts: Sequence[str] = (),
) -> str:  # fmt: skip
    """The `caveat` goes with each figure that is saved, and the `stamp` onto each that is drawn.

    `viewer` gives the viewer's data, once the sections have been made.
    """
    plotly = find_spec("plotly")  # importing it would take a second
    assert plotly and plotly.origin
    files = (
        Path(plotly.origin).parent / "package_data/plotly.min.js",
        *(_ASSETS / own for own in ("figures.js", *scripts)),
    )

    def data(figures: list[dict[str, Any]]) -> str:
        known = {"figures": figures, "viewer": viewer(), "looks": OUTCOME_LOOKS, "caveat": caveat, "stamp": stamp}
        return strict_json(known).replace("<", "\\u003c")

    filled = [(title, content) for title, parts in sections if (content := list(filter(None, parts)))]

    return (
        templates()
        .get_template("page.html.jinja")
        .render(
            name=name,
            size=size,
            created=created,
            sections=list(explained(filled)),
            changes=changes,
            data=data,
            style=(_ASSETS / "page.css").read_text("utf-8"),
            scripts=[file.read_text("utf-8") for file in files],
        )
    )
