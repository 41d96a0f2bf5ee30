"""A scan's figure: each margin against its expected level."""

from collections.abc import Mapping, Sequence

from situated.analysis.scans.edges import Value
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import FaultMargin, measure_headroom
from situated.commands.scan.margin_sentences import format_level
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart

_LEAST_MULTIPLE = 0.1
_MOST_MULTIPLE = 100
"""The multiples of the expected level that the picture has room for."""
_COLOURS: dict[Verdict | None, str] = {"pass": BLUE, "fail": RED}


def draw_margins(faults: Mapping[str, FaultMargin], verdicts: Sequence[Verdict | None]) -> Chart:
    """Draw a bar for each of some faults, as a multiple of its expected level, on which each has a verdict."""
    reaches = [_place(fault, fault.reach) for fault in faults.values()]
    colours = [_COLOURS.get(verdict, GREY) for verdict in verdicts]
    are_estimates = [fault.last_pass is None for fault in faults.values()]
    hatching = {"shape": ["/" if is_estimate else "" for is_estimate in are_estimates], "solidity": 0.3, "size": 6}
    bars = make_bars("passes", reaches, {"color": colours, "pattern": hatching}, hoverinfo="skip", showlegend=False)

    failures = [_place(fault, fault.first_fail) for fault in faults.values()]
    crosses = drawing.make_series("first failure", failures, range(len(faults)), RED, "x")
    crosses |= {"mode": "markers", "showlegend": True, "hoverinfo": "skip"}

    axis = drawing.make_axis(
        "times the expected level",
        type="log",
        range=[-1.15, 2.25],  # These are powers of ten.
        side="top",
        tickvals=[_LEAST_MULTIPLE, 1, 10, _MOST_MULTIPLE],
        ticktext=["0.1 or less", "1", "10", "100 or more"],
        ticklabeloverflow="allow",
    )
    labels = [drawing.format_label(_label(fault)) for fault in faults.values()]
    figure = make_bar_figure(list(faults), [bars, crosses], axis, labels)
    figure["layout"]["shapes"] = [drawing.make_vertical_rule(1, "expected")]
    figure["layout"]["legend"] |= {"y": 0, "yanchor": "top"}
    note = "A solid bar ends at the last pass, whose value is on the right. "
    if any(are_estimates):
        note += "A hatched bar ends at an estimate, which is no pass. "
    note += "A bar is blue if the expected level is shown to pass, red if it is shown to fail, and otherwise grey."
    return Chart("Each margin against its expected level", figure, note)


def _label(fault: FaultMargin) -> str:
    level = format_level(fault.reach, fault.unit)
    if fault.last_pass is None and fault.estimate is not None:
        return f"~{level}"
    return level


def _place(fault: FaultMargin, value: Value | None) -> float | None:
    """Give a value as a multiple of the fault's expected level, or the nearest that the picture has room for."""
    multiple = measure_headroom(fault.start, fault.expected, value)
    if multiple is None:
        return None
    return float(min(_MOST_MULTIPLE, max(_LEAST_MULTIPLE, multiple)))
