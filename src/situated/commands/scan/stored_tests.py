"""The statistical test behind each of a scan's claims, which is stored with its answer and is not shown to users.

A stored scan is checked by these, so it opens whatever has become of the search that made it.
"""

from dataclasses import dataclass

from situated.analysis.older.scans import infer_blame_level, infer_rate_test
from situated.analysis.scans.rate_tests import RateTest
from situated.commands.scan.findings import Claim, Confirmation, ScanFindings
from situated.core.records import Record, from_json, keyed
from situated.evidence.reader import Evidence

TESTS_KEY = "tests"
"""The key of the stored answer that holds a `ScanTests`."""


@dataclass(frozen=True, kw_only=True)
class LineTests(Record):
    """The statistical test of each attempt of a `Confirmation`, in the same order.

    The attempt says how many seeds it read.
    """

    passes: list[RateTest] = keyed("pass")
    failures: list[RateTest] = keyed("fail")

    def tests_of(self, claim: Claim) -> list[RateTest]:
        return self.passes if claim == "pass" else self.failures


@dataclass(frozen=True, kw_only=True)
class ScanTests(Record):
    """Every test of one scan but the baseline's, which is that of any requirement."""

    faults: dict[str, LineTests]
    budget: LineTests | None
    blame_level: float
    """The chance that the budget's blame falsely shows any gain or loss."""


def read_tests(findings: ScanFindings, evidence: Evidence) -> ScanTests:
    """Read the tests of the scan that some evidence holds, or work them out if it was stored without them."""
    assert evidence.stored_answer
    _, keys = evidence.stored_answer
    if TESTS_KEY in keys:
        return from_json(ScanTests, keys[TESTS_KEY])

    figure = findings.success_at_least
    faults = {name: _infer_tests(fault.edge.confirmation, figure, evidence) for name, fault in findings.faults.items()}
    budget = None
    if findings.budget:
        budget = _infer_tests(findings.budget.edge.confirmation, figure, evidence)
    return ScanTests(faults=faults, budget=budget, blame_level=infer_blame_level(findings.level, findings.confidence))


def _infer_tests(confirmation: Confirmation, figure: float, evidence: Evidence) -> LineTests:
    passes = [
        infer_rate_test(evidence, figure=figure, level=attempt.level, is_first_at_pass=number == 0)
        for number, attempt in enumerate(confirmation.passes)
    ]
    failures = [
        infer_rate_test(evidence, figure=figure, level=attempt.level, is_first_at_pass=False)
        for attempt in confirmation.failures
    ]
    return LineTests(passes=passes, failures=failures)
