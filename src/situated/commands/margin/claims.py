"""A stored margin against the episodes that it came from."""

import re
from collections.abc import Mapping
from itertools import groupby, takewhile
from typing import Any

import numpy as np

from situated.analysis.requirements import Requirement
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.summary import Summary, summarise
from situated.analysis.verdicts import judge
from situated.core.records import as_json
from situated.evidence.format import ANSWER, encode_seeds
from situated.evidence.layout import CONFIRMATION
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims

_SLACK = 1e-9
_DEMAND = re.compile(r"(autonomous )?success of at least (.+)%")
"""The format stores a margin's requirement only in these words."""


def _judgements(
    key: str,
    judgements: list[Mapping[str, Any]],
    answer: Mapping[str, Any],
    evidence: Evidence,
    summary: Summary,
    *,
    is_nominal: bool,
) -> Claims:
    """Unless it `is_nominal`, a search may have asked more of a value than its confidence does, but never less."""
    demand = _DEMAND.fullmatch(answer["requirement"])
    if demand is None:
        raise ValueError
    figure, paths = float(demand[2]) / 100, [axis["path"] for axis in answer["axes"]]
    for judgement in judgements:
        if judgement["arm"] is None:
            yield key, judgement["verdict"], "inconclusive"
            continue
        row = summary.rows[answer["controller"], judgement["arm"]]
        changes = evidence.declared_arms[judgement["arm"]]["changes"]
        seen, count = row.count_successes(assisted=not demand[1]), row.episodes
        at_most = seen + row.open_episodes
        yield key, judgement["value"] if len(paths) > 1 else [judgement["value"]], [changes[path] for path in paths]
        yield key, judgement["rate"], seen / count
        if "metrics" in judgement:
            yield key, judgement["metrics"], as_json(row.metrics)
        if evidence.stops_early or not predates_corrections(evidence.manifest):
            keys = {"success_at_least": figure, "assisted": not demand[1], "confidence": answer["confidence"]}
            found = judge(Requirement(arm=row.arm, **keys), evidence, row, errors_fail=False)
            yield key, judgement["verdict"] in (found.verdict, "inconclusive"), True
            continue
        low, high = seen / count, at_most / count
        if judgement["bounds"] is not None or row.varies:
            low, high = np.diag(clopper_pearson([seen, at_most], count, 1 - answer["confidence"])).tolist()
            if is_nominal:
                yield key, judgement["bounds"], [low, high]
        may_be_open = not is_nominal or (
            judgement["reason"] and (judgement["bounds"] is None or answer.get("confirmation"))
        )
        is_supported = {
            "pass": low >= figure - _SLACK,
            "fail": high < figure + _SLACK,
            "inconclusive": may_be_open or low - _SLACK < figure <= high + _SLACK,
        }
        yield key, is_supported[judgement["verdict"]], True


def passing_range(*ways: Mapping[str, Any]) -> list[float] | None:
    ends = [way["last_pass"] for way in ways]
    return None if None in ends else sorted(ends)


def margin_claims(
    answer: Mapping[str, Any], evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]
) -> Claims:
    if other := answer.get("other_way"):
        yield from margin_claims({**answer, **other, "other_way": None}, evidence, summary, sides)
        yield "passing_range", answer["passing_range"], passing_range(answer, other)
    values, is_nominal = answer["values"], "beside" not in evidence.parts[ANSWER]
    yield from _judgements("values", values, answer, evidence, summary, is_nominal=is_nominal)
    for key, verdict in {"passing": "pass", "inconclusive": "inconclusive", "failing": "fail"}.items():
        yield key, answer[key], [judgement["value"] for judgement in values if judgement["verdict"] == verdict]
    if len(answer["axes"]) > 1:
        yield "last_pass", [answer["last_pass"], answer["first_fail"]], [None, None]
        return
    (axis,) = answer["axes"]
    tried = [judgement["value"] for judgement in values]
    yield "values", set(axis["scanned"]) <= set(tried) and tried in (sorted(tried), sorted(tried)[::-1]), True
    unbroken = list(takewhile(lambda each: each["verdict"] == "pass", values))
    ends = {"last_pass": unbroken[-1]["value"] if unbroken else None, "first_fail": next(iter(answer["failing"]), None)}
    for key, value in ends.items():
        yield key, answer[key], value
        in_ms = None if value is None or not axis["ms_per_unit"] else axis["ms_per_unit"] * value
        yield f"{key}_ms", answer[f"{key}_ms"], in_ms
    if axis["ms_per_unit"] and (dt := evidence.world.dt):
        yield "axes", axis["ms_per_unit"], 1000.0 * dt
    later = groupby(values[len(unbroken) :], lambda each: each["verdict"] == "pass")
    islands = [[judgement["value"] for judgement in run] for passes, run in later if passes]
    yield "islands", answer["islands"], [[run[0], run[-1]] for run in islands]
    again = (answer["confirmation"] or {}).get("values", [])
    if unbroken and unbroken[-1]["bounds"]:
        yield (
            "confirmation",
            ends["last_pass"] in [judgement["value"] for judgement in again if judgement["verdict"] == "pass"],
            True,
        )
    if again:
        side = sides[CONFIRMATION]
        yield "confirmation", answer["confirmation"]["seeds"], encode_seeds(side.seeds)
        yield from _judgements("confirmation", again, answer, side, summarise(side), is_nominal=is_nominal)
