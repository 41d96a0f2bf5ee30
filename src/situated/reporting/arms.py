"""Tables that have a row for each arm, such as the table of outcomes."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from situated.analysis.overview import ArmResult
from situated.analysis.stats.terms import Interval
from situated.core.text import format_value
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Table
from situated.reporting.numbers import format_number, format_percent, format_rate_interval
from situated.reporting.terminal import GAP, WIDTH
from situated.scoring.outcomes import OUTCOMES

MOST_ARMS_LISTED = 40
"""With more arms than this, a report gives a digest in place of a row for each."""
OUTCOME_HEADERS = {
    "autonomous": "auto",
    "assisted": "assist",
    "failure": "fail",
    "aborted": "abort",
    "error": "error",
    "unscored": "unscored",
}
"""The outcomes' names, short enough for a terminal."""

_ALWAYS_SHOWN = ("autonomous", "assisted", "failure")
_WHY_NO_INTERVAL = {"exact": "exact", "repeated": "repeats", "picked": "picked", "partial": "partial"}
"""The word that replaces a missing interval, by the arm's `basis`."""
_ROOM_FOR_NAMES = 24
"""The most room that is kept for the arms' names, in deciding whether their returns fit in the same table."""

Columns = dict[str, list[str]]
"""A table's columns by their headers, each with a cell for each arm."""


def tabulate_by_arm(arms: Sequence[ArmResult], columns: Columns, header: str = "arm") -> Element:
    """Make a table of some columns, after one that has the arms' names under `header`."""
    room = WIDTH - _width_of(columns)
    names = [_fit_name(arm, room) for arm in arms]
    rows = list(zip(names, *columns.values(), strict=True))
    return Table([header, *columns], rows)


def tabulate_changes(arms: Sequence[ArmResult], changes: Changes) -> Element:
    """Make a terminal's table of what each arm changes, or give None if it would be empty.

    An arm of a sweep or a grid is left out, since its name says what it changes.
    """
    rows = []
    for arm in arms:
        if "=" not in arm.arm and changes(arm.arm):
            rows.append([arm.arm, changes(arm.arm)])
    if not rows:
        return None
    return Table(["arm", "what it changes"], rows, left=2)


def tabulate_outcomes(arms: Sequence[ArmResult]) -> Iterator[Element]:
    """Make the table of outcomes. Any mean returns join it if there is room, and otherwise get a table of their own."""
    columns: Columns = {}
    for outcome in outcomes_to_show(arms):
        columns[OUTCOME_HEADERS[outcome]] = [f"{arm.count(outcome):,}" for arm in arms]
    columns["success"] = [format_percent(arm.success_rate) for arm in arms]
    columns["95% interval"] = [format_arm_interval(arm, arm.interval) for arm in arms]
    if all(arm.mean_return is None for arm in arms):
        yield tabulate_by_arm(arms, columns)
        return

    returns = {"return": [format_number(arm.mean_return) for arm in arms]}
    longest_name = max(cell_len(arm.arm) for arm in arms)
    if min(_ROOM_FOR_NAMES, longest_name) + _width_of(columns | returns) <= WIDTH:
        yield tabulate_by_arm(arms, columns | returns)
    else:
        yield tabulate_by_arm(arms, columns)
        yield tabulate_by_arm(arms, returns)


def outcomes_to_show(arms: Sequence[ArmResult]) -> list[str]:
    """List the outcomes that get a column: the usual three, and each other that some episode had."""
    return [outcome for outcome in OUTCOMES if outcome in _ALWAYS_SHOWN or any(arm.count(outcome) for arm in arms)]


def format_arm_interval(arm: ArmResult, interval: Interval | None) -> str:
    """Write one of an arm's intervals, or why it has none."""
    if interval:
        return format_rate_interval(interval)
    if not arm.episodes:
        return "not run"
    return _WHY_NO_INTERVAL[arm.basis]


def _width_of(columns: Columns) -> int:
    """Count the characters that some columns take in a terminal, with the gap before each."""
    return sum(len(GAP) + max(map(len, [header, *cells])) for header, cells in columns.items())


def _fit_name(arm: ArmResult, room: int) -> ArmName:
    """Give an arm's name. One from a grid gets a line for each path, if it is longer than there is room for."""
    settings = [f"{path}={format_value(value, quote=False)}" for path, value in arm.changes.items()]
    if cell_len(arm.arm) <= room or ",".join(settings) != arm.arm:
        return ArmName(arm.arm)
    lines = [f"{setting}," for setting in settings[:-1]]
    return ArmName(arm.arm, (*lines, settings[-1]))
