"""A figure of horizontal bars, with a named row for each.

Sizes are in pixels, and the lengths of texts in characters.
"""

import re
from collections.abc import Callable, Sequence
from textwrap import wrap
from typing import Any

from situated.reporting.charts.drawing import (
    GREY,
    HEIGHT_BESIDE_ROWS,
    ROW_HEIGHT,
    Annotation,
    Axis,
    Figure,
    Marker,
    Trace,
    format_label,
    make_axis,
    make_figure,
)

_LONGEST_BAR_NAME = 38
_LONGEST_LINE_OF_CHANGES = 60
_HALF_A_BAR = 9.5
"""Half of a bar's thickness."""
_LINE_OF_CHANGES = 15
"""The height of one line of the text that says what an arm changes."""


def make_bars(name: str, values: Sequence[Any], look: Marker, **more: Any) -> Trace:
    """Make a horizontal bar for each row of `make_bar_figure`. Further keywords are those of Plotly's trace."""
    rows = list(range(len(values)))
    return {"type": "bar", "name": name, "x": list(values), "y": rows, "orientation": "h", "marker": look, **more}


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
        changes: Gives the description, in smaller type, that stands between a row's name and its bar.
    """
    descriptions = [wrap(changes(name), _LONGEST_LINE_OF_CHANGES, max_lines=2, placeholder=" ...") for name in names]
    row_height = ROW_HEIGHT + _LINE_OF_CHANGES * max(map(len, descriptions), default=0)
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
    # The range is reversed so that the first row is at the top, with room above it for its name.
    y = make_axis(range=[len(names) - 0.6, -0.85], visible=False)
    height = HEIGHT_BESIDE_ROWS + row_height * len(names)
    return make_figure(traces, x, y, barmode="relative", annotations=annotations, height=height)


def _shorten_names(names: Sequence[str]) -> list[str]:
    """Fit names above their bars. A grid's arms differ in their values, so the paths give way first."""
    # The "sensor." of "sensor.delay.steps=2", at the start of a name or after a comma.
    slot_of_a_path = r"(^|,)\w+\.(?=[\w.-]+=)"
    # All of "sensor.delay.steps=", unless it is a key within a value's braces.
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
