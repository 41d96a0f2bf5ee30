"""The names of a scan's arms.

Stored scans find their episodes by these, so they must not change. A line is a range that a scan searches: one fault's
values, or the budget's shares of every margin.
"""

from collections.abc import Mapping

from situated.commands.scan.findings import Budget, FaultMargin, Value, rank_weakest_first

BUDGET_LINE = "budget"
"""The name of the line with every fault together. Each other line has its fault's name."""


def name_arm(line: str, value: Value) -> str:
    """Give the name under which the evidence holds a line's arm at one value."""
    return f"{line}={value:.10g}"


def name_arm_without(arm: str, fault: str) -> str:
    """Give the name of the arm that is one of the budget's with one fault left out."""
    return f"{arm} without {fault}"


def list_failing_arms(faults: Mapping[str, FaultMargin], budget: Budget | None) -> list[str]:
    """Name the arm of each line's first failure: the weakest fault's, the budget's, and then the others'."""
    failures = [(name, faults[name].first_fail) for name in rank_weakest_first(faults)]
    if budget:
        failures.insert(1, (BUDGET_LINE, budget.first_fail))
    return [name_arm(line, value) for line, value in failures if value is not None]
