"""Figures as Plotly's plain dicts, and the look that they share. Plotly itself is imported only for a notebook."""

import re
from collections.abc import Callable, Iterable, Sequence
from html import escape
from textwrap import wrap
from typing import Any, NamedTuple

from situated.core.text import escape_unprintable, truncate

INK, GREY, RULE = "#1b1f24", "#6a737d", "#e3e6ea"
BLUE, SKY, RED, ORANGE, PURPLE, GREEN = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#cc79a7", "#009e73"

OUTCOME_LOOKS = {
    "autonomous": (BLUE, ""),
    "assisted": (SKY, "/"),
    "failure": (RED, "x"),
    "aborted": (ORANGE, "\\"),
    "error": (PURPLE, "+"),
    "unscored": ("#b8bec6", "."),
}
"""Okabe and Ito's colours, each with a hatching so that colour is never the only sign."""
SERIES = [
    (INK, "circle"),
    (GREEN, "square"),
    (PURPLE, "diamond"),
    (ORANGE, "triangle-up"),
    (GREY, "x"),
    (BLUE, "star"),
    (RED, "triangle-down"),
]
DASHES = ("solid", "dash", "dot", "dashdot")
_ROW_HEIGHT, _LINE = 44, 15


class Chart(NamedTuple):
    title: str
    figure: dict[str, Any]
    note: str = ""


