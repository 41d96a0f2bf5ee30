"""A digest of the outcomes, for a run with too many arms to list."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from situated.analysis.overview import ArmResult
from situated.core.fields import is_number
from situated.core.text import format_count, make_value_formatter
from situated.reporting.arms import _HEADERS, _outcomes_shown, arm_tables
from situated.reporting.elements import Element, Heading, Table
from situated.reporting.numbers import number, percent

_MOST_VALUES_LISTED = 8
_RANGES = 4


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
