"""The figures of a metric: its curve along a path, and its spread on each arm."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

from situated.analysis.metrics import Spread
from situated.analysis.overview import ArmResult
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, DASHES, GREY, RED, SERIES, Chart
from situated.reporting.numbers import number

_WIDEST, _SHOWN = 100, 5


def _limit_lines(limits: Mapping[str, float], *, upright: bool) -> list[dict[str, Any]]:
    along, across = ("x", "y") if upright else ("y", "x")
    return [
        {"type": "line", f"{along}0": end, f"{along}1": end, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
        | {"line": {"color": RED, "dash": "dash", "width": 1.5}, "name": f"limit: {key} {end:.10g}", "showlegend": True}
        for key, end in limits.items()
    ]


def _value_axis(name: str, spreads: Sequence[Spread], limits: Mapping[str, float]) -> tuple[dict[str, Any], list[str]]:
    """With any note on it. An unstable loop's values are so large that an axis which held them would show no other."""
    values = [end for spread in spreads for end in (spread.min, spread.max) if end is not None]
    sizes = sorted(abs(value) for value in values if value)
    usual = max(map(abs, [*limits.values(), *sizes[len(sizes) // 4 :][:1]]), default=0)
    if not sizes or sizes[-1] <= _WIDEST * usual:
        return drawing.axis(name), []
    shown = [0, *limits.values(), *(max(-_SHOWN * usual, min(value, _SHOWN * usual)) for value in values)]
    room = (max(shown) - min(shown)) / 25
    note = f"Values larger than {number(_SHOWN * usual, 2)} lie off the figure."
    return drawing.axis(name, range=[min(shown) - room, max(shown) + room]), [note]


def _range(spread: Spread) -> list[float] | None:
    if spread.median is None or spread.min is None or spread.max is None or spread.min == spread.max:
        return None
    return [spread.min, spread.max]


def _label(spread: Spread) -> str:
    if spread.missing:
        return f"{spread.missing:,} without a value"
    if spread.cut_off:
        return f"{spread.cut_off:,} cut off"
    return number(spread.median)


def metric_curve(
    name: str, path: str, x: Sequence[Any], across: dict[str, Any], groups: Mapping[str, Sequence[Spread]],
    limits: Mapping[str, float],
) -> Chart:  # fmt: skip
    """`groups` has each controller's spread at each of the `x`."""
    data, every = [], [spread for spreads in groups.values() for spread in spreads]
    for (controller, spreads), look, dash in zip(groups.items(), SERIES, cycle(DASHES), strict=False):
        colour, symbol = look if len(groups) > 1 else (BLUE, "circle")
        medians = [spread.median for spread in spreads]
        marks = drawing.series(controller if len(groups) > 1 else "median", x, medians, colour, symbol, dash)
        ranges = [_range(spread) for spread in spreads]
        data.append(marks | {"error_y": drawing.whiskers(medians, ranges, colour), "showlegend": True})
    axis, notes = _value_axis(name, every, limits)
    if any(spread.min != spread.max for spread in every):
        notes.append("Whiskers run from the smallest episode to the largest.")
    if any(spread.median is None for spread in every):
        notes.append("A mark is left out where episodes were cut off or had no value.")
    drawn = drawing.figure(data, across, axis, shapes=_limit_lines(limits, upright=False))
    return Chart(f"{name} along {path}", drawn, " ".join(notes))


def spread_chart(
    name: str, title: str, arms: Sequence[ArmResult], limits: Mapping[str, float], changes: Callable[[str], str]
) -> Chart:
    spreads = [arm.spread_of(name) for arm in arms]
    rows = [row for row, spread in enumerate(spreads) if spread.mean is not None]

    def line(ends: Callable[[Spread], Sequence[float | None]], width: float, colour: str) -> dict[str, Any]:
        x = [value for row in rows for value in (*ends(spreads[row]), None)]
        y = [value for row in rows for value in (row, row, None)]
        return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": {"color": colour, "width": width}}

    data = [
        line(lambda spread: (spread.min, spread.max), 1.5, GREY) | {"name": "all episodes"},
        line(lambda spread: spread.quartiles or (), 9, drawing.SKY) | {"name": "the middle half"},
    ]
    medians = drawing.series("median", [spreads[row].median for row in rows], rows, BLUE, "diamond")
    data = [*(data if any(spread.min != spread.max for spread in spreads) else []), medians | {"mode": "markers"}]
    ends = [_label(spread) for spread in spreads]
    axis, notes = _value_axis(name, spreads, limits)
    drawn = drawing.rows_of_bars([arm.arm for arm in arms], data, axis, ends, changes)
    drawn["layout"] |= {"shapes": _limit_lines(limits, upright=True), "showlegend": True}
    return Chart(title, drawn, " ".join(notes))
