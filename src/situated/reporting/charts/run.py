"""The figures of a run: outcomes by arm, a curve for each sweep, maps of a grid, and twins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, cycle, islice
from typing import Any

import numpy as np

from situated.analysis.alarms import TWINS
from situated.analysis.arms import OutcomeCounts
from situated.analysis.overview import ArmResult, RunOverview
from situated.analysis.sweeps import Line, find_grid_lines, find_sweep_lines, make_line
from situated.core.fields import is_number
from situated.core.text import format_value, make_value_formatter
from situated.evidence.reader import Evidence
from situated.reporting.alarms import TWINS_EXPLAINED
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, DASHES, OUTCOME_LOOKS, RED, SERIES, SKY, Chart
from situated.reporting.charts.metrics import metric_curve, spread_chart
from situated.reporting.numbers import percent

MOST_BARS = 24
MOST_CONTROLLERS = 7
MOST_MAPS = 3
_MOST_CELLS_ACROSS = 40
_MOST_TICKS = 9
_MOST_METRIC_CURVES = 6
_TWIN_LOOKS = [(drawing.GREEN, ""), ("#b8bec6", "."), (drawing.INK, "x"), (drawing.GREY, "/")]


def by_controller(arms: Sequence[ArmResult]) -> dict[str, list[ArmResult]]:
    groups: dict[str, list[ArmResult]] = {}
    for arm in arms:
        groups.setdefault(arm.controller, []).append(arm)
    return dict(list(groups.items())[:MOST_CONTROLLERS])


def of(controller: str) -> str:
    return "" if controller == "controller" else f", for {controller}"


def picked(arms: Sequence[ArmResult], most: int) -> list[ArmResult]:
    """All, or the reference and others that are evenly spaced from the worst to the best."""
    if len(arms) <= most:
        return list(arms)
    ranked = sorted(arms[1:], key=lambda arm: arm.autonomous_rate or 0)
    return [arms[0], *(ranked[place * (len(ranked) - 1) // (most - 2)] for place in range(most - 1))]


def _stacked(
    arms: Sequence[ArmResult], looks: Mapping[str, tuple[str, str]], count: Callable[[ArmResult, str], int]
) -> list[dict[str, Any]]:
    return [
        drawing.bar(
            name,
            [count(arm, name) / (arm.episodes or 1) for arm in arms],
            drawing.fill(*look),
            hovertext=[f"{drawing.label(arm.arm, 200)}: {count(arm, name):,} {name}" for arm in arms],
            hoverinfo="text",
            showlegend=True,
        )
        for name, look in looks.items()
        if any(count(arm, name) for arm in arms)
    ]


def outcomes(controller: str, every: Sequence[ArmResult], changes: Changes) -> Chart:
    arms = picked(every, MOST_BARS)
    data, rates = _stacked(arms, OUTCOME_LOOKS, ArmResult.count), [_rate(arm) for arm in arms]
    notes = ["The figure at the right is the share that succeeded without help."]
    if any(arm.autonomous_interval for arm in arms):
        bounds = drawing.whiskers(rates, [arm.autonomous_interval for arm in arms])
        marks = {
            "type": "scatter",
            "mode": "markers",
            "marker": {"opacity": 0},
            "hoverinfo": "skip",
            "cliponaxis": False,
        }
        data.append({**marks, "x": rates, "y": list(range(len(arms))), "error_x": bounds, "showlegend": False})
        notes.append("The whisker is its 95% interval.")
    if len(arms) < len(every):
        notes.append(f"These are the reference and {len(arms) - 1} of {len(every):,} arms, from the worst to the best.")
    x = drawing.share_axis("share of episodes") | {"range": [0, 1.002]}
    ends = [
        "not run"
        if not arm.episodes
        else percent(rate) + (" so far" if arm.basis == "partial" else " unaided" if rate is not None else "")
        for arm, rate in zip(arms, rates, strict=True)
    ]
    drawn = drawing.rows_of_bars([arm.arm for arm in arms], data, x, ends, changes)
    return Chart(f"Each arm's outcomes{of(controller)}", drawn, " ".join(notes))


def twins(controller: str, every: Sequence[ArmResult], changes: Changes) -> Iterator[Chart]:
    if arms := [arm for arm in every if arm.has_twins][:MOST_BARS]:
        data = _stacked(arms, dict(zip(TWINS, _TWIN_LOOKS, strict=True)), ArmResult.count_twins)
        x = drawing.share_axis("share of episodes") | {"range": [0, 1.002]}
        drawn = drawing.rows_of_bars([arm.arm for arm in arms], data, x, (), changes)
        yield Chart(f"Did the help help{of(controller)}?", drawn, TWINS_EXPLAINED)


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


def _levels(values: Sequence[Any]) -> list[str]:
    ordered = sorted(values) if all(map(is_number, values)) else values
    return list(dict.fromkeys(format_value(value, quote=False) for value in ordered))


def _timed(path: str, evidence: Evidence) -> str:
    dt = evidence.world.dt
    return f"{path} ({1000 * dt:g} ms each)" if dt and path.endswith(".steps") else path


def heat_maps(evidence: Evidence, controller: str, every: Sequence[ArmResult]) -> Iterator[Chart]:
    """Of the pairs of paths with the fewest values, since those can be read. A grid of one path is a single row."""
    arms = [arm for arm in every if evidence.declared_arms[arm.arm]["section"] == "grid"]
    levels = {path: _levels(values) for path, values in evidence.study.grid.items()} if arms else {}
    paths = [path for path in levels if len(levels[path]) <= _MOST_CELLS_ACROSS]
    pairs = sorted(combinations(paths, 2), key=lambda pair: len(levels[pair[0]]) * len(levels[pair[1]]))
    counts, spelt = [(arm.autonomous, arm.episodes, arm.unscored) for arm in arms], make_value_formatter()

    @cache
    def places(path: str) -> list[int]:
        return [levels[path].index(spelt(arm.changes[path])) for arm in arms]

    for down, across in pairs[:MOST_MAPS] or [("", path) for path in paths]:
        rows, columns = levels.get(down, [""]), levels[across]
        totals = np.zeros((len(rows), len(columns), 3))
        np.add.at(totals, (places(down) if down else 0, places(across)), counts)
        rates = [[won / count if unscored < count else None for won, count, unscored in row] for row in totals.tolist()]
        words = [[f"{rate:.0%}" if rate and 0.005 < rate < 0.995 else percent(rate) for rate in row] for row in rates]
        drawn = drawing.cells(
            (_timed(across, evidence), columns), (_timed(down, evidence), rows), rates, words, [RED, "#f4f4f2", BLUE]
        )
        pooled = (
            ["Each cell pools the arms that differ in the grid's other paths."] if len(levels) > 1 + bool(down) else []
        )
        yield Chart(
            f"Autonomous success over {' and '.join(filter(None, (down, across)))}{of(controller)}",
            drawn,
            " ".join([*pooled, *_undecided(arms)]),
        )


def too_wide_to_map(evidence: Evidence) -> list[str]:
    return [path for path, values in evidence.study.grid.items() if len(values) > _MOST_CELLS_ACROSS]


def _pool(arms: Sequence[OutcomeCounts]) -> OutcomeCounts:
    """It has no intervals, since the arms that it pools share their seeds."""
    episodes = sum(arm.episodes for arm in arms)
    counts = {outcome: sum(arm.count(outcome) for arm in arms) for outcome in OUTCOME_LOOKS}
    return OutcomeCounts(
        episodes=episodes,
        **counts,
        success_rate=(counts["autonomous"] + counts["assisted"]) / (episodes or 1),
        interval=None,
        autonomous_rate=counts["autonomous"] / (episodes or 1),
        autonomous_interval=None,
        basis="repeated",
        mean_return=None,
    )


def _pooled_curve(evidence: Evidence, path: str, groups: Mapping[str, Sequence[ArmResult]]) -> Chart:
    pooled = {}
    for controller, arms in groups.items():
        by_value: dict[str, list[ArmResult]] = {}
        for arm in arms:
            if evidence.declared_arms[arm.arm]["section"] == "grid":
                by_value.setdefault(format_value(arm.changes[path]), []).append(arm)
        pooled[controller] = {value: _pool(members) for value, members in by_value.items()}
    line = make_line(path, [(value, format_value(value)) for value in evidence.study.grid[path]])
    return curve(line, pooled, None)._replace(title=f"Success along {path}, over the whole grid")


def varied(evidence: Evidence, overview: RunOverview) -> Iterator[Chart]:
    groups = by_controller(overview.arms)
    if lines := [line for line in find_sweep_lines(evidence) if len(line.arms) > 1]:
        named = {controller: {arm.arm: arm for arm in arms} for controller, arms in groups.items()}
        yield from (curve(line, named, overview.dt) for line in lines)
    for controller, arms in groups.items():
        yield from heat_maps(evidence, controller, arms)
    yield from (_pooled_curve(evidence, path, groups) for path in too_wide_to_map(evidence))


def metric_charts(evidence: Evidence, overview: RunOverview, name: str) -> Iterator[Chart]:
    changes = Changes.of(evidence)
    groups, limits = by_controller(overview.arms), evidence.study.success.get("limits", {}).get(name, {})
    named = {controller: {arm.arm: arm.spread_of(name) for arm in arms} for controller, arms in groups.items()}
    one_path = find_grid_lines(evidence, evidence.arms) if len(evidence.study.grid) == 1 else ()
    for line in islice(
        (line for line in (*find_sweep_lines(evidence), *one_path) if len(line.arms) > 1), _MOST_METRIC_CURVES
    ):
        along = {controller: [spreads[arm] for arm in line.arms] for controller, spreads in named.items()}
        yield metric_curve(name, line.path, *value_axis(line, overview.dt), along, limits)
    for controller, arms in groups.items():
        yield spread_chart(name, f"The spread of {name}{of(controller)}", picked(arms, MOST_BARS), limits, changes)


def run_charts(evidence: Evidence, overview: RunOverview) -> Iterator[Chart]:
    groups, changes = by_controller(overview.arms).items(), Changes.of(evidence)
    yield from (outcomes(*group, changes) for group in groups)
    yield from varied(evidence, overview)
    yield from (chart for name in evidence.study.metrics for chart in metric_charts(evidence, overview, name))
    yield from (chart for group in groups for chart in twins(*group, changes))
