"""Tables of each arm's metrics, and of its named tasks."""

from collections.abc import Iterator, Sequence

from situated.analysis.metrics import Spread
from situated.analysis.overview import ArmResult
from situated.reporting.arms import Columns, tabulate_by_arm
from situated.reporting.elements import Element, Heading, Note
from situated.reporting.numbers import format_ends_outwards, format_number, format_percent

_COLUMNS_AT_ONCE = 4
_MOST_TASKS = 24


def tabulate_metric_means(arms: Sequence[ArmResult]) -> Element:
    """Lay out each arm's means, with a column for each metric. If the study has no metrics, give None."""
    names = arms[0].metrics
    if not names:
        return None
    columns = {name: [_format_mean(arm.spread_of(name), arm.episodes) for arm in arms] for name in names}

    spreads = [arm.spread_of(name) for arm in arms for name in names]
    notes = []
    if any(arm.episodes > 1 for arm in arms):
        notes.append("Each is the mean over an arm's episodes.")
    if any(spread.mean is None and spread.min is not None for spread in spreads):
        notes.append("An arm has no mean if episodes were cut off or had no value. Brackets say how many had one.")
    if any(spread.min is None for spread in spreads):
        notes.append('"none" means that no episode had a value, as when it never settled.')
    section = [Heading("Metrics"), *_tabulate_in_pieces(arms, columns)]
    if notes:
        section.append(Note(" ".join(notes)))
    return section


def tabulate_metric_spread(name: str, arms: Sequence[ArmResult]) -> Element:
    """Lay out one metric in full: its mean, its interval, its median and its extremes on each arm."""
    spreads = [arm.spread_of(name) for arm in arms]
    columns = {"mean": [format_number(spread.mean) for spread in spreads]}
    if any(spread.interval for spread in spreads):
        columns["95% interval"] = [_format_interval(spread) for spread in spreads]
    columns["min"] = [format_number(spread.min) for spread in spreads]
    columns["median"] = [format_number(spread.median) for spread in spreads]
    columns["max"] = [format_number(spread.max) for spread in spreads]
    columns["no value"] = [f"{spread.missing:,}" for spread in spreads]
    return tabulate_by_arm(arms, columns)


def tabulate_task_rates(arms: Sequence[ArmResult]) -> Element:
    """Lay out each task's success rate beside the pooled one. If the tasks have no names, give None."""
    if not arms[0].tasks:
        return None
    names = list(arms[0].tasks)
    columns = {"all tasks": [format_percent(arm.success_rate) for arm in arms]}
    for name in names[:_MOST_TASKS]:
        header = name
        if header in columns:  # A task that is called "all tasks" must not replace the pooled rate.
            header += " "
        columns[header] = [format_percent(arm.tasks[name].outcomes.success_rate) for arm in arms if arm.tasks]
    note = None
    if len(names) > _MOST_TASKS:
        note = Note(f"--json has the other {len(names) - _MOST_TASKS:,} tasks.")
    return [Heading("Success on each task"), *_tabulate_in_pieces(arms, columns), note]


def _format_mean(spread: Spread, episodes: int) -> str:
    """Write a metric's mean over an arm's episodes, or why it has none."""
    if spread.mean is not None:
        return format_number(spread.mean)
    if spread.min is None:
        return "none"
    if spread.missing:
        return f"({episodes - spread.missing:,} of {episodes:,})"
    return "cut off"


def _format_interval(spread: Spread) -> str:
    if not spread.interval:
        return "-"
    return " to ".join(format_ends_outwards(spread.interval, as_percent=False))


def _tabulate_in_pieces(arms: Sequence[ArmResult], columns: Columns) -> Iterator[Element]:
    """Make tables of a few columns each, so that a terminal has room for them."""
    headers = list(columns)
    for first in range(0, len(headers), _COLUMNS_AT_ONCE):
        piece = {header: columns[header] for header in headers[first : first + _COLUMNS_AT_ONCE]}
        yield tabulate_by_arm(arms, piece)
