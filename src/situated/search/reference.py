"""Running the reference for long enough to judge it, and to know its rate if it misses the figure."""

import math
from collections.abc import Callable

from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats import betting
from situated.search.standard import Effort

_FIRST_LOOK = 8
"""So few seeds show a reference that is exact, or that is broken."""
_HOPELESS_SEEDS = 16
"""If none of this many seeds succeeds, the rate is shown to be under a fifth."""
_DEAR_SEEDS_FOR_A_RATE = 48
_CHEAP_SEEDS_FOR_A_RATE = 500
"""The seeds that tell the rate of a reference well enough to aim a search by."""
_GROWTH = 1.4
"""While its verdict is open, its seeds grow by at least this factor in each round."""


def run_reference(run: Callable[[int], Outcomes], test: SequentialTest, effort: Effort) -> Outcomes:
    """Give the reference's outcomes on as many of the first seeds as it takes. `run` gives those on any number."""
    for_a_rate = _CHEAP_SEEDS_FOR_A_RATE if effort.is_cheap else _DEAR_SEEDS_FOR_A_RATE
    outcomes = run(_FIRST_LOOK)
    while len(outcomes) < effort.cap and not outcomes.look.is_exact:
        look = outcomes.look
        if look.high.all() and not look.low.any():  # Nothing could be scored.
            break
        if test.decide(look) != "inconclusive":
            wanted = for_a_rate if look.low.any() else _HOPELESS_SEEDS
        else:
            wanted = int(min(effort.cap, betting.fewest_to_pass(look.low, test.figure, test.level)))
            wanted = max(wanted, for_a_rate, math.ceil(_GROWTH * len(outcomes)))
        if wanted <= len(outcomes):
            break
        outcomes = run(min(wanted, effort.cap))
    return outcomes
