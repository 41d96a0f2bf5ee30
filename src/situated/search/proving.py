"""Choosing the values at which a last pass and a first failure are attempted. `attempts.py` makes each attempt."""

import math

from situated.analysis.scans.edges import Aim
from situated.analysis.scans.rate_tests import RateTest
from situated.search.attempts import USUAL_SHARE, attempt_claim, prove_value
from situated.search.inquiry import Inquiry, LineSearch
from situated.search.locating import is_in_a_band, measure_excess

_FAILURE_CHANCES = (0.7, 0.85, 0.95, 0.99)
"""Each attempt at a failure is at the nearest level where the model gives it this chance."""
_ADVANCES = (1, 1.03, 1.2, 2)
"""Its distance is also at least this multiple of the last one's."""
_FAILURE_OVERRUN = 3
"""It may take this many times the seeds that the model thought enough."""
_WORTH_TRYING = 0.1
"""Where no level has that chance, the end of the range is tried if it has this chance with all the seeds allowed."""

_PASS_CHANCES = (0.76, 0.8, 0.95, 0.99, 0.99)
"""Each attempt at a pass is at the furthest level where the model gives it this chance."""
_HASTY_CHANCE = 0.96
"""In a hasty search, that chance is at least this."""
_RETREATS = (1, 0.95, 0.5, 0.5, 0.25)
"""Its distance is also at most this share of the last one's. The model can miss a rare second way of failing."""
_RETREAT_IN_PAIRS = 0.4
"""That share, where the model gives no level its chance beside a weak reference."""
_MOST_MISSES_IN_PAIRS = 3
"""There, an attempt that decides nothing uses all its seeds, so fewer are made."""

_WORTH_REPEATING = 1.15
"""An edge that is proved is tried again if that would narrow it by this factor."""

_MOST_CLIMBS = 3
"""A climb is a further attempt beyond a pass that had room to spare. It is made only where episodes are cheap."""
_ROOM = 0.6
"""A pass had room to spare if it left this share of the tolerated loss unused."""
_WORTH_CLIMBING = 1.05
"""A climb must be this many times as far as the pass."""
_CLIMBING_SHARE = 0.4
"""The share that a climb takes of the chance of a false claim that is left."""

_BISECTIONS = 11
"""How finely a level is chosen: to about 1% across the whole grid."""


def prove_failure(search: LineSearch) -> Inquiry[None]:
    """Show the nearest failure that a few seeds can, unless one that is about as near has been shown."""
    span = search.span
    nearest = search.distance_shown("pass")
    for chance, advance in zip(_FAILURE_CHANCES, _ADVANCES, strict=True):
        test = search.choose_test("fail", USUAL_SHARE)
        choice = _choose_failure(search, test, chance, nearest * advance)
        if choice is None:
            return
        value, seeds = choice
        distance = span.distance(value)
        if distance <= search.distance_shown("pass") or distance * _WORTH_REPEATING > search.distance_shown("fail"):
            return
        has_failed = yield from attempt_claim(search, "fail", value, test, seeds)
        if has_failed:
            return
        nearest = distance + (span.step or 0) / 2  # In whole steps, this is rounded up to the next.


