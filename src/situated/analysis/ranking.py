"""How several controllers rank on each arm, and which comparisons between them do not survive the stack."""

from itertools import combinations, product
from typing import Any

import numpy as np

from situated.analysis.comparison import Side, basis_of
from situated.analysis.differences import fisher, mcnemar
from situated.analysis.episodes import gathered
from situated.analysis.intervals import holm
from situated.analysis.summary import Summary
from situated.evidence.reader import Evidence

_LEVEL = 0.05


def rankings(evidence: Evidence, summary: Summary) -> dict[str, list[dict[str, Any]]]:
    """By autonomous success. A lead counts if it is exact, or survives Holm's correction over every pair and arm."""
    names, arms = evidence.controllers, evidence.arms
    if len(names) < 2 or evidence.is_partial or not all(evidence.sizes):
        return {"rankings": [], "reversals": []}
    (flat,) = gathered(evidence, list(product(names, arms)), "autonomous")
    won, pairs = flat.reshape(len(names), len(arms), -1), list(combinations(range(len(names)), 2))
    only_first = np.array([(won[a] & ~won[b]).sum(axis=1) for a, b in pairs])
    only_second = np.array([(won[b] & ~won[a]).sum(axis=1) for a, b in pairs])
    bases = np.array(
        [[basis_of(*(Side(evidence, summary, names[each], arm) for each in pair)) for arm in arms] for pair in pairs]
    )
    supported, sampled = bases == "exact", bases == "sampled"
    counts, sizes = won.sum(axis=2), np.reshape(evidence.sizes, won.shape[:2])
    rates, p_values = counts / sizes, mcnemar(only_first, only_second)
    if evidence.imported and not evidence.imported["paired"]:
        sides = np.stack([counts, sizes], axis=-1).tolist()
        p_values = np.array([[fisher(*each) for each in zip(sides[a], sides[b], strict=True)] for a, b in pairs])
    supported[sampled] = holm(p_values[sampled]) <= _LEVEL
    leads = np.sign([rates[a] - rates[b] for a, b in pairs]) * supported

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
                    "controller": names[each],
                    "rank": 1 + int((rates[:, place] > rates[each, place]).sum()),
                    "autonomous_rate": float(rates[each, place]),
                    "beats": beats.get((each, place), []),
                }
                for each in np.argsort(-rates[:, place], kind="stable").tolist()
            ],
        }
        for place, arm in enumerate(arms)
    ]
    return {"rankings": ranked, "reversals": reversals}
