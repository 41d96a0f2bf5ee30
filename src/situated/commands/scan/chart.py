"""A scan's figure: the margins against their expected levels."""

from situated.analysis.scans.edges import Value
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.fault_findings import FaultMargin, measure_headroom
from situated.commands.scan.margin_sentences import format_level
from situated.commands.scan.margin_tables import Faults, Verdicts, is_estimated
from situated.reporting.charts import drawing
from situated.reporting.charts.bars import make_bar_figure, make_bars
from situated.reporting.charts.drawing import BLUE, GREY, RED, Chart
from situated.reporting.phrases import join_with_and

_LEAST_MULTIPLE = 0.1
_MOST_MULTIPLE = 100
"""The multiples of the expected level that the picture has room for."""


def draw_margins(all_faults: Faults, verdicts: Verdicts) -> Chart:
    """Draw a bar for each fault that has an expected level, as a multiple of that level."""
    faults = {name: fault for name, fault in all_faults.items() if fault.expected is not None}
    reaches = [_place(fault, fault.reach) for fault in faults.values()]
    colours = [_choose_colour(fault, verdicts[name]) for name, fault in faults.items()]
    are_estimates = list(map(is_estimated, faults.values()))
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
    note = (
        "A solid bar ends at the last pass, whose value is on the right. It is blue if the expected level is met, red "
        "if it is not, and grey if that is undecided."
    )
    if any(are_estimates):
        note += " A hatched bar ends at an estimate, which is no pass."
    if others := [name for name in all_faults if name not in faults]:
        note += f" For want of an expected level, there is no bar for {join_with_and(others)}."
    return Chart("The margins against their expected levels", figure, note)


def _choose_colour(fault: FaultMargin, verdict: Verdict | None) -> str:
    if verdict == "fail":
        return RED
    if verdict == "pass" and not is_estimated(fault):
        return BLUE
    return GREY


def _label(fault: FaultMargin) -> str:
    level = format_level(fault.reach, fault.unit)
    return f"about {level}" if is_estimated(fault) else level


def _place(fault: FaultMargin, value: Value | None) -> float | None:
    """Give a value as a multiple of the fault's expected level, or the nearest that the picture has room for."""
    multiple = measure_headroom(fault.start, fault.expected, value)
    if multiple is None:
        return None
    return float(min(_MOST_MULTIPLE, max(_LEAST_MULTIPLE, multiple)))
