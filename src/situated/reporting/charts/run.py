"""The figures of a run: outcomes by arm, a curve for each sweep, maps of a grid, and twins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from situated.analysis.alarms import TWINS
from situated.analysis.overview import ArmResult, RunOverview
from situated.analysis.sweeps import find_grid_lines, find_sweep_lines
from situated.evidence.reader import Evidence
from situated.reporting.alarms import TWINS_EXPLAINED
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.curves import _rate, curve, value_axis
from situated.reporting.charts.drawing import OUTCOME_LOOKS, Chart
from situated.reporting.charts.grids import _pooled_curve, heat_maps, too_wide_to_map
from situated.reporting.charts.metrics import metric_curve, spread_chart
from situated.reporting.grouping import by_controller, of, picked
from situated.reporting.numbers import percent

MOST_BARS = 24
_MOST_METRIC_CURVES = 6
_TWIN_LOOKS = [(drawing.GREEN, ""), ("#b8bec6", "."), (drawing.INK, "x"), (drawing.GREY, "/")]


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
