"""What every page has around its sections: the style, the scripts and their data."""

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from situated.core.text import format_count, truncate
from situated.reporting.charts.drawing import OUTCOME_LOOKS, Figure
from situated.reporting.elements import Box, Element, Heading, Section
from situated.reporting.export import format_strict_json
from situated.reporting.html import render_template
from situated.reporting.page.glossary import explain_terms
from situated.reporting.page.records import PageData, ViewerData

_ASSETS = Path(__file__).parent / "assets"
_MOST_WARNINGS = 12
_LONGEST_WARNING = 1000


def warnings_aside(warnings: Sequence[str]) -> Element:
    """Lay out the aside that lists an answer's first warnings, or give None if it has none."""
    if not warnings:
        return None
    items = [truncate(warning, _LONGEST_WARNING) for warning in warnings[:_MOST_WARNINGS]]
    left_over = len(warnings) - _MOST_WARNINGS
    if left_over > 0:
        verb = "is" if left_over == 1 else "are"
        items.append(f"There {verb} {format_count(left_over, 'more warning')}, which --json lists.")
    return Box("aside", [Heading("Read with care"), Box("bullets", items)])


def render_page(
    *,
    name: str,
    size: str | None,
    created: str,
    sections: Iterable[Section],
    changes: Callable[[str], str],
    caveat: str,
    stamp: str | None = None,
    viewer: ViewerData | None = None,
) -> str:
    """Give a whole page as HTML that needs no other file.

    Args:
        name: The page's title.
        size: How much its answer rests on, in words.
        created: The date on which that was found.
        sections: The sections in order. Those with nothing in them are left out.
        changes: Says what an arm changes, from its name.
        caveat: What goes with each figure that is saved.
        stamp: The caveat of unfinished evidence, which marks each figure that is drawn.
        viewer: The data of the episode viewer, if a section has that.
    """

    def write_data(figures: list[Figure]) -> str:
        """Write the scripts' JSON. The template calls this once it has gathered the figures of its sections."""
        data = PageData(figures=figures, viewer=viewer, looks=OUTCOME_LOOKS, caveat=caveat, stamp=stamp)
        return format_strict_json(data.to_json()).replace("<", "\\u003c")  # so that no text can end the script's tag

    filled_sections: list[Section] = []
    for title, content in sections:
        elements: list[Element] = [element for element in content if element]
        if elements:
            filled_sections.append((title, elements))
    return render_template(
        "page.html.jinja",
        name=name,
        size=size,
        created=created,
        sections=list(explain_terms(filled_sections)),
        changes=changes,
        write_data=write_data,
        style=(_ASSETS / "page.css").read_text("utf-8"),
        scripts=[file.read_text("utf-8") for file in _list_scripts(viewer)],
    )


def _list_scripts(viewer: ViewerData | None) -> list[Path]:
    """List the scripts that a page needs. Each uses what those before it define."""
    plotly = find_spec("plotly")  # Importing it would take a second.
    assert plotly
    assert plotly.origin
    names = ["common.js", "figures.js"]
    if viewer:
        if viewer.skeleton:
            names += ["kinematics.js", "robot.js"]
        names += ["timeline.js", "panels.js", "viewer.js"]
    return [Path(plotly.origin).parent / "package_data/plotly.min.js", *(_ASSETS / name for name in names)]
