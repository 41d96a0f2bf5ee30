"""The search for a margin: along one path, with more values near its edges, or over every cell of a map."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from situated.commands.margin.axes import space_evenly
from situated.commands.margin.confirmation import confirm
from situated.commands.margin.edges import (
    count_leading_passes,
    find_first_failure,
    find_islands,
    find_last_pass,
    list_values,
)
from situated.commands.margin.findings import Axis, Level, TriedValue, Way
from situated.commands.margin.judging import Search

_FEWEST_REFINEMENTS, _MOST_REFINEMENTS, _PIECES = 2, 9, 10


def _is_coarse(judgements: Sequence[TriedValue]) -> bool:
    """Whether the gap after the last pass is still more than a hundredth of the way there."""
    passes = count_leading_passes(judgements)
    start, *ends = (judgement.level for judgement in (judgements[0], *judgements[max(0, passes - 1) :][:2]))
    return 0 < passes < len(judgements) and abs(ends[1] - ends[0]) > 0.01 * abs(ends[0] - start)


def _where_failures_begin(judgements: Sequence[TriedValue]) -> list[int]:
    """The first one. If that may be chance, also the start of the run of failures that holds the worst."""
    failing = [place for place, judgement in enumerate(judgements) if judgement.verdict == "fail"]
    if not failing or not judgements[failing[0]].is_random:
        return failing[:1]
    worst = min(failing, key=lambda place: judgements[place].rate or 0.0)  # Every failure has a rate.
    return [failing[0], max(place for place in failing if place <= worst and place - 1 not in failing)]


def _refined(judgements: Sequence[TriedValue]) -> list[Level]:
    """The values so far, with more where the passes end and where the failures begin."""
    values = [judgement.level for judgement in judgements]
    edges = {count_leading_passes(judgements), *_where_failures_begin(judgements)}
    for place in sorted(edges - {0, len(values)}, reverse=True):
        values[place:place] = space_evenly(values[place - 1], values[place], _PIECES + 1)[1:-1]
    return list(dict.fromkeys(values))


def _along_one(axis: Axis, search: Search) -> list[TriedValue]:
    values = axis.scanned
    for done in range(0 if axis.is_stepwise else _MOST_REFINEMENTS):
        judgements = search.judge([(value,) for value in values])
        if done >= _FEWEST_REFINEMENTS and not _is_coarse(judgements):
            break
        values = _refined(judgements)
    return search.judge([(value,) for value in values], closes=True)


def search_way(axes: list[Axis], search: Search, second_search: Search) -> Way:
    """Search along one axis, or over the map of two. `second_search` confirms the verdicts on fresh seeds."""
    if len(axes) == 1:
        values = _along_one(axes[0], search)
        shape = [len(values)]
    else:
        values = search.judge(list(product(*(axis.scanned for axis in axes))), closes=True)
        shape = [len(axis.scanned) for axis in axes]
    confirmation = confirm(values, shape, search, second_search)
    way = Way(
        axes=axes,
        passing=list_values(values, "pass"),
        inconclusive=list_values(values, "inconclusive"),
        failing=list_values(values, "fail"),
        values=values,
        last_pass=None,
        first_fail=None,
        confirmation=confirmation,
    )
    if way.is_map:
        return way
    last_pass = find_last_pass(values)
    first_fail = find_first_failure(values)
    return replace(
        way,
        last_pass=last_pass,
        first_fail=first_fail,
        last_pass_ms=way.axis.to_ms(last_pass),
        first_fail_ms=way.axis.to_ms(first_fail),
        islands=find_islands(values),
    )
