"""An exact test of a success rate in stages: it passes on a run with no failure, or a longer one with one, and so on.

The stages are numbers of outcomes. The one at place k passes if at most k of that many have failed.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from situated.core.arrays import Floats

_SPENT_BY_STAGE = (0.6, 0.77, 0.86, 0.92, 0.96, 1)
"""The share of the chance of a false pass that is used by the end of each stage. Most goes to the shortest run."""


def chance_to_pass(stages: Sequence[int], rate: float) -> float:
    """Give the chance that outcomes with a true success rate pass at some stage."""
    from scipy.special import bdtr

    failures = np.arange(len(stages))
    undecided = (failures == 0).astype(float)  # The chance of each number of failures, with no pass so far.
    passed = 0.0
    read = 0
    for allowed, size in enumerate(stages):
        further = size - read
        more_failures = np.diff(bdtr(np.minimum(failures, further), further, 1 - rate), prepend=0)
        undecided = np.convolve(undecided, more_failures)[: len(stages)]
        passed += undecided[allowed]
        undecided[allowed] = 0
        read = size
    return float(passed)


@lru_cache(64)
def plan_stages(figure: float, level: float) -> tuple[int, ...]:
    """Give the shortest stages that pass a rate of `figure`, between 0 and 1, with a chance of at most `level`."""
    stages: list[int] = []
    for spent in _SPENT_BY_STAGE:
        too_few = stages[-1] if stages else 1
        enough = too_few + math.ceil(math.log(level / 10) / math.log(figure))  # A first guess, which is generous.
        while chance_to_pass([*stages, enough], figure) > spent * level:
            enough *= 2
        while enough - too_few > 1:
            size = (too_few + enough) // 2
            if chance_to_pass([*stages, size], figure) <= spent * level:
                enough = size
            else:
                too_few = size
        stages.append(enough)
    return tuple(stages)


def passes(outcomes: Floats, stages: Sequence[int]) -> bool:
    """Say whether some outcomes pass at any stage that they reach. Anything less than 1 is a failure."""
    reached = [size for size in stages if size <= len(outcomes)]
    return any((outcomes[:size] < 1).sum() <= allowed for allowed, size in enumerate(reached))
