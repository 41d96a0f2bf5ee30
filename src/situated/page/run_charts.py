"""The figures of a run: outcomes by arm, a curve for each sweep, maps of a grid, and twins."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle
from typing import Any

import numpy as np

from situated.analysis.alarms import TWINS
from situated.core.component import is_number
from situated.core.text import spell
from situated.evidence.reader import Evidence
from situated.page import charts
from situated.page.charts import BLUE, DASHES, OUTCOME_LOOKS, RED, SERIES, SKY, Chart
from situated.page.varied import Line, sweeps
from situated.reporting.console import percent

Arm = Mapping[str, Any]

MOST_BARS = 24
MOST_CONTROLLERS = 7
MOST_MAPS = 3
_MOST_CELLS_ACROSS = 40
_TWIN_LOOKS = [(charts.GREEN, ""), ("#b8bec6", "."), (charts.INK, "x"), (charts.GREY, "/")]


def by_controller(arms: Sequence[Arm]) -> dict[str, list[Arm]]:
    groups: dict[str, list[Arm]] = {}
    for arm in arms:
        groups.setdefault(arm["controller"], []).append(arm)
    return dict(list(groups.items())[:MOST_CONTROLLERS])


def of(controller: str) -> str:
    return "" if controller == "controller" else f", for {controller}"


def picked(arms: Sequence[Arm], most: int) -> list[Arm]:
    """All, or the reference and others that are evenly spaced from the worst to the best."""
    if len(arms) <= most:
        return list(arms)
    ranked = sorted(arms[1:], key=lambda arm: arm["autonomous_rate"] or 0)
    return [arms[0], *(ranked[place * (len(ranked) - 1) // (most - 2)] for place in range(most - 1))]


def _stacked(arms: Sequence[Arm], looks: Mapping[str, tuple[str, str]]) -> list[dict[str, Any]]:
    return [
        charts.bar(
            name,
            [arm[name] / (arm["episodes"] or 1) for arm in arms],
            charts.fill(*look),
            hovertext=[f"{charts.label(arm['arm'], 200)}: {arm[name]:,} {name}" for arm in arms],
            hoverinfo="text",
            showlegend=True,
        )
        for name, look in looks.items()
        if any(arm[name] for arm in arms)
    ]


def outcomes(controller: str, every: Sequence[Arm]) -> Chart:
    arms = picked(every, MOST_BARS)
    data, rates = _stacked(arms, OUTCOME_LOOKS), [arm["autonomous_rate"] for arm in arms]
    notes = ["The figure at the right is the autonomous rate."]
    if any(arm["autonomous_interval"] for arm in arms):
        bounds = charts.whiskers(rates, [arm["autonomous_interval"] for arm in arms])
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
    x = charts.share_axis("share of episodes") | {"range": [0, 1.002]}
    drawn = charts.rows_of_bars([arm["arm"] for arm in arms], data, x, list(map(percent, rates)))
    return Chart(f"Each arm's outcomes{of(controller)}", drawn, " ".join(notes))


def twins(controller: str, every: Sequence[Arm]) -> Iterator[Chart]:
    if arms := [arm for arm in every if any(arm.get(name) for name in TWINS)][:MOST_BARS]:
        data = _stacked(arms, dict(zip(TWINS, _TWIN_LOOKS, strict=True)))
        x = charts.share_axis("share of episodes") | {"range": [0, 1.002]}
        note = (
            "Each episode with an intervention was also run with no monitor. Only the monitored run succeeded: "
            "rescued. Both: needless. Only the other: harmed. Neither: futile."
        )
        yield Chart(
            f"Did the help help{of(controller)}?", charts.rows_of_bars([arm["arm"] for arm in arms], data, x), note
        )


def value_axis(line: Line) -> dict[str, Any]:
    if not line.is_numeric:
        return charts.axis(
            line.path, tickvals=list(range(len(line.arms))), ticktext=[charts.label(each, 16) for each in line.labels]
        )
    is_wide = (
        min(line.values) > 0
        and max(line.values) >= 20 * min(line.values)
        and np.median(line.values) < max(line.values) / 4
    )
    ticks = {"tickvals": line.values} if len(line.values) <= 9 else {}
    return charts.axis(line.path, type="log" if is_wide else "linear", **ticks)


def curve(line: Line, groups: Mapping[str, Sequence[Arm]], dt: float | None) -> Chart:
    x, data = line.values if line.is_numeric else list(range(len(line.arms))), []
    for (controller, every), look, dash in zip(groups.items(), SERIES, cycle(DASHES), strict=False):
        named = {arm["arm"]: arm for arm in every}
        arms, (colour, symbol) = [named[name] for name in line.arms], look if len(groups) > 1 else (BLUE, "circle")
        rates, prefix = [arm["autonomous_rate"] for arm in arms], f"{controller}: " * (len(groups) > 1)
        bounds = charts.whiskers(rates, [arm["autonomous_interval"] for arm in arms], colour)
        data.append(
            charts.series(f"{prefix}autonomous", x, rates, colour, symbol, dash)
            | {"error_y": bounds, "showlegend": True}
        )
        if any(arm["assisted"] for arm in arms):
            helped = [arm["success_rate"] for arm in arms]
            data.append(
                charts.series(
                    f"{prefix}with assisted", x, helped, colour if prefix else SKY, f"{symbol}-open", "longdash"
                )
            )
    notes = ["Whiskers are 95% intervals."] * any(arm["interval"] for every in groups.values() for arm in every)
    notes += [f"A step lasts {1000 * dt:g} ms."] if dt and line.path.endswith(".steps") else []
    return Chart(
        f"Success along {line.path}",
        charts.figure(data, value_axis(line), charts.share_axis("success")),
        " ".join(notes),
    )


def _levels(values: Sequence[Any]) -> list[str]:
    ordered = sorted(values) if all(map(is_number, values)) else values
    return list(dict.fromkeys(spell(value, quote=False) for value in ordered))


def heat_maps(evidence: Evidence, controller: str, every: Sequence[Arm]) -> Iterator[Chart]:
    """Of the pairs of paths with the fewest values, since those can be read. A grid of one path is a single row."""
    arms = [arm for arm in every if evidence.declared_arms[arm["arm"]]["section"] == "grid"]
    levels = {path: _levels(values) for path, values in evidence.study.get("grid", {}).items()} if arms else {}
    paths = [path for path in levels if len(levels[path]) <= _MOST_CELLS_ACROSS]
    pairs = sorted(combinations(paths, 2), key=lambda pair: len(levels[pair[0]]) * len(levels[pair[1]]))
    for down, across in pairs[:MOST_MAPS] or [("", path) for path in paths]:
        rows, columns = levels.get(down, [""]), levels[across]
        totals = np.zeros((2, len(rows), len(columns)))
        for arm in arms:
            row = rows.index(spell(arm["changes"][down], quote=False)) if down else 0
            totals[:, row, columns.index(spell(arm["changes"][across], quote=False))] += (
                arm["autonomous"],
                arm["episodes"],
            )
        rates = [[won / count if count else None for won, count in row] for row in totals.transpose(1, 2, 0).tolist()]
        words = [[f"{rate:.0%}" if rate and 0.005 < rate < 0.995 else percent(rate) for rate in row] for row in rates]
        drawn = charts.cells((across, columns), (down, rows), rates, words, [RED, "#f4f4f2", BLUE])
        pooled = "Each cell pools the arms that differ in the grid's other paths." * (len(levels) > 1 + bool(down))
        yield Chart(
            f"Autonomous success over {' and '.join(filter(None, (down, across)))}{of(controller)}", drawn, pooled
        )


def varied(evidence: Evidence, answer: Mapping[str, Any]) -> Iterator[Chart]:
    groups = by_controller(answer["arms"])
    yield from (curve(line, groups, answer["dt"]) for line in sweeps(evidence) if len(line.arms) > 1)
    for controller, arms in groups.items():
        yield from heat_maps(evidence, controller, arms)


def run_charts(evidence: Evidence, answer: Mapping[str, Any]) -> Iterator[Chart]:
    groups = by_controller(answer["arms"]).items()
    yield from (outcomes(*group) for group in groups)
    yield from varied(evidence, answer)
    yield from (chart for group in groups for chart in twins(*group))
