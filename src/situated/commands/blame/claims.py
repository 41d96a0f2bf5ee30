"""A stored blame against the episodes that it came from."""

import math
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

from situated.analysis.stats.shapley import Design
from situated.analysis.summary import Summary
from situated.analysis.blame_metrics import metric_parts
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims


def blame_claims(answer: Mapping[str, Any], evidence: Evidence, summary: Summary) -> Claims:
    names = [change["change"] for change in answer["changes"]]
    design = Design(len(names), answer["orders"] or 0)

    def arm_of(numbers: Iterable[int]) -> str:
        return " + ".join(names[index] for index in sorted(numbers)) or evidence.arms[0]

    def rate(*numbers: int) -> float:
        row = summary.rows[answer["controller"], arm_of(numbers)]
        return row.count_successes(assisted=answer["assisted"]) / row.episodes

    yield "changes", len(design.subsets), len(evidence.arms)
    whole, loss = rate(), rate() - rate(*design.everything)
    yield "rates", answer["rates"], [whole, whole - loss]
    yield "loss", answer["loss"], loss
    for number, change in enumerate(answer["changes"]):
        before = [(order[: order.index(number)], 1 / len(design.orders)) for order in design.orders] or [
            (list(subset), 1 / (len(names) * math.comb(len(names) - 1, len(subset))))
            for subset in design.subsets
            if number not in subset
        ]
        value = sum(weight * (rate(*others) - rate(*others, number)) for others, weight in before)
        yield "changes", [change["alone"], change["shapley"]], [whole - rate(number), value]
        if change["share"] is not None:
            yield "changes", change["share"], value / loss
    pairs = {tuple(map(names.index, pair["changes"])): pair for pair in answer["interactions"]}
    yield "interactions", sorted(pairs), list(combinations(range(len(names)), 2))
    for (first, second), pair in pairs.items():
        extra = rate(first) + rate(second) - rate(first, second) - whole
        yield "interactions", [pair["together"], pair["interaction"]], [whole - rate(first, second), extra]
    for failing in answer["smallest_failing"]:
        yield "smallest_failing", failing["rate"], rate(*map(names.index, failing["changes"]))
    if "metrics" in answer:
        arms = {subset: arm_of(subset) for subset in design.subsets}
        yield "metrics", answer["metrics"], metric_parts(evidence, design, arms, names, answer["basis"])
