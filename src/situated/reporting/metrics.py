"""Tables of each arm's metrics, and of its named tasks."""

from collections.abc import Iterator, Sequence

from situated.analysis.metrics import Spread
from situated.analysis.overview import ArmResult
from situated.reporting.arms import beside_names
from situated.reporting.elements import Element, Heading, Note
from situated.reporting.numbers import number, outward, percent

_COLUMNS_AT_ONCE = 4
_MOST_TASKS = 24


def _cell(spread: Spread, episodes: int) -> str:
    if spread.mean is not None:
        return number(spread.mean)
    if spread.min is None:
        return "none"
    if spread.missing:
        return f"({episodes - spread.missing:,} of {episodes:,})"
    return "cut off"


def _in_pieces(arms: Sequence[ArmResult], columns: dict[str, list[str]]) -> Iterator[Element]:
    """So that a terminal has room for them."""
    names = list(columns)
    for first in range(0, len(names), _COLUMNS_AT_ONCE):
        yield beside_names(arms, {name: columns[name] for name in names[first : first + _COLUMNS_AT_ONCE]})


def metric_means(arms: Sequence[ArmResult]) -> Element:
    """A column for each metric."""
    if not (names := arms[0].metrics):
        return None
    columns = {name: [_cell(arm.spread_of(name), arm.episodes) for arm in arms] for name in names}
    spreads = [arm.spread_of(name) for arm in arms for name in names]
    notes = ["Each is the mean over an arm's episodes."] if any(arm.episodes > 1 for arm in arms) else []
    if any(spread.mean is None and spread.min is not None for spread in spreads):
        notes.append("An arm has no mean if episodes were cut off or had no value. Brackets say how many had one.")
    if any(spread.min is None for spread in spreads):
        notes.append('"none" means that no episode had a value, as when it never settled.')
    return [Heading("Metrics"), *_in_pieces(arms, columns), Note(" ".join(notes)) if notes else None]


def metric_spread(name: str, arms: Sequence[ArmResult]) -> Element:
    """One metric in full."""
    spreads = [arm.spread_of(name) for arm in arms]
    columns = {"mean": [number(spread.mean) for spread in spreads]}
    if any(spread.interval for spread in spreads):
        columns["95% interval"] = [
            " to ".join(outward(spread.interval, as_percent=False)) if spread.interval else "-" for spread in spreads
        ]
    columns["min"] = [number(spread.min) for spread in spreads]
    columns["median"] = [number(spread.median) for spread in spreads]
    columns["max"] = [number(spread.max) for spread in spreads]
    return beside_names(arms, columns | {"no value": [f"{spread.missing:,}" for spread in spreads]})


def task_rates(arms: Sequence[ArmResult]) -> Element:
    """Each task's success rate beside the pooled one."""
    if not (names := list(arms[0].tasks or ())):
        return None
    columns = {"all tasks": [percent(arm.success_rate) for arm in arms]}
    for name in names[:_MOST_TASKS]:
        label = f"{name} " if name in columns else name
        columns[label] = [percent(arm.tasks[name].outcomes.success_rate) for arm in arms if arm.tasks]
    rest = Note(f"--json has the other {len(names) - _MOST_TASKS:,} tasks.") if names[_MOST_TASKS:] else None
    return [Heading("Success on each task"), *_in_pieces(arms, columns), rest]
