"""Curves of success along a path, and the axis and styles that a metric's curves share with them.

A `Line` is the arms that differ in the value at one dotted path, as those of a sweep do.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.arms import OutcomeCounts
from situated.analysis.sweeps import Line
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, DASHES, SERIES, SKY, Axis, Chart, Trace

UNDECIDED_EXPLAINED = (
    "Episodes that ended in error or could not be scored count as no success. Where none was scored, it is blank."
)

_MOST_TICKS = 9
"""Up to this many values each get a tick of their own."""
_LEAST_RATIO_FOR_LOG = 20
_LOW_MEDIAN_DIVISOR = 4
"""An axis is logarithmic if its values span `_LEAST_RATIO_FOR_LOG` and their median is below the largest over this."""
_FINEST_DIVISION = 16
"""Ticks crowd if two are closer than the axis's length divided by this."""


class CurveLook(NamedTuple):
    """How one controller's curve is told from the others."""

    colour: str
    symbol: str
    dash: str


def choose_looks(count: int) -> list[CurveLook]:
    """Give a style for each of `count` curves, or fewer if the colours run out. A single curve is blue."""
    if count == 1:
        return [CurveLook(BLUE, "circle", "solid")]
    return [CurveLook(look.colour, look.symbol, dash) for look, dash in zip(SERIES[:count], cycle(DASHES))]


def drawn_rate(arm: OutcomeCounts, *, assisted: bool = False) -> float | None:
    """Give a success rate to draw. It is None where no episode was scored, since 0% would say that they all failed."""
    if arm.unscored >= arm.episodes:
        return None
    if assisted:
        return arm.success_rate
    return arm.autonomous_rate


def place_values(line: Line, dt: float | None) -> tuple[list[Any], Axis]:
    """Give the x coordinate of each of a line's values, and the axis.

    Values that would crowd are spaced evenly instead.
    """
    evenly = list(range(len(line.values)))
    if not line.is_numeric:
        return evenly, drawing.make_axis(line.path, tickvals=evenly, ticktext=drawing.format_tick_labels(line.labels))

    is_logarithmic = _suits_a_log_axis(line.values)
    scale = "log" if is_logarithmic else "linear"
    if len(line.values) > _MOST_TICKS:
        return line.values, drawing.make_axis(line.path, type=scale)

    places = np.log(line.values) if is_logarithmic else np.array(line.values, float)
    if np.diff(places).min() >= np.ptp(places) / _FINEST_DIVISION:
        labels = _add_milliseconds(line.labels, line, dt)
        return line.values, drawing.make_axis(line.path, type=scale, tickvals=line.values, ticktext=labels)
    labels = _add_milliseconds(drawing.format_tick_labels(line.labels), line, dt)
    return evenly, drawing.make_axis(f"{line.path} (not to scale)", tickvals=evenly, ticktext=labels)


def _suits_a_log_axis(values: Sequence[float]) -> bool:
    smallest = min(values)
    largest = max(values)
    if smallest <= 0 or largest < _LEAST_RATIO_FOR_LOG * smallest:
        return False
    return bool(np.median(values) < largest / _LOW_MEDIAN_DIVISOR)


def _add_milliseconds(labels: list[str], line: Line, dt: float | None) -> list[str]:
    """Put the time under each label of a numeric line, if its values are steps and `dt` is known."""
    if not dt or not line.path.endswith(".steps"):
        return labels
    return [f"{label}<br>({1000 * dt * steps:g} ms)" for label, steps in zip(labels, line.values, strict=True)]


def success_curve(line: Line, groups: Mapping[str, Mapping[str, OutcomeCounts]], dt: float | None) -> Chart:
    """Draw each controller's success along a line.

    Args:
        line: The path, and its values and arms.
        groups: Each controller's outcomes, by the names that the line gives its arms.
        dt: The seconds that a step lasts, if that is known.
    """
    x, x_axis = place_values(line, dt)
    traces: list[Trace] = []
    has_open_episodes = False
    for (controller, outcomes), look in zip(groups.items(), choose_looks(len(groups)), strict=False):
        arms = [outcomes[name] for name in line.arms]
        name = controller if len(groups) > 1 else None
        traces += _success_traces(name, x, arms, look)
        has_open_episodes |= any(arm.open_episodes for arm in arms)

    notes = []
    if any(arm.interval for outcomes in groups.values() for arm in outcomes.values()):
        notes.append("Whiskers are 95% intervals.")
    if dt and line.path.endswith(".steps"):
        notes.append(f"A step lasts {1000 * dt:g} ms.")
    if has_open_episodes:
        notes.append(UNDECIDED_EXPLAINED)
    figure = drawing.make_figure(traces, x_axis, drawing.make_share_axis("success"))
    return Chart(f"Success along {line.path}", figure, " ".join(notes))


def _success_traces(
    controller: str | None, x: Sequence[Any], arms: Sequence[OutcomeCounts], look: CurveLook
) -> Iterator[Trace]:
    """Give the curve of autonomous success, and that of all success if any was assisted.

    The `controller` is None if it is the only one in the figure.
    """
    prefix = "" if controller is None else f"{controller}: "
    rates = [drawn_rate(arm) for arm in arms]
    whiskers = drawing.make_whiskers(rates, [arm.autonomous_interval for arm in arms], look.colour)
    curve = drawing.make_series(f"{prefix}autonomous", x, rates, look.colour, look.symbol, look.dash)
    yield curve | {"error_y": whiskers, "showlegend": True}
    if any(arm.assisted for arm in arms):
        rates = [drawn_rate(arm, assisted=True) for arm in arms]
        colour = SKY if controller is None else look.colour
        yield drawing.make_series(f"{prefix}with assisted", x, rates, colour, f"{look.symbol}-open", "longdash")