def _choose_failure(search: LineSearch, test: RateTest, chance: float, nearest: float) -> tuple[float, int] | None:
    """Choose a value at least `nearest` from the start, and the most seeds to give it. None means that all may pass.

    A hasty search goes further out, where half as many seeds will do.
    """
    effort = search.standard.effort
    span = search.span
    end = span.at(search.reach)
    distance = None
    if search.is_hasty and not effort.is_cheap:
        distance = _find_crossing(search, "fail", test, chance, effort.failure_seeds // 2)
    if distance is None:
        distance = _find_crossing(search, "fail", test, chance, effort.failure_seeds)
    if distance is not None:
        distance = max(distance, nearest, span.finest)
        value = span.reaching(distance) if span.step else span.at(distance)
        seeds = min(effort.cap, _FAILURE_OVERRUN * effort.failure_seeds)
        return min(value, end, key=span.distance), seeds
    if search.model.predict_showing("fail", search.share_of(end), test, effort.cap) >= _WORTH_TRYING:
        return end, effort.cap
    return None


def prove_pass(search: LineSearch, within: float = math.inf) -> Inquiry[None]:
    """Show the furthest pass `within` a distance that the seeds allow. After a miss, the next attempt steps back."""
    span = search.span
    furthest = min(within, search.reach, search.distance_short_of_failure())
    for misses, (chance, retreat) in enumerate(zip(_PASS_CHANCES, _RETREATS, strict=True)):
        distance = _find_likely_pass(search, chance)
        if misses == 0:
            distance = _place_first_pass(search, distance)
        elif distance is None and search.standard.criterion.loss is not None:
            if misses == _MOST_MISSES_IN_PAIRS:
                return
            distance = furthest * _RETREAT_IN_PAIRS
        elif distance is None:
            distance = furthest
        value = span.at(min(distance, furthest * retreat))
        if span.distance(value) <= search.distance_shown("pass"):
            return
        has_passed = yield from prove_value(search, "pass", value)
        if has_passed:
            if search.standard.effort.is_cheap:
                yield from _climb(search, furthest)
            elif misses and not search.is_hasty:
                yield from _win_back(search, furthest)
            return
        if is_in_a_band(search, value, search.tried[-1].trial):
            search.stop_at(value)
        furthest = span.distance(value)


def _find_likely_pass(search: LineSearch, chance: float) -> float | None:
    """Find the furthest distance at which the next attempt at a pass has that chance, if there is one.

    A hasty search stays where the shortest run will most likely do.
    """
    test = search.choose_test("pass", USUAL_SHARE)
    effort = search.standard.effort
    seeds = effort.cap - effort.spare_seeds
    distance = None
    if search.is_hasty:
        distance = _find_crossing(search, "pass", test, max(chance, _HASTY_CHANCE), seeds)
    if distance is None:
        distance = _find_crossing(search, "pass", test, chance, seeds)
    return distance


def _place_first_pass(search: LineSearch, likely: float | None) -> float:
    """Give the distance of the first attempt at a pass, from the one at which that is `likely`."""
    has_never_failed = all(tried.trial.outcomes.won.all() for tried in search.tried)
    if has_never_failed:
        return search.reach
    if likely is None:  # No level is likely to pass, but only a test can tell.
        likely = search.estimate_distance() / 2
    return max(likely, search.span.step or 0)


def _win_back(search: LineSearch, missed: float) -> Inquiry[None]:
    """Try once more between a pass and the distance that was `missed`, if one rare failure may have caused that."""
    passed = search.distance_shown("pass")
    likely = _find_likely_pass(search, _PASS_CHANCES[0]) or 0
    value = search.span.at(min(likely, (passed + missed) / 2))
    if search.span.distance(value) >= _WORTH_REPEATING * passed:
        yield from prove_value(search, "pass", value)


def _climb(search: LineSearch, furthest: float) -> Inquiry[None]:
    """Halve the gap beyond a pass that had room to spare, since the model may have the wrong shape."""
    span = search.span
    for _ in range(_MOST_CLIMBS):
        passed = search.confirmation.find_shown("pass", span.first)
        assert passed
        distance = span.distance(passed.value)
        has_room = measure_excess(search, search.find_trial(passed)) < -_ROOM * search.standard.tolerated
        value = span.at((distance + furthest) / 2)
        if not has_room or span.distance(value) < _WORTH_CLIMBING * distance:
            return
        has_passed = yield from prove_value(search, "pass", value, _CLIMBING_SHARE)
        if not has_passed:
            furthest = span.distance(value)


def _find_crossing(search: LineSearch, aim: Aim, test: RateTest, chance: float, seeds: int) -> float | None:
    """Find the furthest distance at which a pass has that chance of being shown, or the nearest for a failure."""
    span = search.span
    model = search.model

    def is_likely(distance: float) -> bool:
        return model.predict_showing(aim, distance / span.length, test, seeds) >= chance

    likely, unlikely = (span.finest, search.reach) if aim == "pass" else (search.reach, span.finest)
    if is_likely(unlikely):
        return unlikely
    if not is_likely(likely):
        return None
    for _ in range(_BISECTIONS):
        between = math.sqrt(likely * unlikely)
        if is_likely(between):
            likely = between
        else:
            unlikely = between
    return likely
