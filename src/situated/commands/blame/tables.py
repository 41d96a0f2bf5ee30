"""What follows a blame's headline: the changes' parts, their interactions, the sets that fail, and the metrics.

A change's part is its Shapley value.
"""

from situated.analysis.blame_failures import FailingSet
from situated.analysis.blame_metrics import MetricShares
from situated.analysis.stats.shapley import InteractionKind
from situated.analysis.stats.terms import Interval
from situated.commands.blame.findings import BlameFindings
from situated.reporting.elements import ArmName, Element, Heading, Note, Paragraph, Table
from situated.reporting.numbers import (
    format_ends_outwards,
    format_number,
    format_percent,
    format_points,
    format_points_interval,
)

_MOST_LISTED = 12
_INTERACTIONS: dict[InteractionKind, str] = {
    "compound": "they compound",
    "cancel": "they cancel",
    "offset": "one offsets the other",
    "overlap": "they overlap",
}


def tabulate_parts(findings: BlameFindings) -> Element:
    """Tabulate each change's part of the loss, largest first, with a note on what a part is."""
    changes = sorted(findings.changes, key=lambda change: -change.shapley)
    columns = {
        "loss alone": [format_points(change.alone) for change in changes],
        "its part": [format_points(change.shapley) for change in changes],
    }
    if any(change.interval for change in changes):
        header = "could be"
        if findings.basis == "sampled" or findings.orders:
            header = "95% interval"
        columns[header] = [_format_point_range(change.interval) for change in changes]
    if findings.is_shared:
        columns["share"] = [f"{change.share:z.0%}" for change in changes]
    names = [ArmName(change.change) for change in changes]
    table = Table(["change", *columns], list(zip(names, *columns.values(), strict=True)))

    orders = f"{findings.orders} sampled orders" if findings.orders else "every order"
    note = Note(
        f"These are percentage points of success lost. A change's part is what it adds on average, over {orders} of "
        "making them (its Shapley value). So a change that is harmless alone has a part if it makes others worse, and "
        "one that helps has a negative part."
    )
    return [table, note]


def _format_point_range(interval: Interval | None) -> str:
    if not interval:
        return "-"
    return format_points_interval(interval)


def tabulate_interactions(findings: BlameFindings) -> Element:
    """Tabulate the pairs that are shown to interact, strongest first. With a single change, give None."""
    if not findings.interactions:
        return None
    rows: list[list[str | Element]] = []
    for pair in sorted(findings.interactions, key=lambda pair: -abs(pair.interaction)):
        if pair.kind is not None:
            names: list[Element] = [ArmName(name) for name in pair.changes]
            rows.append([names, _INTERACTIONS[pair.kind], format_percent(findings.rate_after(pair.together))])

    elements: list[Element] = []
    if rows:
        elements.append(Table(["pair", "how they interact", "success with both"], rows[:_MOST_LISTED], left=2))
    else:
        elements.append(Paragraph("The data support no interaction between two changes."))
    if findings.beyond_pairs:
        direction = "more" if findings.beyond_pairs > 0 else "less"
        elements.append(
            Paragraph(
                "All the changes together do not lose what single changes and pairs would predict. They lose "
                f"{format_points(abs(findings.beyond_pairs))} points {direction}."
            )
        )
    return elements


def list_failing_sets(findings: BlameFindings) -> Element:
    """List the smallest sets of changes that are shown to fail the requirement."""
    sets = findings.smallest_failing
    among = " among those that were run" if findings.orders else ""
    if not sets:
        return [Paragraph(f"No set of the changes{among} is shown to be why {findings.requirement} would fail.")]
    elements: list[Element] = [Heading(f"The smallest sets{among} that are shown to fail {findings.requirement}")]
    elements += [Paragraph(_describe_failing_set(failing)) for failing in sets[:_MOST_LISTED]]
    if len(sets) > _MOST_LISTED:
        elements.append(Note(f"... and {len(sets) - _MOST_LISTED:,} more, which --json lists."))
    return elements


def _describe_failing_set(failing: FailingSet) -> str:
    if len(failing.changes) == 1:
        name = f"{failing.changes[0]} alone"
        smaller = "The reference"
    else:
        name = " + ".join(failing.changes)
        smaller = "Some smaller set"
    words = f"{name}: success is {format_percent(failing.rate)}."
    if not failing.smaller_pass:
        words += f" {smaller} is not shown to pass on so few seeds."
    return words


def tabulate_metric(metric: str, shares: MetricShares) -> Element:
    """Tabulate each change's part in how far a metric's mean moved, largest first."""
    if shares.means is None:
        return Paragraph(f"The change in {metric} cannot be shared out, because {shares.reason}.")
    parts = sorted(shares.changes.items(), key=lambda item: -abs(item[1].shapley))
    columns = {
        "change": [name for name, _ in parts],
        "its part": [format_number(part.shapley) for _, part in parts],
    }
    if any(part.interval for _, part in parts):
        columns["95% interval"] = [_format_metric_range(part.interval) for _, part in parts]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)))
    before, after = map(format_number, shares.means)
    return [Heading(f"Mean {metric} goes from {before} to {after}"), table]


def _format_metric_range(interval: Interval | None) -> str:
    if not interval:
        return ""
    return " to ".join(format_ends_outwards(interval, as_percent=False))
