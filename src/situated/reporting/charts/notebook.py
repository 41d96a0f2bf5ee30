"""Charts as Plotly's own objects, for a notebook. Plotly is imported only when they are asked for.

Sizes are in pixels, and the lengths of texts in characters.
"""

from collections.abc import Iterable, Sequence
from textwrap import wrap
from typing import Any

from situated.reporting.charts.drawing import LONGEST_LABEL, Annotation, Chart, format_label

FiguresByTitle = dict[str, Any]
"""Plotly's own `Figure` objects, as a notebook user gets them."""

_LONGEST_LINE_OF_A_NOTE = 100
_LINE_OF_A_NOTE = 16
"""The height of one line of a note."""


def to_plotly_figures(charts: Iterable[Chart], stamp: str | None = None) -> FiguresByTitle:
    """Turn charts into Plotly's objects.

    Each gets a footnote with its note and any `stamp`, which is the caveat of unfinished evidence.
    """
    from plotly import graph_objects

    figures = {}
    for chart in charts:
        drawn = graph_objects.Figure(chart.figure).update_layout(template="none")
        lines = [*wrap(stamp or "", _LONGEST_LINE_OF_A_NOTE), *wrap(chart.note, _LONGEST_LINE_OF_A_NOTE)]
        if lines:
            drawn.add_annotation(_footnote(lines))
            room = _LINE_OF_A_NOTE * len(lines)
            drawn.update_layout(height=drawn.layout.height + room, margin_b=72 + room)
        figures[chart.title] = drawn
    return figures


def _footnote(lines: Sequence[str]) -> Annotation:
    """Make a text that stands below the title of a figure's horizontal axis."""
    return {
        "text": "<br>".join(format_label(line, LONGEST_LABEL) for line in lines),
        "align": "left",
        "showarrow": False,
        "font": {"size": 11},
        "xref": "paper",
        "yref": "paper",
        "x": 0,
        "y": 0,
        "xanchor": "left",
        "yanchor": "top",
        "yshift": -64,
    }
