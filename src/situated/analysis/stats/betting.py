"""A test by betting, after Waudby-Smith and Ramdas. It stays valid however often it is looked at.

Outcomes lie in [0, 1]. The figure is the mean that a requirement asks for, and the level is the chance of error. A bet
with the payoff ratio r multiplies its wealth by (1 + (r - 1) x) / (1 + (r - 1) figure) for each outcome x. The
numerator is its payoff, and the denominator its price. If the true mean is at most the figure, a mixture of such bets
ever reaches a wealth of 1 / level with a chance of at most the level. The test passes once it does.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from situated.analysis.stats.terms import Interval, Verdict
from situated.core.arrays import Floats

_PAYOFF_RATIOS = np.array([6, 2.5, 1.5, 1.15])
"""What each partial bet pays for an outcome of 1, as a multiple of what it pays for a 0."""
_LOG_WEIGHTS = np.log([0.25, 0.25, 0.25, 0.15, 0.1])
"""Each bet's share of the first wealth: the bet that stakes everything, and then the partial bets.

Any ratios and shares give a valid test. They only decide how soon it ends.
"""
_BISECTIONS = 48
"""A bound is found to within 2 ** -48."""
_MOST_FURTHER_OUTCOMES = 2**40
"""Where the search for the length of a passing run ends."""


class Stop(NamedTuple):
    """Where the betting stopped, and with which verdict."""

    verdict: Verdict
    outcomes_read: int
    """How many outcomes it took, or all of them if it is inconclusive."""


@np.errstate(divide="ignore")
def _log_payoffs(outcomes: ArrayLike) -> Floats:
    """Give the logarithm of what each bet pays, along a new last axis. The first bet stakes everything."""
    x = np.asarray(outcomes, np.float64)[..., None]
    return np.concatenate([np.log(x), np.log1p((_PAYOFF_RATIOS - 1) * x)], axis=-1)


def _log_payoffs_of_counts(won: ArrayLike, count: ArrayLike) -> Floats:
    """Give each bet's total log payoff from `count` outcomes that add up to `won`.

    It is exact for outcomes of 0 and 1. For any others it is a lower bound, since the logarithm is concave.
    """
    all_in = np.where(np.less(won, count), -np.inf, 0.0)[..., None]
    partial = np.asarray(won)[..., None] * np.log(_PAYOFF_RATIOS)
    return np.concatenate([all_in, partial], axis=-1)


@np.errstate(invalid="ignore")
def _mix_log_wealth(total_log_payoffs: Floats, count: ArrayLike, figure: ArrayLike) -> Floats:
    """Give the mixture's log wealth after `count` outcomes, where each bet is priced to be fair at the figure."""
    by_bet = _LOG_WEIGHTS + total_log_payoffs - np.asarray(count)[..., None] * _log_payoffs(figure)
    # At a figure of 0 the first bet is free, so losing it gives 0 / 0. It then has no wealth.
    by_bet = np.where(np.isnan(by_bet), -np.inf, by_bet)
    return np.asarray(np.logaddexp.reduce(by_bet, axis=-1))


def log_wealth(outcomes: Floats, figure: float) -> Floats:
    """Give the log wealth after each outcome, from betting that the mean is above the figure."""
    counts = np.arange(1, len(outcomes) + 1)
    return _mix_log_wealth(_log_payoffs(outcomes).cumsum(axis=0), counts, figure)


def describe_bets(outcomes: Floats, figure: float, level: float) -> tuple[Floats, Floats]:
    """Give what each outcome adds to each bet's log wealth, and how much of that passes the test by itself.

    The gains have the shape (outcomes, bets). An outcome that ruins a bet has a gain of minus infinity.
    """
    with np.errstate(invalid="ignore"):
        gains = _log_payoffs(outcomes) - _log_payoffs(figure)
    return np.nan_to_num(gains, nan=-np.inf, neginf=-np.inf), -math.log(level) - _LOG_WEIGHTS


