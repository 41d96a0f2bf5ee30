"""The lines along which a scan searches: one fault, or a share of every fault's margin at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from situated.commands.scan.arms import name_arm
from situated.commands.scan.findings import StackChanges
from situated.core.times import round_time
from situated.study.faults import Fault

_DISTANCE_DIGITS = 3
"""The significant digits of a value's distance from the start, which keep it short to write."""
_BUDGET_DIGITS = 4
"""The significant digits of a fault's distance from its start, in the budget."""
_ROUNDING = 1e-9
"""Lets a distance that is a whole number of steps, but for rounding, reach the last of them."""


@dataclass(frozen=True)
class Span:
    """A range of values, which may run upwards or downwards. A subclass says what each value changes."""

    name: str
    first: float
    """Where it starts, which is harmless."""
    last: float
    step: float | None
    """The spacing of its values from the start, or None if it is continuous."""

    def distance(self, value: float) -> float:
        """Measure how far a value lies from the start."""
        return abs(value - self.first)

    @property
    def length(self) -> float:
        return self.distance(self.last)

    def at(self, distance: float, digits: int = _DISTANCE_DIGITS) -> float:
        """Give the value at about that distance from the start, and within the range.

        The distance is rounded to `digits` significant digits, or down to a whole number of steps.
        """
        sign = 1 if self.last > self.first else -1
        if self.step:
            steps = math.floor(max(0.0, min(distance, self.length)) / self.step * (1 + _ROUNDING))
            value = round_time(self.first + sign * self.step * steps)
            return int(value) if value == int(value) else value
        if distance >= self.length:
            return self.last
        rounded = float(f"{max(0.0, distance):.{digits}g}")
        return float(f"{self.first + sign * rounded:.12g}")  # The sum has rounding of its own.

    def arm(self, value: float) -> str:
        """Give the name of its arm at a value."""
        return name_arm(self.name, value)

    def changes(self, value: float) -> StackChanges:
        """Give what its arm at a value changes in the reference's stack."""
        raise NotImplementedError


@dataclass(frozen=True)
class FaultLine(Span):
    """The range of one fault."""

    fault: Fault
    reason: str | None
    """Where the fault's expected level comes from, if that is built in."""
    is_built_in: bool
    """Whether it is known to start from the reference's own stack."""

    @property
    def unit(self) -> str:
        """What is printed after its values."""
        if self.fault.unit is not None:
            return self.fault.unit
        key = self.fault.path.rpartition(".")[2]
        return key if key in ("ms", "steps") else ""

    def changes(self, value: float) -> StackChanges:
        return self.fault.changes(value)


@dataclass(frozen=True)
class JointLine(Span):
    """Several faults at once, each at the same share of its margin. Its values are those shares."""

    margins: Mapping[str, tuple[FaultLine, float]]
    """Each fault's line, with its last pass."""

    def values(self, share: float) -> dict[str, float]:
        """Give each fault's value at a share."""
        return {
            name: line.at(share * line.distance(last_pass), _BUDGET_DIGITS)
            for name, (line, last_pass) in self.margins.items()
        }

    def changes(self, value: float, without: str | None = None) -> StackChanges:
        """Give the changes of every fault at a share, but for the fault that is named in `without`."""
        changes: StackChanges = {}
        for name, fault_value in self.values(value).items():
            line, _ = self.margins[name]
            is_as_reference = line.is_built_in and fault_value == line.first
            if name != without and not is_as_reference:
                changes.update(line.changes(fault_value))
        return changes
