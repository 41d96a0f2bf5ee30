"""How several controllers rank on each arm, and which comparisons between them do not survive the stack."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from typing import Any

import numpy as np

from situated.analysis.comparison import rates_either_way
from situated.analysis.episodes import gathered
from situated.analysis.sampling import is_topped_up, sampling_of, shares_seeds
from situated.analysis.sides import Matched, Side, basis_of
from situated.analysis.stats.contrasts import Sample
from situated.analysis.stats.differences import mcnemar
from situated.analysis.stats.intervals import holm
from situated.analysis.summary import Summary
from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.older import lost_its_tasks
from situated.evidence.reader import Evidence

_LEVEL = 0.05


@dataclass(frozen=True)
class _Outcomes:
    """By controller, arm and episode."""

    won: Mask
    is_open: Mask


def _rates(evidence: Evidence, won: Mask) -> Floats | None:
    """By controller and arm, over the tasks that all of an arm's controllers ran. None if some arm has no such task."""
    if not (evidence.log and evidence.log.trials):
        return np.asarray(won.sum(axis=2) / np.reshape(evidence.sizes, won.shape[:2]))
    rates = np.zeros(won.shape[:2])
    for place, arm in enumerate(evidence.arms):
        tasks = [sampling_of(evidence, controller, arm).tasks for controller in evidence.controllers]
        if not len(shared := reduce(np.intersect1d, tasks)):
            return None
        for index, own in enumerate(tasks):
            chosen = np.flatnonzero(np.isin(own, shared))
            rates[index, place] = round(Sample(own[chosen], chosen).mean(won[index, place, chosen]), 12)
    return rates


def _leads_in_pairs(outcomes: _Outcomes, first: int, second: int) -> tuple[Ints, Floats]:
    """On each arm, 1 if the first is ahead and -1 if the second is, with McNemar's p-value."""
    won, may_have = outcomes.won, outcomes.won | outcomes.is_open
    leads = np.zeros(won.shape[1], np.int64)
    p_values = np.ones(won.shape[1])
    for sign, ahead, behind in ((1, won[first], may_have[second]), (-1, won[second], may_have[first])):
        gained = (ahead & ~behind).sum(axis=1)
        lost = (behind & ~ahead).sum(axis=1)
        leads[gained > lost] = sign
        p_values = np.where(gained > lost, mcnemar(gained, lost), p_values)
    return leads, p_values


def _leads_arm_by_arm(
    evidence: Evidence, summary: Summary, outcomes: _Outcomes, first: int, second: int
) -> tuple[Ints, Floats]:
    """The same, by whichever test a comparison of the two would use."""
    leads = np.zeros(len(evidence.arms), np.int64)
    p_values = np.ones(len(evidence.arms))
    for place, arm in enumerate(evidence.arms):
        matched = Matched(*(Side(evidence, summary, evidence.controllers[index], arm) for index in (first, second)))
        won = matched.chosen(outcomes.won[first, place], outcomes.won[second, place])
        is_open = matched.chosen(outcomes.is_open[first, place], outcomes.is_open[second, place])
        counted = rates_either_way(matched, won, is_open, None)
        least, most = counted.interval or (counted.difference, counted.difference)
        leads[place] = (most < 0) - (least > 0)
        if leads[place] and basis_of(*matched.sides) == "sampled":
            p_values[place] = rates_either_way(matched, won, is_open, _LEVEL / 2).p_value
    return leads, p_values


def _supported_leads(evidence: Evidence, summary: Summary, outcomes: _Outcomes, pairs: list[tuple[int, int]]) -> Ints:
    """By pair and arm."""
    names, arms = evidence.controllers, evidence.arms
    is_plain = (
        evidence.is_paired and not shares_seeds(evidence) and not any(is_topped_up(evidence, arm) for arm in arms)
    )
    tested = [
        _leads_in_pairs(outcomes, *pair) if is_plain else _leads_arm_by_arm(evidence, summary, outcomes, *pair)
        for pair in pairs
    ]
    leads = np.array([own for own, _ in tested])
    p_values = np.array([own for _, own in tested])
    bases = np.array(
        [[basis_of(*(Side(evidence, summary, names[index], arm) for index in pair)) for arm in arms] for pair in pairs]
    )
    is_supported = bases == "exact"
    is_sampled = bases == "sampled"
    is_supported[is_sampled] = holm(p_values[is_sampled]) <= _LEVEL
    return np.asarray(leads * is_supported)


def rankings(evidence: Evidence, summary: Summary) -> dict[str, list[dict[str, Any]]]:
    """By autonomous success. A lead counts if it is exact, or survives Holm's correction over every pair and arm.

    It must do so even if the leader's errors and unscored episodes all failed, and the other's all succeeded.
    """
    names, arms = evidence.controllers, evidence.arms
    unranked: dict[str, list[dict[str, Any]]] = {"rankings": [], "reversals": []}
    if len(names) < 2 or not evidence.is_complete or not all(evidence.sizes) or evidence.is_uneven:
        return unranked
    flat = gathered(evidence, list(product(names, arms)), "autonomous", "is_open")
    outcomes = _Outcomes(*(column.reshape(len(names), len(arms), -1) for column in flat))
    rates = _rates(evidence, outcomes.won)
    if rates is None or lost_its_tasks(evidence.manifest):
        return unranked
    pairs = list(combinations(range(len(names)), 2))
    leads = _supported_leads(evidence, summary, outcomes, pairs)

    beats: dict[tuple[int, int], list[str]] = {}
    reversals = []
    for (a, b), lead in zip(pairs, leads, strict=True):
        ahead, behind = np.flatnonzero(lead > 0).tolist(), np.flatnonzero(lead < 0).tolist()
        for winner, loser, places in ((a, b, ahead), (b, a, behind)):
            for place in places:
                beats.setdefault((winner, place), []).append(names[loser])
        if ahead and behind:
            wins = {"first_wins": [arms[place] for place in ahead], "second_wins": [arms[place] for place in behind]}
            reversals.append({"controllers": [names[a], names[b]], **wins})
    ranked = [
        {
            "arm": arm,
            "ranking": [
                {
                    "controller": names[index],
                    "rank": 1 + int((rates[:, place] > rates[index, place]).sum()),
                    "autonomous_rate": float(rates[index, place]),
                    "beats": beats.get((index, place), []),
                }
                for index in np.argsort(-rates[:, place], kind="stable").tolist()
            ],
        }
        for place, arm in enumerate(arms)
    ]
    return {"rankings": ranked, "reversals": reversals}
