"""The edges of a random line whose grid has been judged.

The grid feeds the line's model, says how far a pass may reach, and offers its own edges where the model shows less.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, islice, pairwise, takewhile
from typing import NamedTuple

from situated.analysis.margins.edges import count_leading_passes
from situated.analysis.margins.records import TriedValue
from situated.analysis.scans.criterion import Trial
from situated.core.arrays import pick_evenly
from situated.search.attempts import prove_value
from situated.search.exact import cut_gap
from situated.search.inquiry import Inquiry, LineSearch, Tried
from situated.search.lines import Span
from situated.search.locating import find_band, locate
from situated.search.proving import prove_failure, prove_pass
from situated.search.standard import Standard

_MOST_FOR_THE_MODEL = 21
"""The model takes in about so many of the grid's values. They share their seeds, so more would make it too sure."""
_MOST_LIMITS = 4
"""A pass is carried through fewer than so many of the grid's undecided values, since each costs an attempt."""
_MOST_OFFERS = 3
"""How many of its own values the grid offers for an edge, before its surest one."""
_MOST_HALVINGS = 2
"""How often a nearer failure is tried for."""
_ROOM = 2.2
"""A failure that lost this many times what is allowed is followed by an attempt at a nearer one."""
_STEEP_LOSS = 0.15
"""A look that loses this share of the successes that are needed is over a cliff, if the one before it is clean."""
_STEEP_WIDTH = 0.01
"""A slope that is narrower than this share of the margin is finer than the model's curves, and counts as a cliff."""


class _Cliff(NamedTuple):
    """The values on either side of a sudden drop."""

    before: float
    after: float


def begin_search(
    span: Span, standard: Standard, values: Sequence[TriedValue], read: Callable[[TriedValue], Trial]
) -> LineSearch:
    """Begin a search from a grid's values, as far as the worst of its first run of failures. `read` gives a trial."""
    first_rate = next(tried.rate for tried in values if tried.rate is not None)
    search = LineSearch(span, replace(standard, reference_rate=first_rate))
    if worst := _find_worst_of_first_failures(values):
        search.stop_at(worst.level)
        values = values[: values.index(worst) + 1]
    passes = count_leading_passes(values)
    places = {*pick_evenly(len(values), _MOST_FOR_THE_MODEL), max(0, passes - 1), min(passes, len(values) - 1)}
    for place in sorted(places):
        tried = values[place]
        if tried.arm is not None or not span.step:  # Whole steps may be refused here and there, which says nothing.
            search.take_in(Tried(tried.level, read(tried)))
    return search


def _find_worst_of_first_failures(values: Sequence[TriedValue]) -> TriedValue | None:
    from_first_failure = dropwhile(lambda tried: tried.verdict != "fail", values)
    before_an_island = takewhile(lambda tried: tried.verdict != "pass", from_first_failure)
    failures = [tried for tried in before_an_island if tried.verdict == "fail"]
    return min(failures, key=lambda tried: tried.rate or 0, default=None)


def find_edges(search: LineSearch, values: Sequence[TriedValue], *, can_pass: bool) -> Inquiry[None]:
    """Narrow and prove a line's edges.

    Args:
        search: What `begin_search` gave.
        values: The grid's values. Their failures have been through the allowance, and their passes have not.
        can_pass: Whether the study has enough seeds for a random value to pass.
    """
    figure = search.standard.criterion.figure
    start = values[0]
    has_curve = bool(search.reach) and start.verdict != "fail"
    seems_to_fail = any(tried.is_random and (tried.rate or 0) < figure for tried in values)
    cliff = None
    if has_curve and not search.span.step and count_leading_passes(values) < len(values):
        cliff = yield from _narrow(search)

    if can_pass and start.verdict == "pass":
        if has_curve:
            yield from _prove_furthest_pass(search, values, cliff)
        yield from _offer_passes(search, values)

    if cliff and seems_to_fail:
        yield from prove_value(search, "fail", cliff.after)
    if has_curve and seems_to_fail:
        yield from prove_failure(search)
    yield from _offer_failures(search, values)
    if has_curve and not search.span.step:
        yield from _close_in_on_failure(search)


# Narrowing.


def _narrow(search: LineSearch) -> Inquiry[_Cliff | None]:
    """Narrow the edge by bisection for as long as it is a cliff, and otherwise by the model."""
    while (sides := _find_steepest_part(search)) is not None:
        clean, *between, fallen = sides
        near = search.span.distance(clean)
        far = search.span.distance(fallen)
        if between:
            if far - near > _STEEP_WIDTH * near:
                break
            # The last clean look had few seeds, and may lie on the foot of the slope.
            return _Cliff(search.span.at(near - (far - near) / 2), fallen)
        cuts = cut_gap(search, near, far)
        if not cuts:
            return _Cliff(clean, fallen)
        yield from search.look(cuts, search.standard.effort.halving_seeds)

    yield from locate(search)
    if (yield from find_band(search)):
        yield from locate(search)
    return None


