"""The figures of `identify`."""

from collections.abc import Sequence
from typing import Any

from situated.commands.identify.findings import HeldOutRows, JudgedValue
from situated.commands.identify.words import find_notable_equivalent
from situated.identification.against.edges import WayEdges
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, INK, RED, Chart

_Trace = dict[str, Any]
"""One series of a Plotly figure."""

_ROBOT_ROW = 0
_SIMULATION_ROW = 1
_ROOM = 0.25
"""The space to the right of the last mark, as a share of the span of the marks. The left has a quarter as much."""


def _draw_bars(name: str, colour: str, spans: Sequence[tuple[float, float]]) -> list[_Trace]:
    """Draw a thick bar over each span in the simulation's row, with one entry in the legend for all of them."""
    bars = []
    for index, span in enumerate(spans):
        bar = drawing.make_series(name, span, [_SIMULATION_ROW, _SIMULATION_ROW], colour, "square")
        bars.append(bar | {"mode": "lines", "line": {"color": colour, "width": 14}, "showlegend": index == 0})
    return bars


def _draw_margin(ways: Sequence[WayEdges]) -> list[_Trace]:
    """Draw where the simulation passed, and where it failed."""
    passing = [(way.start, way.last_pass) for way in ways if way.last_pass is not None]
    failing = [(way.first_fail, way.end) for way in ways if way.first_fail is not None]
    return [*_draw_bars("passes", BLUE, passing), *_draw_bars("fails", RED, failing)]


def _frame_marks(marks: Sequence[float]) -> list[float]:
    """Give the range of an axis that shows all of the marks, with room on each side."""
    room = _ROOM * (max(marks) - min(marks))
    if not room:
        room = 1
    return [min(marks) - room / 4, max(marks) + room]


def draw_against_margin(path: str, judged_value: JudgedValue) -> Chart:
    """Draw a measured value and its interval, below the values at which the simulation passed and failed."""
    traces = _draw_margin(judged_value.ways)
    marks: list[float] = []
    for way in judged_value.ways:
        marks += [edge for edge in (way.start, way.last_pass, way.first_fail) if edge is not None]
    if judged_value.value is not None and judged_value.interval is not None:
        point = drawing.make_series("measured", [judged_value.value], [_ROBOT_ROW], INK, "diamond")
        whiskers = drawing.make_whiskers([judged_value.value], [judged_value.interval])
        traces.append(point | {"error_x": whiskers, "mode": "markers"})
        marks += judged_value.interval
    equivalent = find_notable_equivalent(path, judged_value)
    if equivalent is not None:
        point = drawing.make_series("with its lag and gain", [equivalent], [_ROBOT_ROW], INK, "circle-open")
        traces.append(point | {"mode": "markers"})
        marks.append(equivalent)

    x_axis = drawing.make_axis(path, range=_frame_marks(marks))
    y_axis = drawing.make_axis(
        range=[-0.7, 1.7], tickvals=[_ROBOT_ROW, _SIMULATION_ROW], ticktext=["this robot", "simulation"]
    )
    return Chart(
        f"The measured {path} against its margin",
        drawing.make_figure(traces, x_axis, y_axis, height=200),
        "The whisker is the 95% interval, which may be too short to see. Between the two bars, the simulation shows "
        "neither.",
    )


def draw_held_out(state: str, held_out: HeldOutRows) -> Chart:
    """Draw the last fifth of a logged state, and its prediction by a fit to the rest."""
    logged = drawing.make_series("logged", held_out.time, held_out.logged, GREY, "circle")
    fitted = drawing.make_series("fitted", held_out.time, held_out.fitted, BLUE, "circle")
    traces = [logged | {"mode": "markers", "marker": {"color": GREY, "size": 4}}, fitted | {"mode": "lines"}]
    return Chart(
        f"{state}, in the last fifth of the log",
        drawing.make_figure(traces, drawing.make_axis("seconds"), drawing.make_axis(state)),
        "The fit was made without these rows. It takes only its starting value from them.",
    )
