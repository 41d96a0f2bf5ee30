"""The figures of a calibration: its operating curves."""

from collections.abc import Callable, Iterator
from itertools import cycle

from situated.commands.calibrate.findings import CalibrationFindings, CurvePoint
from situated.reporting.changes import Changes
from situated.reporting.charts import drawing
from situated.reporting.charts.drawing import DASHES, SERIES, Chart

_MEASURES: dict[str, Callable[[CurvePoint], float | None]] = {
    "disturbances caught": lambda point: point.share_caught,
    "autonomous success": lambda point: point.autonomous_rate,
}
"""What is drawn against the false alarms, by the title of its axis."""


def draw_operating_curves(findings: CalibrationFindings, changes: Changes) -> Iterator[Chart]:
    """Draw each measure against the false alarms, with a line for as many arms as there are colours."""
    curves = findings.check.curves
    undisturbed_points = next(iter(curves.values()))  # The undisturbed arm comes first.
    false_alarms = {point.threshold: point.nuisance.rate for point in undisturbed_points}
    for title, measure in _MEASURES.items():
        traces = []
        for (arm, points), (colour, symbol), dash in zip(curves.items(), SERIES, cycle(DASHES), strict=False):
            values = [measure(point) for point in points]
            if all(value is None for value in values):
                continue
            rates = [false_alarms[point.threshold] for point in points]
            trace = drawing.make_series(_label_arm(arm, changes), rates, values, colour, symbol, dash)
            hover_texts = [f"threshold {point.threshold:.4g}" for point in points]
            traces.append(trace | {"hovertext": hover_texts, "showlegend": True})
        if not traces:
            continue
        figure = drawing.make_figure(
            traces,
            drawing.make_axis("undisturbed episodes with an alarm", tickformat=".0%"),
            drawing.make_share_axis(title),
            shapes=[drawing.make_vertical_rule(false_alarms[findings.threshold], "calibrated")],
        )
        yield Chart(f"Operating curve: {title}", figure, "Each point is one threshold, run on fresh seeds.")


def _label_arm(arm: str, changes: Changes) -> str:
    if description := changes(arm):
        return f"{arm}: {description}"
    return arm
