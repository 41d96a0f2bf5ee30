"""What follows from a scan's margins, and a stored scan against the episodes that it came from."""

import math
from collections.abc import Mapping
from typing import Any

from situated.analysis.requirements import Requirement
from situated.analysis.summary import Summary
from situated.analysis.verdicts import judge
from situated.commands.scan.looks import BASELINE_KEYS, Standard, arm_at, blame_rows, looks_at, upheld, without_arm
from situated.evidence.layout import BUDGET_FOLDER, CONFIRMATION
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claims


def headroom(fault: Mapping[str, Any]) -> float | None:
    """The margin as a multiple of the expected level, both measured from where the fault starts."""
    if fault["expected"] is None or fault["last_pass"] is None:
        return None
    return float(abs((fault["last_pass"] - fault["from"]) / (fault["expected"] - fault["from"])))


def weakest_first(faults: Mapping[str, Any]) -> list[str]:
    """Those without an expected level follow, by how much of their range they pass."""

    def strength(own: Mapping[str, Any]) -> tuple[float, float]:
        if own["last_pass"] is None:
            return -1, 0
        covered = abs((own["last_pass"] - own["from"]) / (own["to"] - own["from"]))
        return math.inf if own["headroom"] is None else own["headroom"], covered

    return sorted((name for name, own in faults.items() if own["has_effect"]), key=lambda name: strength(faults[name]))


def failing_arm(name: str, own: Mapping[str, Any] | None) -> str | None:
    return None if not own or own["first_fail"] is None else arm_at(name, own["first_fail"])


def failing_arms(faults: Mapping[str, Any], budget: Mapping[str, Any] | None) -> list[str]:
    """Each line's first failure: the weakest fault's, the budget's, and then the others."""
    arms = [failing_arm(name, faults[name]) for name in weakest_first(faults)]
    return list(filter(None, [*arms[:1], failing_arm("budget", budget), *arms[1:]]))


def _line_claims(
    key: str, name: str, own: Mapping[str, Any], answer: Mapping[str, Any], search: Evidence, fresh: Evidence | None
) -> Claims:
    assisted = answer["assisted"]
    standard = Standard(answer["success_at_least"], 1 - answer["confidence"], len(search.seeds))
    looks = looks_at(search, {arm_at(name, look["value"]): look["seeds"] for look in own["looks"]}, assisted=assisted)
    yield key, [look["rate"] for look in own["looks"]], [look.rate for look in looks.values()]
    for verdict, end in (("pass", "share" if key == "budget" else "last_pass"), ("fail", "first_fail")):
        attempts = own["confirmation"][verdict]
        yield key, sum(attempt["level"] for attempt in attempts) <= standard.level * (1 + 1e-9), True
        for number, attempt in enumerate(attempts):
            straight = standard.straight(verdict, number, attempt["level"])
            evidence, arm = fresh if attempt["fresh"] else search, arm_at(name, attempt["value"])
            if evidence is None:
                raise LookupError(arm)
            look = looks_at(evidence, {arm: attempt["seeds"]}, assisted=assisted)[arm]
            yield (
                key,
                [attempt["verdict"], attempt["rate"], True],
                [standard.verdict(look, attempt["level"], straight), look.rate, attempt["fresh"] or look.is_exact],
            )
            changes = evidence.declared_arms[arm]["changes"]
            if key == "faults":
                yield key, changes[own["path"]] in (attempt["value"], [0, attempt["value"]]), True
            elif attempt["verdict"] == verdict == "pass":
                yield key, own["changes"], changes
        if (found := upheld(verdict, attempts)) is not None or verdict == "fail":
            yield key, own[end], found
        else:
            yield key, own[end] in (None, own.get("from", 0)), True


def scan_claims(
    answer: Mapping[str, Any], evidence: Evidence, summary: Summary, sides: Mapping[str, Evidence]
) -> Claims:
    requirement = Requirement(
        arm=evidence.arms[0], **{key: answer[key] for key in ("success_at_least", "assisted", "confidence")}
    )
    found = judge(
        requirement, evidence, summary.rows[answer["controller"], requirement.arm], errors_fail=False
    ).to_json()
    yield "requirement", answer["requirement"], requirement.demand()
    yield "baseline", [answer["baseline"][key] for key in BASELINE_KEYS], [found[key] for key in BASELINE_KEYS]
    yield "episodes", answer["episodes"], sum(own.recorded_episodes for own in (evidence, *sides.values()))
    yield "weakest", answer["weakest"], weakest_first(answer["faults"])
    for name, own in answer["faults"].items():
        yield "faults", own["headroom"], headroom(own)
        yield from _line_claims("faults", name, own, answer, evidence, sides.get(CONFIRMATION))
    if budget := answer["budget"]:
        yield from _line_claims("budget", "budget", budget, answer, evidence, sides.get(BUDGET_FOLDER))
        if blame := budget["blame"]:
            arm = arm_at("budget", blame["share"])
            arms = {row["fault"]: without_arm(arm, row["fault"]) for row in blame["faults"]}
            looks = looks_at(
                sides[CONFIRMATION], dict.fromkeys([arm, *arms.values()], blame["seeds"]), assisted=answer["assisted"]
            )
            without = {name: looks[own] for name, own in arms.items()}
            level = answer.get("level", 1 - answer["confidence"])
            is_older = predates_corrections(evidence.manifest)
            yield "budget", blame["faults"], blame_rows(looks[arm], without, level, by_sign=is_older)
