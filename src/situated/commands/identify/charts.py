"""The figures of `identify`."""

from collections.abc import Mapping
from typing import Any

from situated.commands.identify.words import counts_for_more
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, INK, RED, Chart

_BANDS = {"passes": (BLUE, "start", "last_pass"), "fails": (RED, "first_fail", "end")}
_ROBOT, _SIMULATION = 0, 1


def _bands(ways: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
    bands = []
    for name, (colour, *ends) in _BANDS.items():
        known = [way for way in ways if None not in map(way.get, ends)]
        for place, way in enumerate(known):
            band = drawing.series(name, [way[end] for end in ends], [_SIMULATION] * 2, colour, "square")
            bands.append(band | {"mode": "lines", "line": {"color": colour, "width": 14}, "showlegend": not place})
    return bands


def margin_chart(path: str, margin: Mapping[str, Any]) -> Chart:
    data = _bands(margin["ways"])
    marks = [way[key] for way in margin["ways"] for key in ("start", "last_pass", "first_fail") if way[key] is not None]
    if margin["value"] is not None:
        measured = drawing.series("measured", [margin["value"]], [_ROBOT], INK, "diamond")
        whiskers = drawing.whiskers([margin["value"]], [margin["interval"]])
        data.append(measured | {"error_x": whiskers, "mode": "markers"})
        marks += margin["interval"]
    if counts_for_more(path, margin):
        whole = drawing.series("with its lag and gain", [margin["judged"][1]], [_ROBOT], INK, "circle-open")
        data.append(whole | {"mode": "markers"})
        marks.append(margin["judged"][1])
    room = 0.25 * (max(marks) - min(marks)) or 1
    across = drawing.axis(path, range=[min(marks) - room / 4, max(marks) + room])
    down = drawing.axis(range=[-0.7, 1.7], tickvals=[_ROBOT, _SIMULATION], ticktext=["this robot", "simulation"])
    note = (
        "The whisker is the 95% interval, which may be too short to see. Between the two bars, the simulation shows "
        "neither."
    )
    return Chart(f"The measured {path} against its margin", drawing.figure(data, across, down, height=200), note)


def held_out_chart(state: str, held_out: Mapping[str, Any]) -> Chart:
    logged = drawing.series("logged", held_out["time"], held_out["logged"], GREY, "circle")
    fitted = drawing.series("fitted", held_out["time"], held_out["fitted"], BLUE, "circle")
    data = [logged | {"mode": "markers", "marker": {"color": GREY, "size": 4}}, fitted | {"mode": "lines"}]
    return Chart(
        f"{state}, in the last fifth of the log",
        drawing.figure(data, drawing.axis("seconds"), drawing.axis(state)),
        "The fit was made without these rows. It takes only its starting value from them.",
    )
