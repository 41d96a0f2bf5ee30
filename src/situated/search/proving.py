"""The attempts that prove a last pass and a first failure. Each is a test at one level, on seeds that are new."""

import math
from collections.abc import Mapping

from situated.analysis.scans.criterion import Trial, join_trials
from situated.analysis.scans.edges import AIMS, Aim, Attempt
from situated.analysis.scans.looks import Look
from situated.analysis.scans.rate_tests import RateTest, SequentialTest, StagedTest
from situated.analysis.stats import betting
from situated.search.inquiry import Ask, Inquiry, LineSearch, Tried
from situated.search.locating import is_in_a_band, measure_excess

_SHARE_OF_LEVEL = 0.8
"""Each attempt may use this share of the chance of a false claim that is left."""

_PASS_CHANCES = (0.82, 0.85, 0.95, 0.99, 0.99)
"""Each attempt at a pass is at the furthest level where the model gives it this chance."""
_HASTY_CHANCE = 0.96
"""In haste, it is at least this."""
_RETREATS = (1, 0.95, 0.5, 0.5, 0.25)
"""Its level is also at most this share of the last one's. The model can miss a rare second way of failing."""
_FAILURE_CHANCES = (0.7, 0.85, 0.95, 0.99)
"""Each attempt at a failure is at the nearest level where the model gives it this chance."""
_ADVANCES = (1, 1.03, 1.2, 2)
"""It is also at least this multiple of the last one's."""
_WORTH_TRYING = 0.1
"""Where no level has that chance, the end of the range is tried if it has this chance with all the seeds allowed."""
_WORTH_REPEATING = 1.15
"""An edge that is proved is tried again if that would narrow it by this factor."""

_MOST_CLIMBS = 3
_ROOM = 0.6
"""Where episodes are cheap, a pass that left this share of the tolerated loss unused is followed by further ones."""
_WORTH_CLIMBING = 1.05
_CLIMBING_SHARE = 0.4
"""Each must be that many times as far, and may use this share of the chance of a false claim that is left."""

_PROMISING = 0.8
"""A staged attempt goes on past a second failure only if it has had less than this share of those that are allowed."""
_SEEDS_TO_FORESEE = 40
_LUCK = -0.5
"""From so many seeds on, a test of both claims ends if this many standard errors of luck would not decide it."""
_HOPELESS = -1.5
"""An attempt is given up if its log wealth falls to this. That is about seven times the odds against it."""
_LEAST_GROWTH = 0.5
"""An attempt's next batch has at least this share of the seeds that it has run."""
_BISECTIONS = 11
"""How finely a level is chosen: to about 1% across the whole grid."""


def prove_failure(search: LineSearch, *, is_hasty: bool = False) -> Inquiry[None]:
    """Show the nearest failure that a few seeds can, unless one that is about as near has been shown.

    If it `is_hasty`, it goes further out, where half as many seeds will do.
    """
    span = search.span
    nearest = search.distance_shown("pass")
    for chance, advance in zip(_FAILURE_CHANCES, _ADVANCES, strict=True):
        test = search.standard.choose_test("fail", _SHARE_OF_LEVEL * search.level_left("fail"))
        choice = _choose_failure(search, test, chance, nearest * advance, is_hasty=is_hasty)
        if choice is None:
            return
        value, seeds = choice
        distance = span.distance(value)
        if distance <= search.distance_shown("pass") or distance * _WORTH_REPEATING > search.distance_shown("fail"):
            return
        attempts = yield from _attempt(search, value, {"fail": test}, seeds)
        if attempts["fail"].verdict == "fail":
            return
        nearest = distance + (span.step or 0) / 2


def prove_value(search: LineSearch, aim: Aim, value: float, share_of_level: float = _SHARE_OF_LEVEL) -> Inquiry[bool]:
    """Make an attempt at a value that something other than the model has chosen, and say whether it shows its aim."""
    test = search.standard.choose_test(aim, share_of_level * search.level_left(aim))
    attempts = yield from _attempt(search, value, {aim: test}, search.standard.effort.cap)
    return attempts[aim].verdict == aim


