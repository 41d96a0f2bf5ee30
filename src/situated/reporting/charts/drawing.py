"""Figures as Plotly's plain dicts, and the style that they share.

Sizes are in pixels, and the lengths of texts in characters.
"""

import re
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from situated.core.text import escape_unprintable, truncate

Figure = dict[str, Any]
"""A Plotly figure: its traces under `data`, and its `layout`."""
Trace = dict[str, Any]
"""One series of a Plotly figure."""
Axis = dict[str, Any]
"""The `xaxis` or the `yaxis` of a Plotly layout."""
Marker = dict[str, Any]
"""How a Plotly trace's bars or points look."""
ErrorBars = dict[str, Any]
"""The `error_x` or the `error_y` of a Plotly trace."""
Shape = dict[str, Any]
"""One of the `shapes` of a Plotly layout, such as a line across the figure."""
Annotation = dict[str, Any]
"""One of the `annotations` of a Plotly layout."""


class Chart(NamedTuple):
    """A figure, with the title that stands above it and any note that stands below."""

    title: str
    figure: Figure
    note: str = ""


class BarLook(NamedTuple):
    """A colour with a Plotly hatching, so that colour is never the only sign."""

    colour: str
    hatching: str


class SeriesLook(NamedTuple):
    """A colour with the Plotly symbol of a curve's points."""

    colour: str
    symbol: str


INK = "#1b1f24"
GREY = "#6a737d"
LIGHT_GREY = "#b8bec6"
RULE = "#e3e6ea"
# These six are Okabe and Ito's colours.
BLUE = "#0072b2"
SKY = "#56b4e9"
RED = "#d55e00"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"
GREEN = "#009e73"

OUTCOME_LOOKS = {
    "autonomous": BarLook(BLUE, ""),
    "assisted": BarLook(SKY, "/"),
    "failure": BarLook(RED, "x"),
    "aborted": BarLook(ORANGE, "\\"),
    "error": BarLook(PURPLE, "+"),
    "unscored": BarLook(LIGHT_GREY, "."),
}
SERIES = [
    SeriesLook(INK, "circle"),
    SeriesLook(GREEN, "square"),
    SeriesLook(PURPLE, "diamond"),
    SeriesLook(ORANGE, "triangle-up"),
    SeriesLook(GREY, "x"),
    SeriesLook(BLUE, "star"),
    SeriesLook(RED, "triangle-down"),
]
DASHES = ("solid", "dash", "dot", "dashdot")

LONGEST_LABEL = 200
"""The most characters of a text that is meant to be read whole, such as one that shows on hovering."""
_TICK_LENGTHS = (16, 48, LONGEST_LABEL)
"""The lengths to which tick labels are cut, tried in order until the labels are distinct."""


ROW_HEIGHT = 44
HEIGHT_BESIDE_ROWS = 90
"""What the axis and the legend add to the rows of a bar chart or a heat map."""


def format_label(words: str, most: int = 48) -> str:
    """Cut a text to `most` characters and escape it, since Plotly reads tags, dollar signs and %{...} in a label."""
    text = escape(truncate(escape_unprintable(words), most), quote=False)
    return text.replace("$", "&#36;").replace("%{", "&#37;{")


def format_tick_labels(names: Sequence[str]) -> list[str]:
    """Make labels that are as short as they can be while different names stay apart. A table's keys get a line each."""
    # A name is split after each comma that "key=" follows.
    parts_of_names = [re.split(r"(?<=,)(?=\w+=)", name) for name in names]
    for most in _TICK_LENGTHS:
        labels = ["<br>".join(format_label(part, most) for part in parts) for parts in parts_of_names]
        if len(set(labels)) == len(set(names)):
            break
    return labels


def make_axis(title: str = "", **more: Any) -> Axis:
    """Make an axis in the shared style. Further keywords are Plotly's, and override the defaults."""
    return {
        "title": {"text": format_label(title), "standoff": 8, "font": {"size": 13}},
        "gridcolor": RULE,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "linecolor": RULE,
        **more,
    }


def make_share_axis(title: str = "") -> Axis:
    """Make an axis from 0% to 100%."""
    quarters = [0, 0.25, 0.5, 0.75, 1]
    return make_axis(title, tickformat=".0%", range=[-0.04, 1.04], tickvals=quarters, ticklabeloverflow="allow")


def make_figure(data: list[Trace], x: Axis, y: Axis, **layout: Any) -> Figure:
    """Make a figure in the shared style. Further keywords are those of Plotly's layout."""
    look = {
        "height": 320,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 12, "r": 20, "t": 8, "b": 8},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "dragmode": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": data, "layout": {**look, "xaxis": x, "yaxis": y, **layout}}


def make_hatched_fill(colour: str, hatching: str) -> Marker:
    """Make the look of a bar that has a white hatching over its colour."""
    pattern = {
        "shape": hatching,
        "fillmode": "overlay",
        "fgcolor": "white",
        "fgopacity": 0.55,
        "size": 7,
        "solidity": 0.2,
    }
    return {"color": colour, "pattern": pattern}


def make_whiskers(
    values: Sequence[float | None], intervals: Sequence[Sequence[float] | None], colour: str = INK
) -> ErrorBars:
    """Make error bars from each value to the ends of its interval. A point that lacks either gets none."""
    above: list[float | None] = []
    below: list[float | None] = []
    for value, interval in zip(values, intervals, strict=True):
        if interval and value is not None:
            low, high = interval
            above.append(high - value)
            below.append(-(low - value))
        else:
            above.append(None)
            below.append(None)
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.3, "width": 4}


def make_series(name: str, x: Sequence[Any], y: Sequence[Any], colour: str, symbol: str, dash: str = "solid") -> Trace:
    """Make a curve with a symbol at each point."""
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": format_label(name),
        "x": list(x),
        "y": list(y),
        "marker": {"color": colour, "symbol": symbol, "size": 8},
        "line": {"color": colour, "dash": dash, "width": 2},
    }


def make_vertical_rule(x: float, words: str) -> Shape:
    """Make a dotted line up the whole figure, which the legend names with `words`."""
    return {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": INK, "dash": "dot", "width": 1.2},
        "name": words,
        "showlegend": True,
    }
