"""A line's whole search, from the looks that locate its edge to the attempts that prove it."""

import math
from collections.abc import Sequence

from situated.search.attempts import settle_value
from situated.search.exact import bisect
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.locating import FOOT, MIDDLE, find_band, locate, look_at
from situated.search.proving import prove_failure, prove_pass

_MOST_BANDS = 3
"""How often a search starts again inside a band of failures that it has found."""
_DOUBT = 2
"""A level is in doubt unless the edge is estimated to be over this many times as far from the start."""
_FAR = 6
"""A curve whose middle is this many times as far as the expected level is not worth a close look."""


def estimate_edge(search: LineSearch, first_seeds: Sequence[int], expected: float | None = None) -> Inquiry[None]:
    """Find about where a line fails, and prove a first failure. A line on which nothing is random is wholly settled.

    Args:
        search: The line's search, which has looked at the far end.
        first_seeds: The two seeds of that look.
        expected: The expected level, if there is one. An exact search tries it, and any other is hasty far beyond it.
    """
    if search.fails_at_start:
        return
    criterion = search.standard.criterion
    if all(criterion.read(tried.trial).is_exact for tried in search.probes):
        is_settled = yield from bisect(search, first_seeds, expected)
        if is_settled:
            return
    far_beyond = math.inf if expected is None else _FAR * search.span.distance(expected)
    yield from locate(search, far_beyond)
    search.is_hasty = search.estimate_distance() > far_beyond / 2
    yield from prove_failure(search)


def prove_margin(search: LineSearch, *, is_for_gate: bool = False) -> Inquiry[None]:
    """Prove a last pass on a line whose edge has been estimated.

    With `is_for_gate`, it first looks at the middle of the curve, where a later controller is best compared.
    """
    if search.is_exact or search.fails_at_start:
        return
    effort = search.standard.effort
    for _ in range(_MOST_BANDS):
        has_band = yield from find_band(search)
        if not has_band:
            break
        yield from locate(search)
    if search.estimate_distance() < search.reach:
        if is_for_gate:
            yield from look_at(search, MIDDLE, effort.middle_seeds)
        if not (effort.is_cheap or search.is_hasty):
            yield from look_at(search, FOOT, 2 * effort.aiming_seeds)
    yield from prove_pass(search)
    # What the passes showed may bring a failure to light, or a nearer one.
    yield from prove_failure(search)


def settle_expected(search: LineSearch, expected: float, *, is_always_wanted: bool, is_patient: bool) -> Inquiry[None]:
    """Test a line's expected level, if its edges leave that open and it is in doubt or `is_always_wanted`.

    Unless it `is_patient`, a test that is unlikely to be decided is given up early.
    """
    span = search.span
    value = span.reaching(span.distance(expected))
    distance = span.distance(value)
    if search.is_exact or not search.distance_shown("pass") < distance < search.distance_shown("fail"):
        return
    if search.reach < min(distance, span.distance(span.end)):  # A pass beyond a band would be no part of the margin.
        return
    if is_always_wanted or search.estimate_distance() <= _DOUBT * distance:
        yield from settle_value(search, value, is_patient=is_patient)
