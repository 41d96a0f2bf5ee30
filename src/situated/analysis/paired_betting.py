"""Two sides' success rates, compared seed by seed by the betting test.

The test reads rounds. A round is one episode of each task, with draws of its own. A difference of rates lies in
[-1, 1], so the bets are on (difference + 1) / 2. An open episode is one that ended in error or was not scored.
"""

import math
from typing import NamedTuple

import numpy as np

from situated.analysis.sampling import Sampling
from situated.analysis.sides import Both, Matched
from situated.analysis.stats import betting
from situated.analysis.stats.differences import Estimate
from situated.analysis.stats.terms import Interval
from situated.core.arrays import Floats, Ints, Mask
from situated.core.errors import InputError

_LEAST_TAIL = 1e-300
"""Where the search for a p-value ends."""
_LOG_TAIL_TOLERANCE = 1e-3


class Bet(NamedTuple):
    """What the betting test found."""

    estimate: Estimate
    decided_at: int | None
    """After how many of each side's episodes it was decided, if it was."""
    at_worst: float
    """The lower bound from every seed, and not only from those that it took to decide."""


def compare_rates_by_betting(matched: Matched, won: Both, is_open: Both, tail: float) -> Bet:
    """Test the second side's rate minus the first's, in a way that holds whichever open episodes were successes."""
    if not any(side.evidence.stops_early for side in matched.sides):
        return _bet_round_by_round(matched, won, is_open, tail)
    # A side that stopped at once leaves few rounds, so the other's further seeds get half of the chance of error.
    paired = _bet_round_by_round(matched, won, is_open, tail / 2)
    apart = _bet_on_each_side(matched, won, is_open, tail / 2)
    paired_low, paired_high = paired.estimate.ends
    apart_low, apart_high = apart.ends
    low = max(paired_low, apart_low)
    high = min(paired_high, apart_high)

    decided_at = paired.decided_at
    if decided_at is None and (apart_low > 0 or apart_high < 0):
        decided_at = max(len(won.first), len(won.second))
    stronger = min(paired.estimate, apart, key=_p_value_of)
    difference = stronger.difference if decided_at else apart.difference
    interval = [min(low, difference), max(high, difference)]
    p_value = min(1.0, 2 * _p_value_of(stronger))
    return Bet(Estimate(difference, interval, p_value), decided_at, at_worst=max(low, paired.at_worst))


def _p_value_of(estimate: Estimate) -> float:
    assert estimate.p_value is not None
    return estimate.p_value


def _arrange_in_rounds(sampling: Sampling, places: Ints) -> Ints:
    """Arrange the `places` of episodes with the shape (tasks, rounds), leaving out those that fill no round."""
    by_task = [places[sampling.tasks[places] == task] for task in np.unique(sampling.tasks)]
    if sampling.shares_seeds:
        by_task = _keep_shared_seeds(sampling.seeds, by_task)
    rounds = min(map(len, by_task))
    if not rounds:
        raise InputError(
            "the betting test reads one episode of every task at a time, and no seed has them all. Leave --stop-early "
            "out, or set log.independent = true if equal seeds share nothing."
        )
    return np.array([task_places[:rounds] for task_places in by_task])


def _keep_shared_seeds(seeds: Ints, by_task: list[Ints]) -> list[Ints]:
    """Keep each task's first episode on each seed that all tasks have, in the order of the seeds."""
    shared = list(set.intersection(*(set(seeds[places].tolist()) for places in by_task)))
    kept_by_task = []
    for places in by_task:
        _, first_of_each_seed = np.unique(seeds[places], return_index=True)
        firsts = places[first_of_each_seed]
        kept_by_task.append(firsts[np.isin(seeds[firsts], shared)])
    return kept_by_task


