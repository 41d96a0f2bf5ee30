"""A stored calibration against the episodes that it came from."""

from collections.abc import Mapping
from typing import Any

from situated.analysis.episodes import gathered
from situated.analysis.stats import conformal
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.summary import summarise
from situated.evidence.format import declared_seeds, holds_objects
from situated.evidence.layout import FITTING, HELD_OUT
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims

WATCHED = ", watched"
"""Ends the name of an arm that was run to count its alarms."""


def calibration_claims(answer: Mapping[str, Any], evidence: Evidence, sides: Mapping[str, Evidence]) -> Claims:
    ((peaks,),) = gathered(evidence, [(answer["controller"], evidence.arms[0])], "peak_score")
    level, rank = conformal.threshold(peaks, answer["false_alarms"]), conformal.rank(len(peaks), answer["false_alarms"])
    yield "threshold", [answer["threshold"], answer["monitor"]["threshold"]], [level, level]
    yield "rank", [answer["episodes"], answer["rank"]], [len(peaks), rank]
    yield "expected_rate", answer["expected_rate"], 1 - rank / (len(peaks) + 1)
    held_out = sides[HELD_OUT]
    for key, side in {"calibration": evidence, "held_out": held_out, "fitting": sides.get(FITTING)}.items():
        yield "seeds", answer["seeds"][key], side and declared_seeds(side.seeds)
    checked = held_out.reference["stack"]["monitor"]
    if not holds_objects(checked):
        yield "monitor", answer["monitor"], checked
    rows = summarise(held_out).rows
    stated = [("held_out", answer["held_out"], held_out.arms[0])]
    stated += [("other_arms", other, other["arm"] + WATCHED) for other in answer["other_arms"]]
    stated += [("curve", point, f"{point['arm']} at {point['threshold']!r}") for point in answer["curve"]]
    yield "curve", len(stated), len(held_out.arms)
    for key, found, arm in stated:
        row = rows[answer["controller"], arm]
        count, alarmed = row["episodes"], row["with_nuisance"]
        yield key, [found["episodes"], found["alarmed"], found["rate"]], [count, alarmed, alarmed / count]
        if found["interval"]:
            yield key, found["interval"], clopper_pearson(alarmed, count).tolist()
        for name in found.keys() & {"disturbances", "caught", "autonomous_rate", "success_rate"}:
            yield key, found[name], row[name]
