"""Keeping the chance of error when seeds are added to a sample that has been judged already.

The first look is an ordinary test at the whole level. All later looks share a spare chance, and hold whenever and why
ever they are taken. A finding stands if one of those two supports it and the ordinary test of all the seeds does too.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from situated.analysis.stats import betting
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.intervals import lower_bound
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats, Mask

SPARE_SHARE = 0.02
"""The share of the level that later looks get, where what the first one left unspent cannot be worked out."""
_CHECKPOINT_GROWTH = 1.25
"""How many times as large the sample is at each checkpoint as at the one before."""
_PATIENCE = 5
"""How many later looks it takes to spend half of the spare chance."""
_LEAST_SPARE = 1e-12
_ROUNDING = 1e-9
"""Lets a sample that is exactly as large as a checkpoint reach it."""


def spare_level(level: float, first_count: int, figure: float, *, is_binomial: bool) -> float:
    """Give the chance of error that is left for later looks, after a first one at `first_count` outcomes."""
    from scipy.special import bdtrc

    if figure**first_count > level:  # Not even perfect outcomes could have shown the figure.
        return level
    if not is_binomial:
        return SPARE_SHARE * level
    # Counts are whole, so the first test errs less often than its level allows.
    chances = bdtrc(np.arange(first_count), first_count, figure)
    return max(_LEAST_SPARE, level - float(chances[chances <= level].max(initial=0.0)))


def lower_after_topping_up(outcomes: Floats, is_first: Mask, level: float, spare: float) -> float:
    """Give a lower bound on the mean of a sample whose outcomes that are not `is_first` were added later.

    Later looks use the betting test at the level `spare`, and for that an outcome is 1 at most.
    """
    at_first = lower_bound(outcomes[is_first], level)
    later = betting.lower_bound(np.minimum(outcomes, 1), spare)
    return min(lower_bound(outcomes, level), max(at_first, later))


def later_share(look: int) -> float:
    """Give the part of the spare chance that goes to later look 1, 2 and so on. The parts add up to 1."""
    return _PATIENCE / ((look + _PATIENCE - 1) * (look + _PATIENCE))


class _Look(NamedTuple):
    """An estimate from the sample at a size that was set in advance, so that any test holds there."""

    estimate: Estimate
    share: float
    """Its share of the chance of error."""


def estimate_after_topping_up(
    estimate_at: Callable[[float, float], Estimate], growth: float, tail: float, spare_share: float = SPARE_SHARE
) -> Estimate:
    """Estimate a difference from a sample that has grown since it was first judged.

    Args:
        estimate_at: Takes a growth and a tail, and gives the ordinary estimate from the sample as it was at that size.
        growth: How many times as large the sample is as at first.
        tail: The chance of error at each end of the interval.
        spare_share: The share of `tail` that all later looks have between them.
    """
    whole = estimate_at(math.inf, tail)
    if growth == 1:
        return whole
    looks = [_Look(estimate_at(1, tail), 1.0)]
    last_checkpoint = math.floor(math.log(growth) / math.log(_CHECKPOINT_GROWTH) + _ROUNDING)
    if last_checkpoint:
        share = spare_share * later_share(last_checkpoint)
        looks.append(_Look(estimate_at(_CHECKPOINT_GROWTH**last_checkpoint, share * tail), share))
    return Estimate(whole.difference, _widen_interval(whole, looks), _raise_p_value(whole, looks))


def _widen_interval(whole: Estimate, looks: list[_Look]) -> Interval | None:
    """Widen the whole sample's interval until it holds all that no look rules out."""
    intervals = [look.estimate.interval for look in looks if look.estimate.interval]
    if not whole.interval or not intervals:
        return None
    low = max(interval[0] for interval in intervals)
    high = min(interval[1] for interval in intervals)
    return [min(whole.interval[0], low), max(whole.interval[1], high)]


def _raise_p_value(whole: Estimate, looks: list[_Look]) -> float | None:
    """Raise the whole sample's p-value to that of the strongest look which points the same way."""
    if whole.p_value is None:
        return None
    strongest = 1.0
    for estimate, share in looks:
        if estimate.p_value is not None and estimate.difference * whole.difference > 0:
            strongest = min(strongest, estimate.p_value / share)
    return max(whole.p_value, strongest)
