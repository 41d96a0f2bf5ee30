"""A stored calibration against the episodes that it came from."""

from collections.abc import Mapping
from typing import Any

from situated.analysis.episodes import gather_episodes
from situated.analysis.rates import bound_rates
from situated.analysis.sampling import units_per_seed
from situated.analysis.stats import conformal
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.summary import Summary, summarise
from situated.evidence.format import encode_seeds, holds_objects
from situated.evidence.layout import FITTING, HELD_OUT
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims

WATCHED = ", watched"
"""Ends the name of an arm that was run to count its alarms."""


def tasks_together(evidence: Evidence) -> int:
    """How many episodes make one independent observation."""
    return evidence.tasks // units_per_seed(evidence)


def nuisance_intervals(evidence: Evidence, summary: Summary) -> dict[str, list[float] | None]:
    """By arm, for the share of episodes with a nuisance alarm."""
    found = bound_rates(summary.arms, summary.arms["with_nuisance"], "had_nuisance", evidence)
    return dict(zip(summary.arms["arm"], found.to_list(), strict=True))


def calibration_claims(answer: Mapping[str, Any], evidence: Evidence, sides: Mapping[str, Evidence]) -> Claims:
    ((peaks,),) = gather_episodes(evidence, [(answer["controller"], evidence.arms[0])], "peak_score")
    is_older = predates_corrections(evidence.manifest)
    share, together = answer["false_alarms"], 1 if is_older else tasks_together(evidence)
    level = conformal.threshold(peaks, share, together)
    rank = conformal.rank(len(peaks), share, together)
    yield "threshold", [answer["threshold"], answer["monitor"]["threshold"]], [level, level]
    yield "rank", [answer["episodes"], answer["rank"]], [len(peaks), rank]
    yield "expected_rate", answer["expected_rate"], conformal.expected_rate(len(peaks), share, together)
    held_out = sides[HELD_OUT]
    for key, side in {"calibration": evidence, "held_out": held_out, "fitting": sides.get(FITTING)}.items():
        yield "seeds", answer["seeds"][key], side and encode_seeds(side.seeds)
    checked = held_out.reference["stack"]["monitor"]
    if not holds_objects(checked):
        yield "monitor", answer["monitor"], checked
    summary = summarise(held_out)
    rows, intervals = summary.rows, nuisance_intervals(held_out, summary)
    stated = [("held_out", answer["held_out"], held_out.arms[0])]
    stated += [("other_arms", other, other["arm"] + WATCHED) for other in answer["other_arms"]]
    stated += [("curve", point, f"{point['arm']} at {point['threshold']!r}") for point in answer["curve"]]
    yield "curve", len(stated), len(held_out.arms)
    for key, found, arm in stated:
        row = rows[answer["controller"], arm]
        count, alarmed = row.episodes, row.with_nuisance
        yield key, [found["episodes"], found["alarmed"], found["rate"]], [count, alarmed, alarmed / count]
        if found["interval"]:
            yield key, found["interval"], clopper_pearson(alarmed, count).tolist() if is_older else intervals[arm]
        for name in found.keys() & {"disturbances", "caught", "autonomous_rate", "success_rate"}:
            yield key, found[name], getattr(row, name)
