"""The outcomes of each arm as terminal tables, summarised when there are too many to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from rich.cells import cell_len

from situated.analysis.overview import ArmResult
from situated.analysis.stats.terms import Interval
from situated.core.fields import is_number
from situated.core.text import format_count, format_value, make_value_formatter
from situated.reporting.changes import Changes
from situated.reporting.elements import ArmName, Element, Heading, Table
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
_MOST_VALUES_LISTED = 8
_RANGES = 4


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


def arm_digest(arms: Sequence[ArmResult]) -> Iterator[Element]:
    """The reference, how success is spread over all arms, and how it goes with each changed path."""
    yield from arm_tables(arms[:1])
    bands: dict[float, list[ArmResult]] = {}
    rates = {arm.success_rate for arm in arms}
    for arm in arms:
        rate = arm.success_rate
        if rate is not None:
            bands.setdefault(rate if len(rates) <= 12 or rate in (0, 1) else int(rate * 10) / 10 + 0.05, []).append(arm)
    groups = [(_band(members), members) for _, members in sorted(bands.items(), reverse=True)]
    yield [Heading(f"All {len(arms):,} arms, by success rate"), _pooled("success", groups, arms)]
    for path in list(Counter(path for arm in arms for path in arm.changes))[:_MOST_VALUES_LISTED]:
        by_value: dict[str, list[ArmResult]] = {}
        spelt = make_value_formatter()
        for arm in arms:
            if path in arm.changes:
                by_value.setdefault(spelt(arm.changes[path]), []).append(arm)
        groups = list(by_value.items())
        title = path
        if len(groups) > _MOST_VALUES_LISTED and all(is_number(arm.changes.get(path, 0)) for arm in arms):
            groups = _in_ranges(path, groups)
        elif len(groups) > _MOST_VALUES_LISTED:
            groups.sort(key=lambda group: -sum(arm.autonomous for arm in group[1]) / len(group[1]))
            title = f"{path}: the best and worst of {format_count(len(groups), 'value')}"
            groups = groups[:2] + groups[-2:]
        yield [Heading(title), _pooled("value", groups, arms)]


def _in_ranges(path: str, groups: list[tuple[str, list[ArmResult]]]) -> list[tuple[str, list[ArmResult]]]:
    """Arms that are grouped by their number at `path`, in a few ranges of about as many values each."""
    ordered = sorted((members for _, members in groups), key=lambda members: members[0].changes[path])
    edges = [len(ordered) * place // _RANGES for place in range(_RANGES + 1)]
    ranges = [[arm for members in ordered[first:stop] for arm in members] for first, stop in pairwise(edges)]
    return [
        (" to ".join(number(arm.changes[path]) for arm in (members[0], members[-1])), members) for members in ranges
    ]


def _band(members: list[ArmResult]) -> str:
    rates = [arm.success_rate for arm in members if arm.success_rate is not None]
    return percent(min(rates)) if min(rates) == max(rates) else f"{percent(min(rates))} to {percent(max(rates))}"


def _pooled(header: str, groups: list[tuple[str, list[ArmResult]]], arms: Sequence[ArmResult]) -> Element:
    outcomes = _outcomes_shown(arms)

    def shares(members: list[ArmResult]) -> list[str]:
        episodes, *counts = map(sum, zip(*map(attrgetter("episodes", *outcomes), members), strict=True))
        return [percent(count / episodes if episodes else None) for count in counts]

    rows = [[label, f"{len(members):,}", *shares(members)] for label, members in groups]
    return Table([header, "arms", *(_HEADERS[outcome] for outcome in outcomes)], rows)
