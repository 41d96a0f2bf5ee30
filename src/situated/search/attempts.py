"""Making one attempt: a value is run on fresh seeds, batch by batch, until its test decides or is given up.

Every test here stays valid wherever it is stopped, so the rules for giving up bear only on cost and tightness.
"""

import math
from collections.abc import Callable
from functools import partial

from situated.analysis.scans.criterion import Trial, join_trials
from situated.analysis.scans.edges import AIMS, Aim
from situated.analysis.scans.looks import Look
from situated.analysis.scans.rate_tests import RateTest, SequentialTest, StagedTest
from situated.analysis.stats import betting
from situated.core.arrays import Floats
from situated.search.inquiry import Ask, Inquiry, LineSearch, Tried

USUAL_SHARE = 0.8
"""The share that an attempt usually takes of the chance of a false claim that is left."""

_PROMISING = 0.8
"""A staged attempt goes on past a second failure only if it has had less than this share of those that are allowed."""
_HOPELESS = -1.5
"""An attempt by betting is given up if its log wealth falls to this, which is under a quarter of what it began with."""
_HOPELESS_IN_PAIRS = -2.7
"""Beside a weak reference the three boldest bets are soon lost whatever the truth, so this goes by the other two."""
_SEEDS_TO_FORESEE = 40
"""The fewest seeds from which the course of a test of both claims is foreseen."""
_LUCK = -0.5
"""In that forecast, the later seeds fall short by this many standard errors. Below zero, they are lucky."""
_LEAST_GROWTH = 0.5
"""An attempt's next batch has at least this share of the seeds that it has run."""


def attempt_claim(search: LineSearch, aim: Aim, value: float, test: RateTest, most_seeds: int) -> Inquiry[bool]:
    """Make an attempt at one claim, and say whether it shows its aim. A staged test has its own most seeds."""
    effort = search.standard.effort
    batch = effort.pass_batch if aim == "pass" else effort.failure_batch
    if isinstance(test, StagedTest):
        most_seeds = test.stages[-1]

    def size_next_batch(look: Look) -> int | None:
        if test.decide(look) == aim or not _has_hope(search, aim, test, look, most_seeds):
            return None
        if aim == "pass":
            return _grow_towards_pass(test, look, batch)
        return _grow(look, batch)

    tried = yield from _run_batches(search, value, batch, most_seeds, size_next_batch)
    return search.judge(aim, tried, test).verdict == aim


def prove_value(search: LineSearch, aim: Aim, value: float, share_of_level: float = USUAL_SHARE) -> Inquiry[bool]:
    """Make an attempt with all the seeds allowed, and a share of the chance of error that is left."""
    test = search.choose_test(aim, share_of_level)
    return (yield from attempt_claim(search, aim, value, test, search.standard.effort.cap))


def settle_value(
    search: LineSearch, value: float, *, share_of_level: float = 1, is_patient: bool = True
) -> Inquiry[None]:
    """Make an attempt at both claims on the same seeds.

    Args:
        search: The line's search.
        value: The value to test.
        share_of_level: The share that each takes of the chance of error that is left. After all of it, none can follow.
        is_patient: Whether it goes on for as long as it could be decided, and not only while that is likely.
    """
    effort = search.standard.effort
    figure = search.standard.criterion.figure
    tests = {
        aim: SequentialTest(figure=figure, level=share_of_level * search.level_left(aim), must_agree=True)
        for aim in AIMS
    }
    has_hope = _can_be_shown if is_patient else partial(_is_likely_to_be_shown, search)

    def size_next_batch(look: Look) -> int | None:
        if any(test.decide(look) == aim for aim, test in tests.items()):
            return None
        if not any(has_hope(aim, test, look, effort.cap) for aim, test in tests.items()):
            return None
        return _grow_towards_pass(tests["pass"], look, effort.pass_batch)

    tried = yield from _run_batches(search, value, effort.pass_batch, effort.cap, size_next_batch)
    for aim, test in tests.items():
        search.judge(aim, tried, test)


def _run_batches(
    search: LineSearch, value: float, first_batch: int, most_seeds: int, size_next_batch: Callable[[Look], int | None]
) -> Inquiry[Tried]:
    """Run a value until `size_next_batch` gives None, its seeds are used up, or it turns out not to be random."""
    trials: list[Trial] = []
    count = 0
    batch: int | None = first_batch
    while batch is not None and count < most_seeds:
        batch = min(batch, most_seeds - count)
        trials += yield [Ask(value, batch)]
        count += batch
        look = search.standard.criterion.read(join_trials(trials))
        if look.is_exact and count > 1:
            break
        batch = size_next_batch(look)
    tried = Tried(value, join_trials(trials))
    search.tried.append(tried)
    return tried


# When to give up.


def _has_hope(search: LineSearch, aim: Aim, test: RateTest, look: Look, most_seeds: int) -> bool:
    """Say whether an attempt at one claim is worth more seeds."""
    if isinstance(test, StagedTest):
        failures = _count_failures(look)
        is_too_frequent = failures > max(1, _PROMISING * (1 - test.figure) * len(look))
        return failures < len(test.stages) and not is_too_frequent
    if not _can_be_shown(aim, test, look, most_seeds):
        return False
    scores, figure = _state_as_pass(aim, test, look)
    hopeless = _HOPELESS if search.standard.criterion.loss is None else _HOPELESS_IN_PAIRS
    return bool(betting.log_wealth(scores, figure)[-1] > hopeless)


def _can_be_shown(aim: Aim, test: RateTest, look: Look, most_seeds: int) -> bool:
    """Say whether a test by betting is still open, and would show its aim if all the seeds that are left agreed."""
    if test.decide(look) != "inconclusive":
        return False
    scores, figure = _state_as_pass(aim, test, look)
    return betting.fewest_to_pass(scores, figure, test.level) <= most_seeds


def _is_likely_to_be_shown(search: LineSearch, aim: Aim, test: RateTest, look: Look, most_seeds: int) -> bool:
    """Say whether a test by betting has hope, and would show its aim if the seeds that are left went much as these."""
    if not _has_hope(search, aim, test, look, most_seeds):
        return False
    if len(look) < _SEEDS_TO_FORESEE:
        return True
    scores, figure = _state_as_pass(aim, test, look)
    return betting.likely_to_pass(scores, figure, test.level, _LUCK) <= most_seeds


def _state_as_pass(aim: Aim, test: RateTest, look: Look) -> tuple[Floats, float]:
    """Give the scores whose mean a claim must show to be above a figure, and that figure."""
    if aim == "pass":
        return look.low, test.figure
    return 1 - look.high, 1 - test.figure


def _count_failures(look: Look) -> int:
    return int((look.low < 1).sum())


# The size of the next batch.


def _grow(look: Look, batch: int) -> int:
    return max(batch, math.ceil(_LEAST_GROWTH * len(look)))


def _grow_towards_pass(test: RateTest, look: Look, batch: int) -> int:
    """Grow an attempt at a pass, but not past where an unbroken run of successes would show it."""
    wanted = _grow(look, batch)
    if isinstance(test, StagedTest):
        lacking = test.stages[_count_failures(look)] - len(look)
        return lacking if lacking <= wanted + batch else wanted
    if (look.low == 1).all():
        unbroken = betting.fewest_to_pass(look.low, test.figure, test.level)
        return int(min(max(wanted, 2 * len(look)), unbroken - len(look)))
    return wanted
