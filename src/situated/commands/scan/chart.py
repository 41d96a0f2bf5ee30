"""A scan's figure: each margin against its expected level."""

from collections.abc import Mapping

from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import FaultMargin, Value, measure_headroom
from situated.commands.scan.sentences import format_level
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart

_LEAST_MULTIPLE = 0.1
_MOST_MULTIPLE = 100
"""The multiples of the expected level that the picture has room for."""
_COLOURS: dict[Verdict | None, str] = {"pass": BLUE, "fail": RED}


def draw_margins(faults: Mapping[str, FaultMargin]) -> Chart:
    """Draw a bar for each of some faults that have an expected level, as a multiple of that level."""
    passes = [_place(fault, fault.last_pass) for fault in faults.values()]
    colours = [_COLOURS.get(fault.expected_verdict, GREY) for fault in faults.values()]
    bars = make_bars("passes", passes, {"color": colours}, hoverinfo="skip", showlegend=False)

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
    labels = [drawing.format_label(format_level(fault.last_pass, fault.unit)) for fault in faults.values()]
    figure = make_bar_figure(list(faults), [bars, crosses], axis, labels)
    figure["layout"]["shapes"] = [drawing.make_vertical_rule(1, "expected")]
    figure["layout"]["legend"] |= {"y": 0, "yanchor": "top"}
    return Chart(
        "Each margin against its expected level",
        figure,
        "A bar ends at the last pass, whose value is on the right. It is blue if that reaches the expected level, "
        "red if the controller fails there, and grey if neither is shown.",
    )


def _place(fault: FaultMargin, value: Value | None) -> float | None:
    """Give a value as a multiple of the fault's expected level, or the nearest that the picture has room for."""
    multiple = measure_headroom(fault.start, fault.expected, value)
    if multiple is None:
        return None
    return float(min(_MOST_MULTIPLE, max(_LEAST_MULTIPLE, multiple)))
