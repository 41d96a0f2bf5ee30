"""Curves of success along a path."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from situated.analysis.arms import OutcomeCounts
from situated.analysis.sweeps import Line
from situated.core.fields import is_number
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, DASHES, SERIES, SKY, Chart

_MOST_TICKS = 9


def _in_time(
    path: str,
    values: Sequence[Any],
    labels: Sequence[str],
    dt: float | None,
) -> list[str]:
    """Steps with their milliseconds beside them."""
    if not (dt and path.endswith(".steps") and all(map(is_number, values))):
        return list(labels)
    return [f"{label}<br>({1000 * dt * value:g} ms)" for label, value in zip(labels, values, strict=True)]


def value_axis(line: Line, dt: float | None) -> tuple[list[Any], dict[str, Any]]:
    """Where each value stands, and the axis. Values that would crowd together are spaced evenly instead."""
    values = line.values
    if line.is_numeric:
        is_wide = min(values) > 0 and max(values) >= 20 * min(values) and np.median(values) < max(values) / 4
        places = np.log(values) if is_wide else np.array(values, float)
        has_room = np.diff(places).min() >= np.ptp(places) / 16
        if has_room or len(values) > _MOST_TICKS:
            ticks = (
                {"tickvals": values, "ticktext": _in_time(line.path, values, line.labels, dt)}
                if len(values) <= _MOST_TICKS
                else {}
            )
            return values, drawing.axis(line.path, type="log" if is_wide else "linear", **ticks)
    evenly, title = list(range(len(values))), line.path + (" (not to scale)" if line.is_numeric else "")
    labels = _in_time(line.path, values, drawing.tick_labels(line.labels), dt if line.is_numeric else None)
    return evenly, drawing.axis(title, tickvals=evenly, ticktext=labels)


def _rate(arm: OutcomeCounts, *, assisted: bool = False) -> float | None:
    """None where no episode could be scored, since 0% would say that they all failed."""
    rate = arm.success_rate if assisted else arm.autonomous_rate
    return rate if arm.unscored < arm.episodes else None


def _undecided(arms: Sequence[OutcomeCounts]) -> list[str]:
    note = (
        "Episodes that ended in error or could not be scored count as no success. Where none was scored, it is blank."
    )
    return [note] if any(arm.open_episodes for arm in arms) else []


def curve(line: Line, groups: Mapping[str, Mapping[str, OutcomeCounts]], dt: float | None) -> Chart:
    """`groups` has each controller's outcomes, by the names that the line gives its arms."""
    (x, across), data, every_arm = value_axis(line, dt), [], []
    for (controller, named), look, dash in zip(groups.items(), SERIES, cycle(DASHES), strict=False):
        arms, (colour, symbol) = [named[name] for name in line.arms], look if len(groups) > 1 else (BLUE, "circle")
        every_arm += arms
        rates, prefix = [_rate(arm) for arm in arms], (f"{controller}: " if len(groups) > 1 else "")
        bounds = drawing.whiskers(rates, [arm.autonomous_interval for arm in arms], colour)
        data.append(
            drawing.series(f"{prefix}autonomous", x, rates, colour, symbol, dash)
            | {"error_y": bounds, "showlegend": True}
        )
        if any(arm.assisted for arm in arms):
            helped = [_rate(arm, assisted=True) for arm in arms]
            data.append(
                drawing.series(
                    f"{prefix}with assisted", x, helped, colour if prefix else SKY, f"{symbol}-open", "longdash"
                )
            )
    notes = (
        ["Whiskers are 95% intervals."]
        if any(arm.interval for named in groups.values() for arm in named.values())
        else []
    )
    notes += [f"A step lasts {1000 * dt:g} ms."] if dt and line.path.endswith(".steps") else []
    return Chart(
        f"Success along {line.path}",
        drawing.figure(data, across, drawing.share_axis("success")),
        " ".join([*notes, *_undecided(every_arm)]),
    )