def label(words: str, most: int = 48) -> str:
    """Plotly reads tags, dollar signs and %{...} in a label."""
    return escape(truncate(escape_unprintable(words), most), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def tick_labels(names: Sequence[str]) -> list[str]:
    """Short, yet never the same for two values. A table's keys get a line each."""
    for most in (16, 48, 200):
        labels = ["<br>".join(label(part, most) for part in re.split(r"(?<=,)(?=\w+=)", name)) for name in names]
        if len(set(labels)) == len(set(names)):
            break
    return labels


def axis(title: str = "", **more: Any) -> dict[str, Any]:
    look = {"gridcolor": RULE, "zeroline": False, "automargin": True, "fixedrange": True, "linecolor": RULE}
    return {"title": {"text": label(title), "standoff": 8, "font": {"size": 13}}, **look, **more}


def share_axis(title: str = "") -> dict[str, Any]:
    return axis(
        title, tickformat=".0%", range=[-0.04, 1.04], tickvals=[0, 0.25, 0.5, 0.75, 1], ticklabeloverflow="allow"
    )


def figure(data: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> dict[str, Any]:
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


def fill(colour: str, hatching: str) -> dict[str, Any]:
    pattern = {
        "shape": hatching,
        "fillmode": "overlay",
        "fgcolor": "white",
        "fgopacity": 0.55,
        "size": 7,
        "solidity": 0.2,
    }
    return {"color": colour, "pattern": pattern}


def whiskers(
    values: Sequence[float | None], intervals: Sequence[Sequence[float] | None], colour: str = INK
) -> dict[str, Any]:
    pairs = [
        (value, *interval) if interval and value is not None else None
        for value, interval in zip(values, intervals, strict=True)
    ]
    above, below = ([ends and sign * (ends[end] - ends[0]) for ends in pairs] for sign, end in ((1, 2), (-1, 1)))
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.3, "width": 4}


def series(
    name: str, x: Sequence[Any], y: Sequence[Any], colour: str, symbol: str, dash: str = "solid"
) -> dict[str, Any]:
    marks = {
        "marker": {"color": colour, "symbol": symbol, "size": 8},
        "line": {"color": colour, "dash": dash, "width": 2},
    }
    return {"type": "scatter", "mode": "lines+markers", "name": label(name), "x": list(x), "y": list(y), **marks}


def bar(name: str, values: Sequence[Any], look: dict[str, Any], **more: Any) -> dict[str, Any]:
    places = {"x": list(values), "y": list(range(len(values))), "orientation": "h"}
    return {"type": "bar", "name": name, **places, "marker": look, **more}


def _shortened(names: Sequence[str], most: int = 38) -> list[str]:
    """A grid's arms differ in their values, so the paths give way first."""
    for head in (r"(^|,)\w+\.(?=[\w.-]+=)", r"(^|,)[\w.-]+=(?![^{]*})"):
        if any(len(name) > most and "=" in name for name in names):
            names = [re.sub(head, r"\1", name) if "," in name else name for name in names]
    return [name if len(name) <= most else f"{name[: most // 2 - 1]}\u2026{name[-most // 2 :]}" for name in names]


def rows_of_bars(
    names: Sequence[str], data: list[dict[str, Any]], x: dict[str, Any], ends: Sequence[str] = (),
    changes: Callable[[str], str] = lambda name: "",
) -> dict[str, Any]:  # fmt: skip
    """Each name stands above its bar, where it has the whole width even on a phone. `ends` stand at the right."""
    below = [wrap(changes(name), 60, max_lines=2, placeholder=" ...") for name in names]
    height = _ROW_HEIGHT + _LINE * max(map(len, below), default=0)
    half, place = 9.5 / height, {"xref": "paper", "showarrow": False, "yanchor": "bottom", "borderpad": 0}
    left, notes = {"x": 0, "xanchor": "left", "align": "left", "bgcolor": "white", **place}, []
    for row, (name, lines) in enumerate(zip(_shortened(names), below, strict=True)):
        top = {"y": row - half, "yshift": _LINE * len(lines)}
        notes.append({"text": label(name), **top, **left})
        if lines:
            words = "<br>".join(label(line, 60) for line in lines)
            notes.append({"text": words, "y": row - half, "font": {"color": GREY, "size": 11}, **left})
        if ends:
            notes.append({"text": ends[row], "x": 1, "xanchor": "right", **top, **place})
    data = [trace | {"width": 2 * half - 0.02} if trace["type"] == "bar" else trace for trace in data]
    y = axis(range=[len(names) - 0.6, -0.85], visible=False)
    return figure(data, x, y, barmode="relative", annotations=notes, height=90 + height * len(names))


def cells(
    across: tuple[str, Sequence[str]], down: tuple[str, Sequence[str]], values: list[list[float | None]],
    words: list[list[str]], scale: list[str],
) -> dict[str, Any]:  # fmt: skip
    """A heat map of values from 0 to 1, each also in words. Its rows run downwards, as a table's do."""

    def ticks(title: str, names: Sequence[str]) -> dict[str, Any]:
        places = list(range(0, len(names), 1 + len(names) // 14))
        return axis(title, tickvals=places, ticktext=tick_labels([names[place] for place in places]), showgrid=False)

    colours = [[place / (len(scale) - 1), colour] for place, colour in enumerate(scale)]
    hover = [
        [f"{label(x)}, {label(y)}: {word}" for x, word in zip(across[1], row, strict=True)]
        for y, row in zip(down[1], words, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": values,
        "zmin": 0,
        "zmax": 1,
        "colorscale": colours,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    trace |= {"text": words, "texttemplate": "%{text}", "hovertext": hover, "hoverinfo": "text"}
    return figure(
        [trace], ticks(*across), ticks(*down) | {"autorange": "reversed"}, height=min(620, 90 + 44 * len(down[1]))
    )


def as_objects(charts: Iterable[Chart], stamp: str | None = None) -> dict[str, Any]:
    """Each takes along its note, and the `stamp` of unfinished evidence."""
    from plotly.graph_objects import Figure

    figures = {}
    for chart in charts:
        drawn = figures[chart.title] = Figure(chart.figure).update_layout(template="none")
        if lines := [label(line, 200) for words in (stamp or "", chart.note) for line in wrap(words, 100)]:
            place = {
                "xref": "paper",
                "yref": "paper",
                "x": 0,
                "y": 0,
                "xanchor": "left",
                "yanchor": "top",
                "yshift": -64,
            }
            drawn.add_annotation(text="<br>".join(lines), align="left", showarrow=False, font={"size": 11}, **place)
            drawn.update_layout(height=drawn.layout.height + 16 * len(lines), margin_b=72 + 16 * len(lines))
    return figures


def vertical_rule(x: float, words: str) -> dict[str, Any]:
    line = {
        "type": "line",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": INK, "dash": "dot", "width": 1.2},
    }
    return line | {"name": words, "showlegend": True}
