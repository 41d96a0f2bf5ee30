"""The figures of a margin."""

from collections.abc import Iterator
from typing import NamedTuple

from situated.analysis.margins.records import Way
from situated.analysis.stats.terms import Verdict
from situated.commands.margin.findings import MarginFindings
from situated.commands.margin.sentences import describe_map_confidence
from situated.commands.margin.tables import SIGNS, arrange_verdicts, label_ticks
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart
from situated.reporting.charts.heat_map import make_heat_map
from situated.reporting.charts.metrics import metric_curve


class _Marker(NamedTuple):
    colour: str
    symbol: str


_MARKERS: dict[Verdict, _Marker] = {
    "pass": _Marker(BLUE, "circle"),
    "inconclusive": _Marker(GREY, "diamond-open"),
    "fail": _Marker(RED, "x"),
}
_MAP_COLOURS = [RED, "#f4f4f2", BLUE]
_MAP_SHADES: dict[Verdict, float] = {"fail": 0.0, "inconclusive": 0.5, "pass": 1.0}
"""Where each verdict lies along `_MAP_COLOURS`."""


def draw_margin(findings: MarginFindings) -> Iterator[Chart]:
    """Draw a map, or else the success rate and each metric along the path."""
    if findings.is_map:
        yield _draw_map(findings.way)
        return
    yield _draw_rates(findings)
    yield from _draw_metrics(findings)


def _draw_map(way: Way) -> Chart:
    down, across = way.axes
    verdicts = arrange_verdicts(way)
    figure = make_heat_map(
        (across.path, label_ticks(across)),
        (down.path, label_ticks(down)),
        [[_MAP_SHADES[verdict] for verdict in row] for row in verdicts],
        [[SIGNS[verdict] for verdict in row] for row in verdicts],
        _MAP_COLOURS,
    )
    return Chart("Where it passes", figure, f"+ passes, x fails, and ? is inconclusive. {describe_map_confidence(way)}")


def _draw_rates(findings: MarginFindings) -> Chart:
    traces = []
    for verdict, marker in _MARKERS.items():
        values = [tried for tried in findings.all_values if tried.verdict == verdict]
        if not values:
            continue
        rates = [tried.rate for tried in values]
        whiskers = drawing.make_whiskers(rates, [tried.bounds for tried in values], marker.colour)
        trace = drawing.make_series(verdict, [tried.value for tried in values], rates, marker.colour, marker.symbol)
        traces.append(trace | {"mode": "markers", "error_y": whiskers, "showlegend": True})

    edges = [way.last_pass for way in reversed(findings.ways) if way.last_pass is not None]
    rules = [drawing.make_vertical_rule(edge, "last pass") | {"showlegend": edge == edges[0]} for edge in edges]
    axis = findings.way.axis
    title = axis.path
    if axis.ms_per_unit:
        title += f" ({axis.ms_per_unit:g} ms each)"
    figure = drawing.make_figure(traces, drawing.make_axis(title), drawing.make_share_axis("success"), shapes=rules)

    note = ""
    if any(tried.is_random for tried in findings.way.values):
        note = f"Whiskers are the two one-sided {100 * findings.confidence:g}% bounds."
    return Chart("Each value that was tried", figure, note)


def _draw_metrics(findings: MarginFindings) -> Iterator[Chart]:
    levels = []
    spreads_by_level = []
    for tried in findings.all_values:
        if tried.metrics is not None:
            levels.append(tried.level)
            spreads_by_level.append(tried.metrics)
    if not spreads_by_level:
        return
    path = findings.way.axis.path
    limits = {} if findings.limits is None else findings.limits
    for name in spreads_by_level[0]:
        curve = [spreads[name] for spreads in spreads_by_level]
        yield metric_curve(name, path, levels, drawing.make_axis(path), {"": curve}, limits.get(name, {}))
