"""Keeping the chance of error when seeds are added to a sample that has been judged already.

The first look is an ordinary test at the whole level. All later looks share a spare chance, and hold whenever and why
ever they are taken. A finding stands if one of those two supports it and the ordinary test of all the seeds does too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from situated.analysis.stats import betting
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.intervals import lower_bound
from situated.core.arrays import Floats, Mask

SPARE_SHARE = 0.02
"""Of the level, for later looks, where what the first one left unspent cannot be worked out."""
_GROWTH = 1.25
_PATIENCE = 5
_LEAST_SPARE = 1e-12


def spare_level(level: float, first_count: int, figure: float, *, is_binomial: bool) -> float:
    """The chance of error that is left for later looks, after a first one at `first_count` outcomes."""
    from scipy.special import bdtrc

    if figure**first_count > level:  # not even perfect outcomes could have shown the figure
        return level
    if not is_binomial:
        return SPARE_SHARE * level
    # Counts are whole, so the first test errs less often than its level allows.
    chances = bdtrc(np.arange(first_count), first_count, figure)
    return max(_LEAST_SPARE, level - float(chances[chances <= level].max(initial=0.0)))


def lower_after_topping_up(outcomes: Floats, is_first: Mask, level: float, spare: float) -> float:
    """A lower bound on the mean. Later looks use the betting test, for which an outcome is 1 at most."""
    at_first = lower_bound(outcomes[is_first], level)
    later = betting.lower_bound(np.minimum(outcomes, 1), spare)
    return min(lower_bound(outcomes, level), max(at_first, later))


def later_share(look: int) -> float:
    """The part of the spare chance that goes to later look 1, 2 and so on. The parts add up to 1."""
    return _PATIENCE / ((look + _PATIENCE - 1) * (look + _PATIENCE))


@dataclass(frozen=True)
class Checkpoint:
    """A size of the sample, as a multiple of the first. The sizes are set in advance, so any test holds at each."""

    number: int

    @classmethod
    def within(cls, growth: float) -> "Checkpoint":
        """The last one that a sample has reached when it is `growth` times as large as at first."""
        return cls(math.floor(math.log(growth) / math.log(_GROWTH) + 1e-9))

    @property
    def growth(self) -> float:
        return _GROWTH**self.number


def estimate_after_topping_up(
    estimate: Callable[[float, float], Estimate], growth: float, tail: float, spare_share: float = SPARE_SHARE
) -> Estimate:
    """A difference, from a sample that is `growth` times as large as when it was first judged.

    `estimate(growth, tail)` is the ordinary one, from the sample as it was at that multiple of its first size.
    """
    whole = estimate(math.inf, tail)
    if growth == 1:
        return whole
    looks = [(estimate(1, tail), 1.0)]
    if (checkpoint := Checkpoint.within(growth)).number:
        share = spare_share * later_share(checkpoint.number)
        looks.append((estimate(checkpoint.growth, share * tail), share))
    interval = None
    if whole.interval and (intervals := [look.interval for look, _ in looks if look.interval]):
        low = max(low for low, _ in intervals)
        high = min(high for _, high in intervals)
        interval = [min(whole.interval[0], low), max(whole.interval[1], high)]
    if whole.p_value is None:
        return Estimate(whole.difference, interval, None)
    agreeing = [
        look.p_value / share
        for look, share in looks
        if look.p_value is not None and look.difference * whole.difference > 0
    ]
    return Estimate(whole.difference, interval, max(whole.p_value, min([1.0, *agreeing])))
