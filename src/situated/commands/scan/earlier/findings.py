"""What a scan of release 0.2 found, where that differs from what a scan finds today."""

from collections.abc import Mapping
from dataclasses import dataclass

from situated.analysis.older.scan_blame import FaultGain
from situated.analysis.scans.edges import Edge, Value
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.fault_findings import FaultMargin
from situated.commands.scan.findings import Margins
from situated.core.component import StackChanges
from situated.core.records import Record, inline

BUDGET_LINE = "budget"
"""The name of the line with every fault together."""
_ROUNDING = 1e-9
"""A headroom that falls short of 1 by no more than this reaches the expected level."""


def place_expected(fault: FaultMargin) -> Verdict | None:
    """Say whether any expected level is inside the margin, at or beyond the first failure, or between the two."""
    if fault.expected is None:
        return None
    if fault.headroom is not None and fault.headroom >= 1 - _ROUNDING:
        return "pass"
    if fault.first_fail is not None and fault.distance(fault.first_fail) <= fault.distance(fault.expected):
        return "fail"
    return "inconclusive"


@dataclass(frozen=True, kw_only=True)
class BudgetBlame(Record):
    """Which faults are to blame at the budget's first failure. Each was left out in turn, on the same seeds."""

    share: Value
    seeds: int
    rate: float
    """The share of episodes that succeeded with every fault."""
    faults: list[FaultGain]
    """The greatest gain first."""


@dataclass(frozen=True, kw_only=True)
class Budget(Record):
    """How much of every margin holds with all the faults together."""

    share: Value
    """The greatest share of each margin that is confirmed to pass, or 0."""
    values: dict[str, Value]
    """Each fault's value at that share."""
    changes: StackChanges
    """The faults' values, as changes to the reference's stack."""
    blame: BudgetBlame | None
    """None if no share is confirmed to fail."""
    edge: Edge = inline()

    @property
    def first_fail(self) -> Value | None:
        return self.edge.first_fail

    @property
    def is_informative(self) -> bool:
        """Whether it adds to the margins.

        A single fault's budget does so only if it failed inside that fault's margin.
        """
        return len(self.values) > 1 or self.first_fail is not None

    def list_short_of_expected(self, faults: Mapping[str, FaultMargin]) -> list[str]:
        """Name the faults of which it allows less than their expected level."""
        names = []
        for name, value in self.values.items():
            fault = faults[name]
            if fault.expected is not None and fault.distance(value) < fault.distance(fault.expected):
                names.append(name)
        return names


@dataclass(frozen=True, kw_only=True)
class EarlierFindings(Margins):
    """The answer of such a scan."""

    budget: Budget | None
    """None if no fault has a margin."""

    @property
    def verdict(self) -> Verdict | None:
        """Whether the controller tolerates the expected level of each fault, one at a time.

        It is the baseline's verdict unless that passes, and None if no fault with an effect has an expected level.
        """
        if self.baseline.verdict != "pass":
            return self.baseline.verdict
        if self.list_faults_judged("fail"):
            return "fail"
        if self.list_faults_judged("inconclusive"):
            return "inconclusive"
        if self.list_faults_judged("pass"):
            return "pass"
        return None

    def list_faults_judged(self, verdict: Verdict) -> list[str]:
        """Name the faults with an effect whose expected level has that verdict, the weakest first."""
        return [name for name in self.weakest if place_expected(self.faults[name]) == verdict]
