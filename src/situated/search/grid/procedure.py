"""The steps of a margin's search, from its grids to the verdicts that stand."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from situated.analysis.margins.edges import find_first_failure, find_islands, find_last_pass, list_values
from situated.analysis.margins.records import Axis, Confirmation, Level, Point, TriedValue, Way
from situated.analysis.scans.criterion import Criterion, Trial
from situated.analysis.scans.outcomes import find_way_of_failing
from situated.evidence.format import encode_seeds
from situated.runs.rounds import Rounds
from situated.search.exact import narrow_exactly
from situated.search.grid.confirming import Confirmed, Means, confirm
from situated.search.grid.fresh_run import run_on_fresh_seeds
from situated.search.grid.lines import GridLine
from situated.search.grid.values import Grid
from situated.search.inquiry import LineSearch, Tried
from situated.search.lines import ESTIMATE_DIGITS
from situated.search.standard import CHEAP, Standard

_EXACT_EFFORT = replace(CHEAP, inside_pieces=1)
"""The grid has looked inside the margin as closely as the user asked."""


def search_ways(grid: Grid, axes_by_way: Sequence[list[Axis]], side: Rounds) -> list[Way]:
    """Search along each axis, or over the map of two. Any fresh seeds are run into the `side` folder."""
    points_by_way: list[list[Point]] = [list(product(*(axis.scanned for axis in axes))) for axes in axes_by_way]
    is_continuous_line = len(grid.paths) == 1 and not axes_by_way[0][0].is_stepwise
    grid.run([point for points in points_by_way for point in points], closes=not is_continuous_line)
    if is_continuous_line:
        points_by_way = [_narrow_if_exact(grid, axes[0]) for axes in axes_by_way]
        grid.run([], closes=True)  # The last checks may find that a fault never acted, which spares fresh seeds.

    values_by_way = [grid.judge(points) for points in points_by_way]
    are_random = [any(tried.is_random for tried in values) for values in values_by_way]

    def confirm_all(means: Means) -> list[Confirmed]:
        ways = zip(axes_by_way, values_by_way, are_random, strict=True)
        return [confirm(axes, values, means) if is_random else Confirmed() for axes, values, is_random in ways]

    confirmed_by_way = [Confirmed() for _ in axes_by_way]
    if any(are_random):
        confirmed_by_way = run_on_fresh_seeds(grid, side, confirm_all)
        # Each edge is also run on the study's seeds, so that it has an arm to replay and metrics beside the grid's.
        grid.run([edge for confirmed in confirmed_by_way for edge in confirmed.edges], closes=True)
    ways = zip(axes_by_way, values_by_way, confirmed_by_way, strict=True)
    return [_describe_way(grid, side, axes, values, confirmed) for axes, values, confirmed in ways]


def _narrow_if_exact(grid: Grid, axis: Axis) -> list[Point]:
    """List a line's values, with those that narrow its edges if nothing on it is random."""
    points: list[Point] = [(level,) for level in axis.scanned]
    if any(tried.is_random for tried in grid.judge(points)):
        return points
    requirement = grid.requirement
    standard = Standard(
        criterion=Criterion(requirement.figure),
        level=1 - requirement.confidence,
        effort=_EXACT_EFFORT,
        reference_rate=1,
        tasks=grid.rounds.evidence.tasks,
    )
    search = LineSearch(GridLine.along(axis), standard)
    for level in axis.scanned:
        search.take_in(Tried(level, Trial(grid.read((level,)))))

    narrowing = narrow_exactly(search, grid.rounds.evidence.seeds)
    with suppress(StopIteration):
        asks = next(narrowing)
        while True:
            grid.run([(ask.value,) for ask in asks], closes=False)
            asks = narrowing.send([Trial(grid.read((ask.value,))) for ask in asks])
    return [(level,) for level in sorted((tried.value for tried in search.probes), key=search.span.distance)]


def _describe_way(
    grid: Grid, side: Rounds, axes: list[Axis], surveyed: Sequence[TriedValue], confirmed: Confirmed
) -> Way:
    """Sum up one search. `surveyed` has its values as the study's seeds first judged them."""
    is_line = len(axes) == 1
    points = [tried.point for tried in surveyed]
    if is_line:
        points = sorted({*points, *confirmed.edges}, key=lambda point: abs(point[0] - axes[0].start))
    values = confirmed.settle(grid.judge(points), is_line=is_line)

    confirmation = None
    if confirmed.attempts or confirmed.others:
        seeds = encode_seeds(side.evidence.seeds)
        confirmation = Confirmation(
            seeds=seeds, values=confirmed.attempts, stepped_back_from=None, others=confirmed.others
        )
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
    if not is_line:
        return way

    last_pass = find_last_pass(values)
    first_fail = find_first_failure(values)
    if confirmation:
        confirmation = replace(
            confirmation,
            stepped_back_from=_keep_if_overturned(find_last_pass(surveyed), way.passing),
            stepped_on_from=_keep_if_overturned(find_first_failure(surveyed), way.failing),
        )
    return replace(
        way,
        last_pass=last_pass,
        first_fail=first_fail,
        last_pass_ms=way.axis.to_ms(last_pass),
        first_fail_ms=way.axis.to_ms(first_fail),
        estimate=_choose_estimate(GridLine.along(way.axis), confirmed, last_pass, first_fail),
        fails_by=_find_way_of_failing(grid, confirmed, first_fail),
        islands=find_islands(values),
        confirmation=confirmation,
    )


def _keep_if_overturned(level: Level | None, standing: Sequence[object]) -> Level | None:
    return None if level in standing else level


def _choose_estimate(
    line: GridLine, confirmed: Confirmed, last_pass: Level | None, first_fail: Level | None
) -> Level | None:
    """Round the model's estimate, which must lie between the edges. Without one, the last pass is the best guess."""
    if first_fail is None:
        return None
    if confirmed.estimate is not None:
        near = 0 if last_pass is None else line.distance(last_pass)
        for estimate in (line.at(confirmed.estimate, ESTIMATE_DIGITS), line.at(confirmed.estimate)):
            if near <= line.distance(estimate) < line.distance(first_fail):
                return estimate
    return last_pass


def _find_way_of_failing(grid: Grid, confirmed: Confirmed, first_fail: Level | None) -> str | None:
    if first_fail is None:
        return None
    if (first_fail,) in confirmed.fails_by:
        return confirmed.fails_by[first_fail,]
    return find_way_of_failing(grid.read((first_fail,)))
