"""The figures of a run.

The bars of outcomes and of twins are drawn here, and the rest in the modules beside this one. An episode's twin is the
same episode, run again with no monitor.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from situated.analysis.overview import ArmResult, RunOverview
from situated.analysis.sweeps import find_grid_lines, find_sweep_lines
from situated.evidence.reader import Evidence
from situated.reporting.alarms import TWINS_EXPLAINED
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.curves import drawn_rate, place_values, success_curve
from situated.reporting.charts.drawing import GREEN, GREY, INK, LIGHT_GREY, OUTCOME_LOOKS, Axis, BarLook, Chart, Trace
from situated.reporting.charts.grids import find_paths_too_wide_to_map, heat_maps, pooled_curve
from situated.reporting.charts.metrics import metric_curve, spread_chart
from situated.reporting.grouping import controller_suffix, group_first_controllers, pick_arms
from situated.reporting.numbers import format_percent

MOST_BARS = 24
_MOST_METRIC_CURVES = 6
_TWIN_LOOKS = {
    "rescued": BarLook(GREEN, ""),
    "needless": BarLook(LIGHT_GREY, "."),
    "harmed": BarLook(INK, "x"),
    "futile": BarLook(GREY, "/"),
}


def run_charts(evidence: Evidence, overview: RunOverview) -> Iterator[Chart]:
    """Draw all of a run's figures: its outcomes, its sweeps and grid, its metrics and its twins."""
    groups = group_first_controllers(overview.arms)
    changes = Changes.of(evidence)
    for controller, arms in groups.items():
        yield outcomes_chart(controller, arms, changes)
    yield from sweep_and_grid_charts(evidence, overview)
    for name in evidence.study.metrics:
        yield from metric_charts(evidence, overview, name)
    for controller, arms in groups.items():
        yield from twin_charts(controller, arms, changes)


def sweep_and_grid_charts(evidence: Evidence, overview: RunOverview) -> Iterator[Chart]:
    """Draw success along each sweep, and over the grid."""
    groups = group_first_controllers(overview.arms)
    lines = [line for line in find_sweep_lines(evidence) if len(line.arms) > 1]
    if lines:
        arms_by_name = {controller: {arm.arm: arm for arm in arms} for controller, arms in groups.items()}
        for line in lines:
            yield success_curve(line, arms_by_name, overview.dt)
    for controller, arms in groups.items():
        yield from heat_maps(evidence, controller, arms)
    for path in find_paths_too_wide_to_map(evidence):
        yield pooled_curve(evidence, path, groups)


def metric_charts(evidence: Evidence, overview: RunOverview, name: str) -> Iterator[Chart]:
    """Draw one metric along the first few sweeps or a grid of one path, and then its spread for each controller."""
    groups = group_first_controllers(overview.arms)
    limits = evidence.study.success.get("limits", {}).get(name, {})
    lines = list(find_sweep_lines(evidence))
    if len(evidence.study.grid) == 1:
        lines += find_grid_lines(evidence, evidence.arms)
    lines = [line for line in lines if len(line.arms) > 1]

    spreads = {controller: {arm.arm: arm.spread_of(name) for arm in arms} for controller, arms in groups.items()}
    for line in lines[:_MOST_METRIC_CURVES]:
        x, x_axis = place_values(line, overview.dt)
        along = {controller: [by_arm[arm] for arm in line.arms] for controller, by_arm in spreads.items()}
        yield metric_curve(name, line.path, x, x_axis, along, limits)

    changes = Changes.of(evidence)
    for controller, arms in groups.items():
        title = f"The spread of {name}{controller_suffix(controller)}"
        yield spread_chart(name, title, pick_arms(arms, MOST_BARS), limits, changes)


def outcomes_chart(controller: str, all_arms: Sequence[ArmResult], changes: Changes) -> Chart:
    """Draw a controller's outcomes as a stacked bar for each arm, or for a selection if there are too many."""
    arms = pick_arms(all_arms, MOST_BARS)
    traces = _stack_shares(arms, OUTCOME_LOOKS, ArmResult.count)
    notes = ["The figure at the right is the share that succeeded without help."]
    if any(arm.autonomous_interval for arm in arms):
        traces.append(_draw_intervals(arms))
        notes.append("The whisker is its 95% interval.")
    if len(arms) < len(all_arms):
        notes.append(
            f"These are the reference and {len(arms) - 1} of {len(all_arms):,} arms, from the worst to the best."
        )
    ends = [_format_rate(arm) for arm in arms]
    figure = make_bar_figure([arm.arm for arm in arms], traces, _axis_of_shares(), ends, changes)
    return Chart(f"Each arm's outcomes{controller_suffix(controller)}", figure, " ".join(notes))


def twin_charts(controller: str, all_arms: Sequence[ArmResult], changes: Changes) -> list[Chart]:
    """Draw what the interventions achieved on the first arms that have twins. The list has one chart, or none."""
    arms = [arm for arm in all_arms if arm.has_twins][:MOST_BARS]
    if not arms:
        return []
    traces = _stack_shares(arms, _TWIN_LOOKS, ArmResult.count_twins)
    figure = make_bar_figure([arm.arm for arm in arms], traces, _axis_of_shares(), changes=changes)
    return [Chart(f"Did the help help{controller_suffix(controller)}?", figure, TWINS_EXPLAINED)]


def _axis_of_shares() -> Axis:
    return drawing.make_share_axis("share of episodes") | {"range": [0, 1.002]}


def _stack_shares(
    arms: Sequence[ArmResult], looks: Mapping[str, BarLook], count_of: Callable[[ArmResult, str], int]
) -> list[Trace]:
    """Make bars for each kind of episode that some arm has, as shares of each arm's episodes.

    Args:
        arms: The rows.
        looks: The kinds of episode, each with its look.
        count_of: Counts an arm's episodes of one kind.
    """
    traces = []
    for kind, look in looks.items():
        counts = [count_of(arm, kind) for arm in arms]
        if not any(counts):
            continue
        shares = []
        hover = []
        for arm, count in zip(arms, counts, strict=True):
            shares.append(count / max(arm.episodes, 1))
            hover.append(f"{drawing.format_label(arm.arm, drawing.LONGEST_LABEL)}: {count:,} {kind}")
        marker = drawing.make_hatched_fill(look.colour, look.hatching)
        traces.append(make_bars(kind, shares, marker, hovertext=hover, hoverinfo="text", showlegend=True))
    return traces


def _draw_intervals(arms: Sequence[ArmResult]) -> Trace:
    """Make a whisker for each arm's autonomous rate, on a point that is not itself seen."""
    rates = [drawn_rate(arm) for arm in arms]
    return {
        "type": "scatter",
        "mode": "markers",
        "marker": {"opacity": 0},
        "hoverinfo": "skip",
        "cliponaxis": False,
        "x": rates,
        "y": list(range(len(arms))),
        "error_x": drawing.make_whiskers(rates, [arm.autonomous_interval for arm in arms]),
        "showlegend": False,
    }


def _format_rate(arm: ArmResult) -> str:
    """Write an arm's autonomous rate, for the right end of its bar."""
    if not arm.episodes:
        return "not run"
    rate = drawn_rate(arm)
    if arm.basis == "partial":
        return f"{format_percent(rate)} so far"
    if rate is None:
        return format_percent(rate)
    return f"{format_percent(rate)} unaided"