def decide(low: Floats, high: Floats, figure: float, level: float, stride: int = 1) -> Stop:
    """Read outcomes in order until they show whether the mean is at least the figure.

    Args:
        low: The least that each outcome may be. An episode that could not be scored may be anything from 0 to 1.
        high: The most that each outcome may be.
        figure: The mean that is asked for.
        level: The chance of a false pass, and also that of a false failure.
        stride: It decides only after each group of so many outcomes. Those of a group must be independent, and may
            have different means, since a product of payoffs is largest on average where the means are equal.
    """
    threshold = -math.log(level)
    passes = log_wealth(low, figure) >= threshold
    fails = log_wealth(1 - high, 1 - figure) >= threshold
    is_decided = (passes | fails) & (np.arange(1, len(low) + 1) % stride == 0)
    if not is_decided.any():
        return Stop("inconclusive", len(low))
    first = int(is_decided.argmax())
    if passes[first]:
        return Stop("pass", first + 1)
    return Stop("fail", first + 1)


def _highest_rejected_mean(total_log_payoffs: Floats, count: ArrayLike, level: float) -> Floats:
    """Find by bisection the highest figure that the mean is shown to exceed."""
    exceeded = np.zeros(total_log_payoffs.shape[:-1])
    not_exceeded = np.ones(total_log_payoffs.shape[:-1])
    for _ in range(_BISECTIONS):
        middle = (exceeded + not_exceeded) / 2
        is_above = _mix_log_wealth(total_log_payoffs, count, middle) >= -math.log(level)
        exceeded = np.where(is_above, middle, exceeded)
        not_exceeded = np.where(is_above, not_exceeded, middle)
    return exceeded


def lower_bound(outcomes: Floats, level: float) -> float:
    """Give a bound on the mean that holds however many outcomes were taken, and for whatever reason."""
    return float(_highest_rejected_mean(_log_payoffs(outcomes).sum(axis=0), len(outcomes), level))


def bounds(low: Floats, high: Floats, level: float) -> Interval:
    """Give the two one-sided bounds on the mean of outcomes that each lie from `low` to `high`."""
    return [lower_bound(low, level), 1 - lower_bound(1 - high, level)]


def bounds_of_counts(won: Floats, count: Floats, level: float) -> Floats:
    """Give both one-sided bounds, along a new last axis, for samples of `count` outcomes that add up to `won`."""
    least_won = _highest_rejected_mean(_log_payoffs_of_counts(won, count), count, level)
    least_lost = _highest_rejected_mean(_log_payoffs_of_counts(count - won, count), count, level)
    return np.stack([least_won, 1 - least_lost], axis=-1)


def fewest_to_pass(outcomes: ArrayLike, figure: float, level: float) -> float:
    """Count the outcomes that a pass takes in all, if at least one more follows these, and each is 1.

    It is infinite for a figure of 1.
    """
    if figure == 1:
        return math.inf
    so_far = np.asarray(outcomes, np.float64)
    log_payoffs_so_far = _log_payoffs(so_far).sum(axis=0)
    too_few = 0
    enough = _MOST_FURTHER_OUTCOMES
    while enough - too_few > 1:
        further = (too_few + enough) // 2
        total_log_payoffs = log_payoffs_so_far + further * _log_payoffs(1.0)
        if _mix_log_wealth(total_log_payoffs, len(so_far) + further, figure) >= -math.log(level):
            enough = further
        else:
            too_few = further
    return len(so_far) + enough


def likely_to_pass(outcomes: Floats, figure: float, level: float, z: float) -> float:
    """Estimate the outcomes that a pass takes in all, if later ones are drawn as these were.

    The later ones are taken to fall short of their expected gain by `z` standard errors. The result is infinite
    if no bet has gained so far.
    """
    if (outcomes == 1).all():
        return fewest_to_pass(outcomes, figure, level)
    gains_by_bet = (_log_payoffs(outcomes) - _log_payoffs(figure)).T
    needed = math.inf
    for log_weight, gains in zip(_LOG_WEIGHTS, gains_by_bet, strict=True):
        if not np.isfinite(gains).all() or gains.mean() <= 0:
            continue
        # The m that are still to come must gain what is lacking: m mean - z sqrt(m) std = lacking.
        lacking = max(0.0, -math.log(level) - log_weight - gains.sum())
        scatter = z * gains.std()
        sqrt_m = (scatter + math.sqrt(scatter**2 + 4 * gains.mean() * lacking)) / (2 * gains.mean())
        needed = min(needed, len(outcomes) + sqrt_m**2)
    return needed
