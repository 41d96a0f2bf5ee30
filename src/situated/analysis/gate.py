"""`--fail-if worse`: a gate that passes only if the second side is shown to be within the margin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from situated.analysis.stats.terms import Verdict
from situated.core.errors import format_list
from situated.reporting.numbers import points

RATE_MARGIN = 0.05
SCAN_MARGIN = 0.2
"""The defaults: in a rate, and as a share of a scan's margin."""
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Gate:
    verdict: Verdict
    doubts: list[str]
    """What keeps it from passing, if nothing is shown to be worse."""


def gate_of(answer: Mapping[str, Any]) -> Gate:
    if "faults" in answer:
        measures = list(answer["faults"].values())
        doubts = list(_doubts_of_scans(answer))
    else:
        pairs = answer.get("comparisons", [answer])
        measures = [measure for pair in pairs for measure in (pair, pair["autonomous"])]
        measures = [measure for measure in measures if not _is_within(measure, answer["margin"])]
        doubts = [doubt for pair in pairs if (doubt := _doubt_of_pair(pair, answer["margin"]))]
        if lacking := answer.get("not_compared"):
            doubts.append(f"Only one of the runs has {format_list(lacking, 8)}. Run both on the same arms.")
    if any(measure["verdict"] == "worse" for measure in measures):
        return Gate("fail", [])
    return Gate("inconclusive" if doubts else "pass", doubts)


def _is_within(measure: Mapping[str, Any], margin: float) -> bool:
    return "at_worst" in measure and measure["at_worst"] >= -margin - _ROUNDING


def _doubt_of_pair(pair: Mapping[str, Any], margin: float) -> str | None:
    where = f'On "{pair["sides"][1]["arm"]}",'
    if reason := pair.get("reason") or pair["untested"]:
        return f"{where} {reason}."
    if pair["basis"] == "repeated":
        return f"{where} the episodes repeat one another, so they are no sample. The runs' own reports say why."
    if _is_within(pair, margin) and _is_within(pair["autonomous"], margin):
        return None
    at_worst = min(pair["at_worst"], pair["autonomous"]["at_worst"])
    remedy = "Mend the episodes that ended in error or were not scored."
    if pair["test"]:
        remedy = (
            "Run both on more seeds, and without stop_early." if "decided_at" in pair else "Run both on more seeds."
        )
    return f"{where} success may be as much as {points(-at_worst)} points lower. {remedy}"


def _doubts_of_scans(answer: Mapping[str, Any]) -> Iterator[str]:
    faults = answer["faults"]
    if strangers := [name for name, fault in faults.items() if not fault["is_compared"] and name != "baseline"]:
        yield f"The two scans do not have {format_list(strangers)} alike. Scan both for the same faults."
    if "baseline" in faults:
        if faults["baseline"]["verdict"] != "better":
            yield "No margins were compared."
        return
    if undecided := [
        name for name, fault in faults.items() if fault["is_compared"] and fault["verdict"] == "undecided"
    ]:
        yield (
            f"The edges that were found leave open how much of {format_list(undecided)} is lost. To decide it, put a "
            "requirement on an arm at the level that must hold."
        )
    if not any(fault["has_effect"] for fault in faults.values()):
        yield "No fault had any effect in either scan."
