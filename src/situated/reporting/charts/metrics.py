"""The figures of a metric: its curve along a path, and its spread on each arm."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from situated.analysis.metrics import Spread
from situated.analysis.overview import ArmResult
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure
from situated.reporting.charts.curves import choose_looks
from situated.reporting.charts.drawing import BLUE, GREY, RED, SKY, Axis, Chart, Shape, Trace
from situated.reporting.numbers import format_number

_LARGEST_IN_FULL = 100
"""An axis holds every value if none is more than this many times the typical magnitude."""
_LARGEST_WHEN_CUT = 5
"""An axis that cannot hold every value ends at this many times the typical magnitude."""

Limits = Mapping[str, float]
"""The success rule's limits on one metric, by their keys in the study."""


def metric_curve(
    name: str,
    path: str,
    x: Sequence[Any],
    across: Axis,
    groups: Mapping[str, Sequence[Spread]],
    limits: Limits,
) -> Chart:
    """Draw a metric's median along a path, with whiskers to its extremes.

    Args:
        name: The metric's name.
        path: What is varied.
        x: The x coordinate of each of the path's values.
        across: The horizontal axis.
        groups: Each controller's spread at each of the `x`.
        limits: The limits, which are drawn as lines.
    """
    traces = []
    for (controller, spreads), look in zip(groups.items(), choose_looks(len(groups)), strict=False):
        medians = [spread.median for spread in spreads]
        whiskers = drawing.make_whiskers(medians, [_range_of(spread) for spread in spreads], look.colour)
        legend = controller if len(groups) > 1 else "median"
        curve = drawing.make_series(legend, x, medians, look.colour, look.symbol, look.dash)
        traces.append(curve | {"error_y": whiskers, "showlegend": True})

    all_spreads = [spread for spreads in groups.values() for spread in spreads]
    axis, notes = _make_value_axis(name, all_spreads, limits)
    if any(spread.min != spread.max for spread in all_spreads):
        notes.append("Whiskers run from the smallest episode to the largest.")
    if any(spread.median is None for spread in all_spreads):
        notes.append("A mark is left out where episodes were cut off or had no value.")
    figure = drawing.make_figure(traces, across, axis, shapes=_draw_limits(limits, value_axis="y", other_axis="x"))
    return Chart(f"{name} along {path}", figure, " ".join(notes))


def spread_chart(
    name: str, title: str, arms: Sequence[ArmResult], limits: Limits, changes: Callable[[str], str]
) -> Chart:
    """Draw a metric on each arm, in a row with its median, the middle half of its values and the range of all."""
    spreads = [arm.spread_of(name) for arm in arms]
    spreads_by_row = {row: spread for row, spread in enumerate(spreads) if spread.mean is not None}
    traces = []
    if any(spread.min != spread.max for spread in spreads):
        extremes = {row: (spread.min, spread.max) for row, spread in spreads_by_row.items()}
        quartiles = {row: spread.quartiles or () for row, spread in spreads_by_row.items()}
        traces.append(_draw_ranges("all episodes", extremes, GREY, width=1.5))
        traces.append(_draw_ranges("the middle half", quartiles, SKY, width=9))
    medians = [spread.median for spread in spreads_by_row.values()]
    traces.append(drawing.make_series("median", medians, list(spreads_by_row), BLUE, "diamond") | {"mode": "markers"})

    axis, notes = _make_value_axis(name, spreads, limits)
    ends = [_format_median(spread) for spread in spreads]
    figure = make_bar_figure([arm.arm for arm in arms], traces, axis, ends, changes)
    figure["layout"] |= {"shapes": _draw_limits(limits, value_axis="x", other_axis="y"), "showlegend": True}
    return Chart(title, figure, " ".join(notes))


def _draw_ranges(name: str, ends_by_row: Mapping[int, Sequence[float | None]], colour: str, width: float) -> Trace:
    """Make one trace with a line between two ends in each row. A None breaks it between rows."""
    x: list[float | None] = []
    y: list[int | None] = []
    for row, ends in ends_by_row.items():
        x += [*ends, None]
        y += [row, row, None]
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": {"color": colour, "width": width}, "name": name}


def _draw_limits(limits: Limits, *, value_axis: str, other_axis: str) -> list[Shape]:
    """Make a dashed line across the figure at each limit. The axes are "x" and "y", in either order."""
    return [
        {
            "type": "line",
            f"{value_axis}0": limit,
            f"{value_axis}1": limit,
            f"{other_axis}ref": "paper",
            f"{other_axis}0": 0,
            f"{other_axis}1": 1,
            "line": {"color": RED, "dash": "dash", "width": 1.5},
            "name": f"limit: {key} {limit:.10g}",
            "showlegend": True,
        }
        for key, limit in limits.items()
    ]


def _make_value_axis(name: str, spreads: Sequence[Spread], limits: Limits) -> tuple[Axis, list[str]]:
    """Make the axis of a metric's values, and a note if it leaves some off.

    An unstable loop's values are so large that an axis which held them would show no other. So the axis is scaled by a
    typical magnitude: the lower quartile of the extremes' magnitudes, or a limit's magnitude if that is larger.
    """
    extremes = [end for spread in spreads for end in (spread.min, spread.max) if end is not None]
    sizes = sorted(abs(value) for value in extremes if value)
    if not sizes:
        return drawing.make_axis(name), []
    lower_quartile = sizes[len(sizes) // 4]
    usual = max(map(abs, [*limits.values(), lower_quartile]))
    if sizes[-1] <= _LARGEST_IN_FULL * usual:
        return drawing.make_axis(name), []

    edge = _LARGEST_WHEN_CUT * usual
    clipped = [max(-edge, min(value, edge)) for value in extremes]
    in_sight = [0, *limits.values(), *clipped]
    margin = (max(in_sight) - min(in_sight)) / 25
    axis = drawing.make_axis(name, range=[min(in_sight) - margin, max(in_sight) + margin])
    return axis, [f"Values larger than {format_number(edge, 2)} lie off the figure."]


def _range_of(spread: Spread) -> list[float] | None:
    """Give the ends of a whisker, or None where there is no median or all values are the same."""
    if spread.median is None or spread.min is None or spread.max is None or spread.min == spread.max:
        return None
    return [spread.min, spread.max]


def _format_median(spread: Spread) -> str:
    """Write a metric's median, or why it has none."""
    if spread.missing:
        return f"{spread.missing:,} without a value"
    if spread.cut_off:
        return f"{spread.cut_off:,} cut off"
    return format_number(spread.median)