def _choose_failure(
    search: LineSearch, test: RateTest, chance: float, nearest: float, *, is_hasty: bool
) -> tuple[float, int] | None:
    """Choose a value at least `nearest` from the start, and the most seeds to give it. None means that all may pass."""
    effort = search.standard.effort
    span = search.span
    end = span.at(search.reach)
    distance = None
    if is_hasty and not effort.is_cheap:
        distance = _find_crossing(search, "fail", test, chance, effort.failure_seeds // 2)
    if distance is None:
        distance = _find_crossing(search, "fail", test, chance, effort.failure_seeds)
    if distance is not None:
        distance = max(distance, nearest, span.finest)
        value = span.reaching(distance) if span.step else span.at(distance)
        return min(value, end, key=span.distance), min(effort.cap, 3 * effort.failure_seeds)
    if search.model.predict_showing("fail", search.share_of(end), test, effort.cap) >= _WORTH_TRYING:
        return end, effort.cap
    return None


def prove_pass(search: LineSearch, within: float = math.inf, *, is_hasty: bool = False) -> Inquiry[None]:
    """Show the furthest pass `within` a distance that the seeds allow. After a miss, the next attempt steps back.

    If it `is_hasty`, it stays where the shortest run will most likely do.
    """
    span = search.span
    furthest = min(within, search.reach, search.distance_short_of_failure())
    for number, (chance, retreat) in enumerate(zip(_PASS_CHANCES, _RETREATS, strict=True)):
        test = _choose_pass_test(search)
        distance = None
        if is_hasty:
            distance = _find_crossing(search, "pass", test, max(chance, _HASTY_CHANCE), search.standard.effort.cap)
        if distance is None:
            distance = _find_crossing(search, "pass", test, chance, search.standard.effort.cap)
        if distance is None:  # No level is likely to pass, but only a test can tell.
            distance = furthest if number else search.estimate_distance() / 2
        if number == 0:
            distance = search.reach if _has_never_failed(search) else max(distance, span.step or 0)
        value = span.at(min(distance, furthest * retreat))
        if span.distance(value) <= search.distance_shown("pass"):
            return
        attempts = yield from _attempt(search, value, {"pass": test}, search.standard.effort.cap)
        if attempts["pass"].verdict == "pass":
            if search.standard.effort.is_cheap:
                yield from _climb(search, furthest)
            elif number and not is_hasty:
                yield from _win_back(search, furthest)
            return
        if is_in_a_band(search, value, search.tried[-1].trial):
            search.stop_at(value)
        furthest = span.distance(value)


def _choose_pass_test(search: LineSearch) -> RateTest:
    return search.standard.choose_test("pass", _SHARE_OF_LEVEL * search.level_left("pass"))


def _win_back(search: LineSearch, missed: float) -> Inquiry[None]:
    """Try once more between a pass and the distance that was `missed`, if one rare failure may have caused that."""
    test = _choose_pass_test(search)
    passed = search.distance_shown("pass")
    likely = _find_crossing(search, "pass", test, _PASS_CHANCES[0], search.standard.effort.cap) or 0
    value = search.span.at(min(likely, (passed + missed) / 2))
    if search.span.distance(value) >= _WORTH_REPEATING * passed:
        yield from _attempt(search, value, {"pass": test}, search.standard.effort.cap)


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
        test = search.standard.choose_test("pass", _CLIMBING_SHARE * search.level_left("pass"))
        attempts = yield from _attempt(search, value, {"pass": test}, search.standard.effort.cap)
        if attempts["pass"].verdict != "pass":
            furthest = span.distance(value)


def _has_never_failed(search: LineSearch) -> bool:
    return all(tried.trial.outcomes.won.all() for tried in search.tried)


def settle_value(
    search: LineSearch, value: float, *, share_of_level: float = 1, is_patient: bool = True
) -> Inquiry[None]:
    """Test one value both ways, with a share of the chance of error that is left. If that is all, none can follow."""
    figure = search.standard.criterion.figure
    tests = {
        aim: SequentialTest(figure=figure, level=share_of_level * search.level_left(aim), must_agree=True)
        for aim in AIMS
    }
    yield from _attempt(search, value, tests, search.standard.effort.cap, is_patient=is_patient)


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


def _attempt(
    search: LineSearch, value: float, tests: Mapping[Aim, RateTest], most_seeds: int, *, is_patient: bool = False
) -> Inquiry[dict[Aim, Attempt]]:
    """Run a value batch by batch, until a test shows its aim or none can, and keep an attempt for each."""
    effort = search.standard.effort
    criterion = search.standard.criterion
    batch = effort.failure_batch if "fail" in tests else effort.pass_batch
    trials: list[Trial] = []
    count = 0
    if len(tests) > 1:
        batch = effort.pass_batch
    wanted = batch
    for test in tests.values():
        if isinstance(test, StagedTest):
            most_seeds = test.stages[-1]
    while count < most_seeds:
        wanted = min(wanted, most_seeds - count)
        trials += yield [Ask(value, wanted)]
        count += wanted
        look = criterion.read(join_trials(trials))
        if look.is_exact and count > 1:
            break
        if any(test.decide(look) == aim for aim, test in tests.items()):
            break
        if not any(
            _has_hope(aim, test, look, most_seeds, is_patient=is_patient, is_two_sided=len(tests) > 1)
            for aim, test in tests.items()
        ):
            break
        wanted = _size_next_batch(tests, look, batch)
    tried = Tried(value, join_trials(trials))
    search.tried.append(tried)
    return {aim: search.judge(aim, tried, test) for aim, test in tests.items()}


def _has_hope(aim: Aim, test: RateTest, look: Look, most_seeds: int, *, is_patient: bool, is_two_sided: bool) -> bool:
    """Say whether an attempt should go on. One that `is_patient` goes on for as long as it could still succeed."""
    if isinstance(test, StagedTest):
        failures = int((look.low < 1).sum())
        is_too_frequent = failures > max(1, _PROMISING * (1 - test.figure) * len(look))
        return failures < len(test.stages) and not is_too_frequent
    if test.decide(look) != "inconclusive":
        return False
    scores, figure = (look.low, test.figure) if aim == "pass" else (1 - look.high, 1 - test.figure)
    if betting.fewest_to_pass(scores, figure, test.level) > most_seeds:
        return False
    if is_patient:
        return True
    if (
        is_two_sided
        and len(look) >= _SEEDS_TO_FORESEE
        and betting.likely_to_pass(scores, figure, test.level, _LUCK) > most_seeds
    ):
        return False
    return bool(betting.log_wealth(scores, figure)[-1] > _HOPELESS)


def _size_next_batch(tests: Mapping[Aim, RateTest], look: Look, batch: int) -> int:
    """Grow an attempt, but not past where an unbroken run of successes would pass."""
    wanted = max(batch, math.ceil(_LEAST_GROWTH * len(look)))
    test = tests.get("pass")
    if isinstance(test, StagedTest):
        lacking = test.stages[int((look.low < 1).sum())] - len(look)
        return lacking if lacking <= wanted + batch else wanted
    if isinstance(test, SequentialTest) and (look.low == 1).all():
        unbroken = betting.fewest_to_pass(look.low, test.figure, test.level)
        return int(min(max(wanted, 2 * len(look)), unbroken - len(look)))
    return wanted
