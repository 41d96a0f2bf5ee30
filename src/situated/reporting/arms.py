"""The outcomes of each arm as terminal tables, summarised when there are too many to read."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from rich.cells import cell_len

from situated.analysis.overview import ArmResult
from situated.analysis.stats.terms import Interval
from situated.core.text import format_value
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Table
from situated.reporting.numbers import bounds, number, percent
from situated.reporting.terminal import WIDTH

MOST_ARMS_LISTED = 40
_HEADERS = {
    "autonomous": "auto",
    "assisted": "assist",
    "failure": "fail",
    "aborted": "abort",
    "error": "error",
    "unscored": "unscored",
}
_ALWAYS = ("autonomous", "assisted", "failure")
_NO_INTERVAL = {"exact": "exact", "repeated": "repeats", "partial": "partial"}
_ROOM_FOR_NAMES = 24


def _width(columns: dict[str, list[str]]) -> int:
    return sum(2 + max(map(len, [header, *cells])) for header, cells in columns.items())


def _name(arm: ArmResult, room: int) -> Element:
    """A long grid name gets a line for each path."""
    lines = [f"{path}={format_value(value, quote=False)}" for path, value in arm.changes.items()]
    is_whole = cell_len(arm.arm) <= room or ",".join(lines) != arm.arm
    return ArmName(arm.arm, () if is_whole else (*(f"{line}," for line in lines[:-1]), lines[-1]))


def beside_names(arms: Sequence[ArmResult], columns: dict[str, list[str]], header: str = "arm") -> Element:
    names = [_name(arm, WIDTH - _width(columns)) for arm in arms]
    return Table([header, *columns], list(zip(names, *columns.values(), strict=True)))


def arm_changes(arms: Sequence[ArmResult], changes: Changes) -> Element:
    """For a terminal. The name of a sweep's or a grid's arm says it already."""
    rows = [[arm.arm, words] for arm in arms if "=" not in arm.arm and (words := changes(arm.arm))]
    return Table(["arm", "what it changes"], rows, left=2) if rows else None


def _outcomes_shown(arms: Sequence[ArmResult]) -> list[str]:
    return [outcome for outcome in _HEADERS if outcome in _ALWAYS or any(map(attrgetter(outcome), arms))]


def interval_of(arm: ArmResult, interval: Interval | None) -> str:
    """One of the arm's intervals, or why it has none."""
    return bounds(interval) if interval else _NO_INTERVAL[arm.basis] if arm.episodes else "not run"


def arm_tables(arms: Sequence[ArmResult]) -> Iterator[Element]:
    """Outcomes, and returns if there are any."""
    main = {_HEADERS[outcome]: [f"{arm.count(outcome):,}" for arm in arms] for outcome in _outcomes_shown(arms)}
    main["success"] = [percent(arm.success_rate) for arm in arms]
    main["95% interval"] = [interval_of(arm, arm.interval) for arm in arms]
    more: dict[str, list[str]] = {}
    if any(arm.mean_return is not None for arm in arms):
        returns = {"return": [number(arm.mean_return) for arm in arms]}
        room = min(_ROOM_FOR_NAMES, max(cell_len(arm.arm) for arm in arms))
        (main if _width(main | returns) + room <= WIDTH else more).update(returns)
    yield beside_names(arms, main)
    if more:
        yield beside_names(arms, more)
