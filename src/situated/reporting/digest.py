"""A digest of the outcomes, for a run with too many arms to list."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from situated.analysis.overview import ArmResult
from situated.core.fields import is_number
from situated.core.text import format_count, make_value_formatter
from situated.reporting.arms import OUTCOME_HEADERS, outcomes_to_show, tabulate_outcomes
from situated.reporting.elements import Element, Heading, Table
from situated.reporting.numbers import format_number, format_percent

_MOST_PATHS = 8
_MOST_VALUES = 8
"""A path with more values than this is given by ranges, or by its best and worst values."""
_RANGES = 4
_VALUES_AT_EACH_END = 2
_MOST_RATES = 12
"""With more distinct success rates than this, arms are grouped by tenths."""


class _Group(NamedTuple):
    """Arms whose episodes are pooled in one row."""

    label: str
    arms: list[ArmResult]


def digest_arms(arms: Sequence[ArmResult]) -> Iterator[Element]:
    """Lay out the reference's outcomes, the spread of success over all arms, and how it varies along each path."""
    yield from tabulate_outcomes(arms[:1])
    outcomes = outcomes_to_show(arms)
    by_success = _tabulate_groups("success", _group_by_success(arms), outcomes)
    yield [Heading(f"All {len(arms):,} arms, by success rate"), by_success]
    if any(arm.basis == "picked" for arm in arms):  # Seeds that were picked for failing would show a false trend.
        return
    paths = list(dict.fromkeys(path for arm in arms for path in arm.changes))
    for path in paths[:_MOST_PATHS]:
        yield _digest_path(path, arms, outcomes)


def _group_by_success(arms: Sequence[ArmResult]) -> list[_Group]:
    """Group arms by success rate, best first. Those at 0% and at 100% always have groups of their own."""
    has_many_rates = len({arm.success_rate for arm in arms}) > _MOST_RATES
    bands: dict[float, list[ArmResult]] = {}
    for arm in arms:
        band = arm.success_rate
        if band is None:  # The arm has no episodes.
            continue
        if has_many_rates and band not in (0, 1):
            band = int(band * 10) / 10 + 0.05  # the middle of its tenth
        bands.setdefault(band, []).append(arm)
    return [_Group(_format_rates(bands[band]), bands[band]) for band in sorted(bands, reverse=True)]


def _format_rates(arms: Sequence[ArmResult]) -> str:
    rates = [arm.success_rate for arm in arms if arm.success_rate is not None]
    if min(rates) == max(rates):
        return format_percent(min(rates))
    return f"{format_percent(min(rates))} to {format_percent(max(rates))}"


def _digest_path(path: str, arms: Sequence[ArmResult], outcomes: Sequence[str]) -> Element:
    """Lay out how the outcomes vary with the value at one path."""
    title = path
    groups = _group_by_value(path, arms)
    if len(groups) > _MOST_VALUES:
        if all(is_number(arm.changes.get(path, 0)) for arm in arms):
            groups = _merge_into_ranges(path, groups)
        else:
            title = f"{path}: the best and worst of {format_count(len(groups), 'value')}"
            groups.sort(key=_mean_successes, reverse=True)
            groups = groups[:_VALUES_AT_EACH_END] + groups[-_VALUES_AT_EACH_END:]
    return [Heading(title), _tabulate_groups("value", groups, outcomes)]


def _group_by_value(path: str, arms: Sequence[ArmResult]) -> list[_Group]:
    """Group the arms that change a path by their value there."""
    spell = make_value_formatter()
    arms_by_value: dict[str, list[ArmResult]] = {}
    for arm in arms:
        if path in arm.changes:
            arms_by_value.setdefault(spell(arm.changes[path]), []).append(arm)
    return [_Group(value, members) for value, members in arms_by_value.items()]


def _mean_successes(group: _Group) -> float:
    """Give the mean number of autonomous successes on a group's arms."""
    return sum(arm.autonomous for arm in group.arms) / len(group.arms)


def _merge_into_ranges(path: str, groups: Sequence[_Group]) -> list[_Group]:
    """Merge groups that each have one number at `path` into a few ranges, of about as many values each."""
    ordered = sorted(groups, key=lambda group: group.arms[0].changes[path])
    edges = [len(ordered) * place // _RANGES for place in range(_RANGES + 1)]
    ranges = []
    for first, stop in pairwise(edges):
        arms = [arm for group in ordered[first:stop] for arm in group.arms]
        lowest = arms[0].changes[path]
        highest = arms[-1].changes[path]
        ranges.append(_Group(f"{format_number(lowest)} to {format_number(highest)}", arms))
    return ranges


def _tabulate_groups(header: str, groups: Sequence[_Group], outcomes: Sequence[str]) -> Table:
    """Make a table with the share of each outcome among all the episodes of each group."""
    rows = []
    for group in groups:
        row = [group.label, f"{len(group.arms):,}"]
        episodes = sum(map(attrgetter("episodes"), group.arms))
        for outcome in outcomes:
            count = sum(map(attrgetter(outcome), group.arms))
            share = count / episodes if episodes else None
            row.append(format_percent(share))
        rows.append(row)
    return Table([header, "arms", *(OUTCOME_HEADERS[outcome] for outcome in outcomes)], rows)
