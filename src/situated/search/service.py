"""Running the service for long enough to give a verdict and a narrow interval."""

import math
from collections.abc import Callable
from typing import NamedTuple

from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.scans.service import Counts, count_outcomes
from situated.analysis.stats import betting
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.stats.terms import Verdict
from situated.search.standard import Effort

_SHARE_OF_LEVEL = 0.6
"""The verdict's share of the chance of a false pass. It is the budget's first attempt, and leaves the rest to that."""
_WIDEST_INTERVAL = 0.2
"""The service goes on until the interval of its rate is no wider than this."""
_FIRST_LOOK = 32
"""So many seeds are run first, so that a plain failure is told soon."""
_EARLY_SHARE = 0.1
_USUAL_SHARE = 0.6
_LATE_SHARE = 0.3
"""The service stops only at planned sizes, and the intervals at those share one chance of missing the true rate.

The early stop is where an unbroken run passes, the usual one where the interval is narrow, and the late one the last.
"""
_GROWTH = 1.02
"""The factor between the sizes that are tried for an interval that is narrow enough."""


class Served(NamedTuple):
    """The service's episodes, and what they show."""

    outcomes: Outcomes
    counts: Counts
    interval_level: float
    """The chance that the interval of the `counts` misses the true rate."""
    test: SequentialTest
    verdict: Verdict


def _find_narrow_size(level: float) -> int:
    """Find about the fewest seeds whose interval is narrow enough at any rate. It is widest at a half."""
    size = 2
    while True:
        low, high = clopper_pearson(size // 2, size, level / 2)
        if high - low <= _WIDEST_INTERVAL:
            return size
        size = 2 * math.ceil(_GROWTH * size / 2)


def plan_stops(test: SequentialTest, level: float, effort: Effort) -> dict[int, float]:
    """Give the numbers of seeds at which the service may stop, each with its interval's chance of missing."""
    if effort.is_cheap:
        return {max(effort.cap, _find_narrow_size(level)): level}
    last = max(effort.cap, _find_narrow_size(_LATE_SHARE * level))
    unbroken = int(min(last, betting.fewest_to_pass([], test.figure, test.level)))
    usual = _find_narrow_size(_USUAL_SHARE * level)
    stops = dict.fromkeys(sorted({unbroken, usual, last}), 0.0)
    for size, share in ((unbroken, _EARLY_SHARE), (usual, _USUAL_SHARE), (last, _LATE_SHARE)):
        stops[size] += share * level
    return stops


def serve(
    run: Callable[[int], Outcomes],
    at_least: float,
    level: float,
    effort: Effort,
    announce: Callable[[Verdict, Outcomes], None],
) -> Served:
    """Run the service until its verdict is decided and its interval is narrow, or its seeds are used up.

    Args:
        run: Gives the service's outcomes on so many of the first seeds.
        at_least: The success rate that it must have.
        level: The chance of a false verdict, and that of an interval that misses.
        effort: How many seeds it may take.
        announce: Is called once, as soon as the verdict is known.
    """
    test = SequentialTest(figure=at_least, level=_SHARE_OF_LEVEL * level, must_agree=True)
    stops = plan_stops(test, level, effort)
    sizes = list(stops)
    if not effort.is_cheap and sizes[0] > _FIRST_LOOK:
        sizes.insert(0, _FIRST_LOOK)

    is_announced = False
    for size in sizes:
        outcomes = run(size)
        is_last = size == sizes[-1]
        verdict = test.decide(outcomes.look)  # Later episodes may take it back, by their rate or as a replay.
        if not is_announced and (verdict != "inconclusive" or is_last):
            announce(verdict, outcomes)
            is_announced = True
        if size not in stops:
            continue
        counts = count_outcomes(outcomes, stops[size])
        assert counts.interval
        low, high = counts.interval
        if is_last or (verdict != "inconclusive" and high - low <= _WIDEST_INTERVAL):
            return Served(outcomes, counts, stops[size], test, verdict)
    raise AssertionError("the last size is a stop")
