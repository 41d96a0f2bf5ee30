"""Two sides' success rates, compared seed by seed by the betting test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from situated.analysis.sampling import Sampling
from situated.analysis.sides import Matched
from situated.analysis.stats import betting
from situated.analysis.stats.differences import Estimate
from situated.core.arrays import Floats, Ints, Mask
from situated.core.errors import InputError


@dataclass(frozen=True)
class Bet:
    estimate: Estimate
    decided_at: int | None
    """After how many of each side's episodes."""
    at_worst: float
    """The lower bound from every seed, and not only from those that it took to decide."""


def _log_lead(differences: Floats) -> Floats:
    """After each seed, the evidence that their mean is above zero. Seeds on which the sides agree say nothing."""
    differs = differences != 0
    return np.asarray(np.append(0.0, betting.log_wealth((differences[differs] + 1) / 2, 0.5))[differs.cumsum()])


def _in_rounds(sampling: Sampling, places: Ints) -> Ints:
    """The `places` of episodes by task and round. A round is one episode of each task, with draws of its own."""
    tasks = np.unique(sampling.tasks)
    rounds = [places[sampling.tasks[places] == task] for task in tasks]
    if sampling.shares_seeds:
        seeds = set.intersection(*(set(sampling.seeds[own].tolist()) for own in rounds))
        firsts = (own[np.unique(sampling.seeds[own], return_index=True)[1]] for own in rounds)
        rounds = [own[np.isin(sampling.seeds[own], list(seeds))] for own in firsts]
    if not (count := min(map(len, rounds))):
        raise InputError(
            "the betting test reads one episode of every task at a time, and no seed has them all. Leave --stop-early "
            "out, or set log.independent = true if equal seeds share nothing."
        )
    return np.array([own[:count] for own in rounds])


def _side_by_side(matched: Matched) -> list[Ints]:
    """As many rounds of each side as both have: of pairs if there are any."""
    places = matched.pairs if len(matched.pairs[0]) else [np.arange(len(own.seeds)) for own in matched.samplings]
    rounds = [_in_rounds(sampling, own) for sampling, own in zip(matched.samplings, places, strict=True)]
    return [own[:, : min(other.shape[1] for other in rounds)] for own in rounds]


def rates_by_betting(matched: Matched, won: Sequence[Mask], is_open: Sequence[Mask], tail: float) -> Bet:
    """Second minus first. It holds whichever open episodes were successes."""
    if not any(side.evidence.stops_early for side in matched.sides):
        return _round_by_round(matched, won, is_open, tail)
    # A side that stopped at once leaves few rounds, so the other's further seeds get half of the chance of error.
    paired = _round_by_round(matched, won, is_open, tail / 2)
    apart = _each_by_itself(matched, won, is_open, tail / 2)
    assert paired.estimate.interval and apart.interval
    low = max(paired.estimate.interval[0], apart.interval[0])
    high = min(paired.estimate.interval[1], apart.interval[1])
    closer = min(paired.estimate, apart, key=lambda estimate: estimate.p_value or 0.0)
    is_decided_apart = apart.interval[0] > 0 or apart.interval[1] < 0
    decided_at = paired.decided_at or (max(map(len, won)) if is_decided_apart else None)
    difference = closer.difference if decided_at else apart.difference
    interval = [min(low, difference), max(high, difference)]
    p_value = min(1.0, 2 * (closer.p_value or 0.0))
    return Bet(Estimate(difference, interval, p_value), decided_at, max(low, paired.at_worst))


def _round_by_round(matched: Matched, won: Sequence[Mask], is_open: Sequence[Mask], tail: float) -> Bet:
    """As far as the first round that decides."""
    ours, theirs = _side_by_side(matched)
    first = won[0][ours].mean(axis=0)
    second = won[1][theirs].mean(axis=0)
    least = second - (won[0] | is_open[0])[ours].mean(axis=0)
    most = (won[1] | is_open[1])[theirs].mean(axis=0) - first
    lead = np.maximum(_log_lead(least), _log_lead(-most))
    is_decided = lead >= -math.log(tail)
    read = int(is_decided.argmax()) + 1 if is_decided.any() else len(lead)
    estimate = Estimate(
        float((second - first)[:read].mean()),
        [2 * end - 1 for end in betting.bounds((least[:read] + 1) / 2, (most[:read] + 1) / 2, tail)],
        min(1.0, 2 * math.exp(-max(0.0, lead[read - 1]))),
    )
    at_worst = 2 * betting.lower_bound((least + 1) / 2, tail) - 1
    return Bet(estimate, read * len(ours) if is_decided.any() else None, at_worst)


def _each_by_itself(matched: Matched, won: Sequence[Mask], is_open: Sequence[Mask], tail: float) -> Estimate:
    """From each side's own bounds on all of its seeds, which hold whatever ties the two sides together."""
    from scipy.optimize import brentq

    scores = []
    for sampling, succeeded, may_have in zip(matched.samplings, won, is_open, strict=True):
        rounds = _in_rounds(sampling, np.arange(len(succeeded)))
        scores.append((succeeded[rounds].mean(axis=0), (succeeded | may_have)[rounds].mean(axis=0)))

    def interval(own_tail: float) -> list[float]:
        first, second = (
            [float(low.mean()), float(high.mean())]
            if side.row["basis"] == "exact"
            else betting.bounds(low, high, own_tail / 2)
            for side, (low, high) in zip(matched.sides, scores, strict=True)
        )
        return [second[0] - first[1], second[1] - first[0]]

    def gap(log_tail: float) -> float:
        low, high = interval(math.exp(log_tail))
        return max(low, -high)

    least, most = math.log(1e-300), math.log(0.5)
    p_value = 1.0
    if gap(most) > 0:
        p_value = 0.0 if gap(least) > 0 else 2 * math.exp(brentq(gap, least, most, xtol=1e-3))
    return Estimate(float(scores[1][0].mean() - scores[0][0].mean()), interval(tail), p_value)