def _find_steepest_part(search: LineSearch) -> list[float] | None:
    """List the values that were looked at, from the last clean one to the first that has lost much."""
    standard = search.standard
    figure = standard.criterion.figure
    values: list[float] = []
    for value, trial in search.list_probes_outwards():
        rate = trial.outcomes.look.low.mean()
        if rate < (1 - _STEEP_LOSS) * figure:
            return [*values, value] if values else None
        if rate >= (standard.reference_rate + figure) / 2:
            values = [value]
        elif values:
            values.append(value)
    return None


# The last pass.


def _prove_furthest_pass(search: LineSearch, values: Sequence[TriedValue], cliff: _Cliff | None) -> Inquiry[None]:
    """Prove a pass, going beyond a value that the grid left undecided only once that is shown to pass too."""
    for limit in islice(_list_limits(search.span, values), _MOST_LIMITS):
        if cliff and search.span.distance(cliff.before) <= limit:
            if search.span.distance(cliff.before) <= search.distance_shown("pass"):
                return
            if (yield from prove_value(search, "pass", cliff.before)):
                return
            cliff = None
        yield from prove_pass(search, within=limit)
        if search.distance_shown("pass") < limit:
            return


def _list_limits(span: Span, values: Sequence[TriedValue]) -> Iterator[float]:
    """List, from the start outwards, the distances at which the grid does not let a pass go on untested."""
    for before, tried in pairwise(values):
        if tried.verdict == "pass":
            continue
        if tried.verdict == "inconclusive" and tried.is_random and not tried.reason:  # It lacks only seeds.
            yield span.distance(tried.level)
            continue
        # If its episodes bear on nothing, as when its fault never acted, those on the way to it may not either.
        is_untestable = tried.verdict == "inconclusive" and tried.arm is not None and not tried.is_random
        yield span.distance(before.level if span.step or is_untestable else tried.level)
        return
    yield span.length


def _offer_passes(search: LineSearch, values: Sequence[TriedValue]) -> Inquiry[None]:
    """Try the grid's own last passes, if they lie beyond what is shown and before any attempt that missed."""
    distance = search.span.distance
    shown = -math.inf if search.find_shown("pass") is None else search.distance_shown("pass")
    missed = [distance(attempt.value) for attempt in search.confirmation.passes if distance(attempt.value) > shown]
    beyond = dropwhile(lambda tried: distance(tried.level) <= shown, values)
    passes = list(takewhile(lambda tried: tried.verdict == "pass", beyond))
    offers = [
        tried
        for tried in reversed(passes)
        if distance(tried.level) <= search.reach and all(distance(tried.level) < miss for miss in missed)
    ]
    for tried in _shortlist(offers):
        if not tried.is_random or (yield from prove_value(search, "pass", tried.level)):
            return


# The first failure.


def _offer_failures(search: LineSearch, values: Sequence[TriedValue]) -> Inquiry[None]:
    """Try the grid's own first failures, and then its worst, if they lie before what is shown."""
    attempted = {attempt.value for attempt in search.confirmation.failures}
    failures = [tried for tried in values if tried.verdict == "fail" and tried.level not in attempted]
    offers = [
        tried
        for tried in takewhile(lambda tried: tried.is_random, failures)
        if search.span.distance(tried.level) < search.distance_shown("fail")
    ]
    if not offers:
        return
    worst = min(offers, key=lambda tried: tried.rate or 0)
    for tried in _shortlist(offers[: max(_MOST_OFFERS, offers.index(worst) + 1)]):
        if (yield from prove_value(search, "fail", tried.level)):
            return


def _close_in_on_failure(search: LineSearch) -> Inquiry[None]:
    """Halve the gap before a failure that had room to spare, since the model may have the wrong shape."""
    span = search.span
    allowed_loss = 1 - search.standard.criterion.figure
    for _ in range(_MOST_HALVINGS):
        failure = search.confirmation.find_shown("fail", span.first)
        if failure is None or 1 - failure.rate < _ROOM * allowed_loss:
            return
        far = span.distance(failure.value)
        near = search.estimate_distance()
        if far - near <= span.resolve(near):
            return
        if not (yield from prove_value(search, "fail", span.nearest((near + far) / 2))):
            return


def _shortlist(offers: Sequence[TriedValue]) -> list[TriedValue]:
    """Take the first few offers, and then the last, which is the surest."""
    return [*offers[:_MOST_OFFERS], *offers[_MOST_OFFERS:][-1:]]