def _align_rounds(matched: Matched) -> Both:
    """Give as many rounds of each side as both have. They are made of pairs, if there are any."""
    first_sampling, second_sampling = matched.samplings
    places = matched.pairs
    if not len(places.first):
        places = Both(np.arange(len(first_sampling.seeds)), np.arange(len(second_sampling.seeds)))
    first = _arrange_in_rounds(first_sampling, places.first)
    second = _arrange_in_rounds(second_sampling, places.second)
    rounds = min(first.shape[1], second.shape[1])
    return Both(first[:, :rounds], second[:, :rounds])


class _RoundRates(NamedTuple):
    """One side's success rate in each round."""

    least: Floats
    """The rate if no open episode was a success."""
    most: Floats
    """The rate if every open episode was a success."""


def _rate_rounds(won: Mask, is_open: Mask, rounds: Ints) -> _RoundRates:
    return _RoundRates(won[rounds].mean(axis=0), (won | is_open)[rounds].mean(axis=0))


def _log_lead(differences: Floats) -> Floats:
    """Give the log wealth after each round, from betting on a mean above zero. Rounds that tie say nothing."""
    differs = differences != 0
    wealth = betting.log_wealth((differences[differs] + 1) / 2, 0.5)
    return np.asarray(np.append(0.0, wealth)[differs.cumsum()])


def _bet_round_by_round(matched: Matched, won: Both, is_open: Both, tail: float) -> Bet:
    """Bet on the differences between the sides' rounds, as far as the first round that decides."""
    rounds = _align_rounds(matched)
    first = _rate_rounds(won.first, is_open.first, rounds.first)
    second = _rate_rounds(won.second, is_open.second, rounds.second)
    least = second.least - first.most
    most = second.most - first.least
    lead = np.maximum(_log_lead(least), _log_lead(-most))

    is_decided = lead >= -math.log(tail)
    read = len(lead)
    decided_at = None
    if is_decided.any():
        read = int(is_decided.argmax()) + 1
        decided_at = read * len(rounds.first)
    bounds = betting.bounds((least[:read] + 1) / 2, (most[:read] + 1) / 2, tail)
    estimate = Estimate(
        difference=float((second.least - first.least)[:read].mean()),
        interval=[2 * end - 1 for end in bounds],
        p_value=min(1.0, 2 * math.exp(-max(0.0, lead[read - 1]))),
    )
    return Bet(estimate, decided_at, at_worst=2 * betting.lower_bound((least + 1) / 2, tail) - 1)


def _bet_on_each_side(matched: Matched, won: Both, is_open: Both, tail: float) -> Estimate:
    """Estimate the difference from each side's own bounds on all its seeds, which hold whatever ties the sides."""
    from scipy.optimize import brentq

    first_side, second_side = matched.sides
    first, second = (
        _rate_rounds(side_won, side_is_open, _arrange_in_rounds(sampling, np.arange(len(side_won))))
        for sampling, side_won, side_is_open in zip(matched.samplings, won, is_open, strict=True)
    )

    def bound_difference(joint_tail: float) -> Interval:
        first_low, first_high = _bound_rate(first, joint_tail / 2, is_exact=first_side.is_exact)
        second_low, second_high = _bound_rate(second, joint_tail / 2, is_exact=second_side.is_exact)
        return [second_low - first_high, second_high - first_low]

    def distance_from_zero(log_tail: float) -> float:
        low, high = bound_difference(math.exp(log_tail))
        return max(low, -high)

    least = math.log(_LEAST_TAIL)
    most = math.log(0.5)
    if distance_from_zero(most) <= 0:
        p_value = 1.0
    elif distance_from_zero(least) > 0:
        p_value = 0.0
    else:
        p_value = 2 * math.exp(brentq(distance_from_zero, least, most, xtol=_LOG_TAIL_TOLERANCE))
    return Estimate(float(second.least.mean() - first.least.mean()), bound_difference(tail), p_value)


def _bound_rate(rates: _RoundRates, tail: float, *, is_exact: bool) -> Interval:
    if is_exact:
        return [float(rates.least.mean()), float(rates.most.mean())]
    return betting.bounds(rates.least, rates.most, tail)
