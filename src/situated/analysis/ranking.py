"""How several controllers rank on each arm, and which comparisons between them do not survive the stack."""

from itertools import combinations, product
from typing import Any

import numpy as np

from situated.analysis.comparison import Side, basis_of
from situated.analysis.episodes import gathered
from situated.analysis.stats.differences import fisher, mcnemar
from situated.analysis.stats.intervals import holm
from situated.analysis.summary import Summary
from situated.core.arrays import Floats
from situated.evidence.reader import Evidence

_LEVEL = 0.05


def rankings(evidence: Evidence, summary: Summary) -> dict[str, list[dict[str, Any]]]:
    """By autonomous success. A lead counts if it is exact, or survives Holm's correction over every pair and arm.

    It must do so even if the leader's errors and unscored episodes all failed, and the other's all succeeded.
    """
    names, arms = evidence.controllers, evidence.arms
    if len(names) < 2 or not evidence.is_complete or not all(evidence.sizes) or evidence.is_uneven:
        return {"rankings": [], "reversals": []}
    flat = gathered(evidence, list(product(names, arms)), "autonomous", "is_open")
    won, is_open = (ranking.reshape(len(names), len(arms), -1) for ranking in flat)
    pairs, may_have = list(combinations(range(len(names)), 2)), won | is_open
    bases = np.array(
        [[basis_of(*(Side(evidence, summary, names[index], arm) for index in pair)) for arm in arms] for pair in pairs]
    )
    sizes = np.reshape(evidence.sizes, won.shape[:2])
    rates, highest = won.sum(axis=2) / sizes, may_have.sum(axis=2) / sizes
    leads = np.array([1 * (rates[a] > highest[b]) - (rates[b] > highest[a]) for a, b in pairs])

    def tested(leader: int, other: int) -> Floats:
        ahead, behind = won[leader], may_have[other]
        if evidence.is_paired:
            return mcnemar((ahead & ~behind).sum(axis=1), (behind & ~ahead).sum(axis=1))
        sides = (
            zip(lead.sum(axis=1).tolist(), sizes[whose].tolist(), strict=True)
            for lead, whose in ((ahead, leader), (behind, other))
        )
        return np.array([fisher(first, second) for first, second in zip(*sides, strict=True)])

    p_values = np.array(
        [
            np.select([lead > 0, lead < 0], [tested(a, b), tested(b, a)], 1.0)
            for (a, b), lead in zip(pairs, leads, strict=True)
        ]
    )
    supported, sampled = bases == "exact", bases == "sampled"
    supported[sampled] = holm(p_values[sampled]) <= _LEVEL
    leads *= supported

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
