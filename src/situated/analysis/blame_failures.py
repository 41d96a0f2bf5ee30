"""Which sets of an arm's changes are shown to fail a requirement, allowing for how many sets there are."""

from collections.abc import Mapping
from dataclasses import dataclass

from situated.analysis.arms import ArmRow
from situated.analysis.blame import ChangeSets, success_rate
from situated.analysis.requirements import Requirement
from situated.analysis.stats.shapley import NOTHING, Outcomes, Subset, keep_minimal
from situated.analysis.stats.terms import Verdict
from situated.analysis.summary import Summary
from situated.analysis.verdicts import judge
from situated.core.records import Record
from situated.evidence.reader import Evidence


@dataclass(frozen=True, kw_only=True)
class FailingSet(Record):
    """A set of changes that is shown to fail, and holds no smaller set that is."""

    changes: list[str]
    rate: float
    """Its success rate."""
    smaller_pass: bool = True
    """Whether every smaller set within it that was run is shown to pass."""


def judge_sets(
    sets: ChangeSets, requirement: Requirement, evidence: Evidence, summary: Summary
) -> dict[Subset, Verdict]:
    """Judge each set. Some of many would fail by chance, so a failure must survive Holm's correction."""
    rows = {subset: summary.rows[evidence.controllers[0], arm] for subset, arm in sets.arms.items()}
    verdicts = {subset: _judge_row(requirement, evidence, row) for subset, row in rows.items()}
    sampled = [subset for subset, row in rows.items() if subset != NOTHING and row.basis == "sampled"]
    failures = {subset: rows[subset] for subset in sampled if verdicts[subset] == "fail"}
    for subset in _find_chance_failures(failures, len(sampled), requirement, evidence):
        verdicts[subset] = "inconclusive"
    return verdicts


def find_smallest_failing(sets: ChangeSets, verdicts: Mapping[Subset, Verdict], outcomes: Outcomes) -> list[FailingSet]:
    """List the smallest sets that fail. There are none if the reference itself fails, since no change is to blame."""
    if verdicts[NOTHING] == "fail":
        return []
    failing = [subset for subset, verdict in verdicts.items() if verdict == "fail"]
    return [
        FailingSet(
            changes=sets.list_names(subset),
            rate=success_rate(outcomes, subset),
            smaller_pass=all(verdict == "pass" for other, verdict in verdicts.items() if other < subset),
        )
        for subset in keep_minimal(failing)
    ]


def _judge_row(requirement: Requirement, evidence: Evidence, row: ArmRow) -> Verdict:
    return judge(requirement, evidence, row, errors_fail=False).verdict


def _find_chance_failures(
    failures: Mapping[Subset, ArmRow], tests: int, requirement: Requirement, evidence: Evidence
) -> list[Subset]:
    """Pick the failures that Holm's step-down correction does not uphold, among `tests` tests in all."""
    doubtful = list(failures)
    while doubtful:
        stricter = requirement.at_level((1 - requirement.confidence) / tests)
        upheld = {subset for subset in doubtful if _judge_row(stricter, evidence, failures[subset]) == "fail"}
        if not upheld:
            break
        tests -= len(upheld)  # Each failure that is upheld leaves more of the chance of error to the others.
        doubtful = [subset for subset in doubtful if subset not in upheld]
    return doubtful
