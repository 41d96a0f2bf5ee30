"""Figures as Plotly's plain dicts, and the look that they share. Plotly itself is imported only for a notebook.

Sizes are in pixels unless a comment says otherwise.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from textwrap import wrap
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
FiguresByTitle = dict[str, Any]
"""Plotly's own `Figure` objects, as a notebook user gets them."""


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
"""The characters of a text that is meant to be read whole, such as one that shows on hovering."""
_TICK_LENGTHS = (16, 48, LONGEST_LABEL)
_LONGEST_BAR_NAME = 38
_LONGEST_LINE_OF_CHANGES = 60
_LONGEST_LINE_OF_A_NOTE = 100
_MOST_TICKS_OF_A_MAP = 14

_ROW_HEIGHT = 44
_HEIGHT_BESIDE_ROWS = 90
"""What the axis and the legend add to the rows of a bar chart or a heat map."""
_TALLEST_MAP = 620
_HALF_A_BAR = 9.5
_LINE_OF_CHANGES = 15
_LINE_OF_A_NOTE = 16


def format_label(words: str, most: int = 48) -> str:
    """Cut a text to `most` characters and escape it, since Plotly reads tags, dollar signs and %{...} in a label."""
    text = escape(truncate(escape_unprintable(words), most), quote=False)
    return text.replace("$", "&#36;").replace("%{", "&#37;{")


def format_tick_labels(names: Sequence[str]) -> list[str]:
    """Make labels that are as short as they can be while different names stay apart. A table's keys get a line each."""
    parts_of_names = [re.split(r"(?<=,)(?=\w+=)", name) for name in names]
    for most in _TICK_LENGTHS:
        labels = ["<br>".join(format_label(part, most) for part in parts) for parts in parts_of_names]
        if len(set(labels)) == len(set(names)):
            break
    return labels


def make_axis(title: str = "", **more: Any) -> Axis:
    """Make an axis in the shared look. Further keywords are Plotly's, and replace those of that look."""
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
    """Make a figure in the shared look. Further keywords are those of Plotly's layout."""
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


def make_bars(name: str, values: Sequence[Any], look: Marker, **more: Any) -> Trace:
    """Make a horizontal bar for each row of `make_bar_figure`. Further keywords are those of Plotly's trace."""
    rows = list(range(len(values)))
    return {"type": "bar", "name": name, "x": list(values), "y": rows, "orientation": "h", "marker": look, **more}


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


def make_bar_figure(
    names: Sequence[str],
    data: list[Trace],
    x: Axis,
    ends: Sequence[str] = (),
    changes: Callable[[str], str] = lambda name: "",
) -> Figure:
    """Make a figure with a row for each name. A name stands above its bar, with the whole width even on a phone.

    Args:
        names: The rows' names, from the top.
        data: Traces whose `y` are the rows' numbers. Bars are stacked.
        x: The axis along the bars.
        ends: A text for the right end of each row, if any.
        changes: Gives the smaller words that stand between a name and its bar.
    """
    descriptions = [wrap(changes(name), _LONGEST_LINE_OF_CHANGES, max_lines=2, placeholder=" ...") for name in names]
    row_height = _ROW_HEIGHT + _LINE_OF_CHANGES * max(map(len, descriptions), default=0)
    half_a_bar = _HALF_A_BAR / row_height  # in rows

    annotations: list[Annotation] = []
    on_the_bar = {"xref": "paper", "showarrow": False, "yanchor": "bottom", "borderpad": 0}
    at_the_left = {"x": 0, "xanchor": "left", "align": "left", "bgcolor": "white", **on_the_bar}
    for row, (name, lines) in enumerate(zip(_shorten_names(names), descriptions, strict=True)):
        top_of_bar = row - half_a_bar
        above_the_lines = {"y": top_of_bar, "yshift": _LINE_OF_CHANGES * len(lines)}
        annotations.append({"text": format_label(name), **above_the_lines, **at_the_left})
        if lines:
            words = "<br>".join(format_label(line, _LONGEST_LINE_OF_CHANGES) for line in lines)
            annotations.append({"text": words, "y": top_of_bar, "font": {"color": GREY, "size": 11}, **at_the_left})
        if ends:
            annotations.append({"text": ends[row], "x": 1, "xanchor": "right", **above_the_lines, **on_the_bar})

    traces = [dict(trace) for trace in data]
    for trace in traces:
        if trace["type"] == "bar":
            trace["width"] = 2 * half_a_bar - 0.02
    y = make_axis(range=[len(names) - 0.6, -0.85], visible=False)
    height = _HEIGHT_BESIDE_ROWS + row_height * len(names)
    return make_figure(traces, x, y, barmode="relative", annotations=annotations, height=height)


def _shorten_names(names: Sequence[str]) -> list[str]:
    """Fit names above their bars. A grid's arms differ in their values, so the paths give way first."""
    slot_of_a_path = r"(^|,)\w+\.(?=[\w.-]+=)"
    whole_path = r"(^|,)[\w.-]+=(?![^{]*})"
    short_names = list(names)
    for pattern in (slot_of_a_path, whole_path):
        if any(len(name) > _LONGEST_BAR_NAME and "=" in name for name in short_names):
            for place, name in enumerate(short_names):
                if "," in name:
                    short_names[place] = re.sub(pattern, r"\1", name)
    return [_cut_out_middle(name) for name in short_names]


def _cut_out_middle(name: str) -> str:
    if len(name) <= _LONGEST_BAR_NAME:
        return name
    half = _LONGEST_BAR_NAME // 2
    return f"{name[: half - 1]}\u2026{name[-half:]}"


def make_heat_map(
    across: tuple[str, Sequence[str]],
    down: tuple[str, Sequence[str]],
    values: list[list[float | None]],
    words: list[list[str]],
    scale: list[str],
) -> Figure:
    """Make a heat map whose cells also have words. Its rows run downwards, as a table's do.

    Args:
        across: The title of the horizontal axis, and the name of each column.
        down: The title of the vertical axis, and the name of each row.
        values: For each row, its cells' values from 0 to 1. A cell with None is blank.
        words: For each row, its cells' texts.
        scale: The colours of evenly spaced values from 0 to 1.
    """
    _, column_names = across
    _, row_names = down
    hover = []
    for row_name, row in zip(row_names, words, strict=True):
        named_cells = zip(column_names, row, strict=True)
        hover.append(
            [f"{format_label(column_name)}, {format_label(row_name)}: {word}" for column_name, word in named_cells]
        )
    trace = {
        "type": "heatmap",
        "z": values,
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[place / (len(scale) - 1), colour] for place, colour in enumerate(scale)],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": words,
        "texttemplate": "%{text}",
        "hovertext": hover,
        "hoverinfo": "text",
    }
    x = _axis_of_cells(*across)
    y = _axis_of_cells(*down) | {"autorange": "reversed"}
    height = min(_TALLEST_MAP, _HEIGHT_BESIDE_ROWS + _ROW_HEIGHT * len(row_names))
    return make_figure([trace], x, y, height=height)


def _axis_of_cells(title: str, names: Sequence[str]) -> Axis:
    stride = 1 + len(names) // _MOST_TICKS_OF_A_MAP
    places = list(range(0, len(names), stride))
    return make_axis(title, tickvals=places, ticktext=format_tick_labels(names[::stride]), showgrid=False)


def to_plotly_figures(charts: Iterable[Chart], stamp: str | None = None) -> FiguresByTitle:
    """Turn charts into Plotly's objects. Each takes along its note, and the `stamp` of unfinished evidence."""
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
