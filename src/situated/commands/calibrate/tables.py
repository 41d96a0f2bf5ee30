"""A calibration's figures on fresh seeds, as tables."""

from collections.abc import Sequence

from situated.analysis.calibration import NuisanceRate
from situated.commands.calibrate.findings import UNDISTURBED, CalibrationFindings, CurvePoint, WatchedArm
from situated.reporting.alarms import format_mean_duration
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Note, Table
from situated.reporting.numbers import format_number, format_percent, format_rate_interval


def tabulate_nuisance(undisturbed: NuisanceRate, other_arms: Sequence[WatchedArm]) -> Element:
    """Tabulate how often each arm had a nuisance alarm at the calibrated threshold."""
    rows = [_format_nuisance(UNDISTURBED, undisturbed)]
    rows += [_format_nuisance(other.arm, other.nuisance) for other in other_arms]
    note = Note(
        "In this table alarms are only recorded. In those below, the operator acts on them, which changes the rest of "
        "the episode and so its later alarms."
    )
    return [Table(["on fresh seeds", "with a nuisance alarm", "rate", "95% interval"], rows), note]


def _format_nuisance(arm: str, nuisance: NuisanceRate) -> list[str | Element]:
    interval = format_rate_interval(nuisance.interval) if nuisance.interval else "-"
    return [ArmName(arm), f"{nuisance.alarmed:,} of {nuisance.episodes:,}", format_percent(nuisance.rate), interval]


def tabulate_curves(findings: CalibrationFindings, changes: Changes) -> list[Element]:
    """Tabulate each arm's operating curve under a heading of its own."""
    elements: list[Element] = []
    for arm, points in findings.check.curves.items():
        heading = f"Other thresholds on {arm}"
        if description := changes(arm):
            heading += f", which has {description}"
        elements.append([Heading(heading), _tabulate_curve(points, findings)])
    return elements


def _tabulate_curve(points: Sequence[CurvePoint], findings: CalibrationFindings) -> Table:
    columns = {
        "threshold": [_format_threshold(point.threshold, findings.threshold) for point in points],
        "with a nuisance": [format_percent(point.nuisance.rate) for point in points],
    }
    if any(point.disturbances for point in points):
        columns["caught"] = [format_percent(point.share_caught) for point in points]
        columns["mean delay"] = [
            format_mean_duration(point.mean_detection_steps, findings.check.dt) for point in points
        ]
    columns["auto"] = [format_percent(point.autonomous_rate) for point in points]
    columns["assist"] = [format_percent(point.success_rate - point.autonomous_rate) for point in points]
    if points[0].has_twins:
        columns["rescued"] = [f"{point.rescued:,}" for point in points]
        columns["harmed"] = [f"{point.harmed:,}" for point in points]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _format_threshold(threshold: float, calibrated: float) -> str:
    if threshold == calibrated:
        return f"{format_number(threshold)} *"
    return format_number(threshold)
