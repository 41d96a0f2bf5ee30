"""The service ranges of some faults, and the line of their multiples, along which the budget is found.

A fault's service range runs from its nominal value to its expected level. The two sides of a parameter make one range.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from situated.analysis.scans.service import name_budget_arm
from situated.core.component import StackChanges
from situated.search.lines import FaultLine, Span

MOST_MULTIPLE = 4
"""The furthest that the budget is taken."""


def find_service_level(line: FaultLine, multiple: float = 1) -> float:
    """Give the end of a multiple of a fault's service range. Beyond its expected level it stops at the line's end.

    An expected level between two whole steps is rounded up, and a multiple is rounded down.
    """
    assert line.fault.expected is not None
    expected = line.distance(line.reaching(line.distance(line.fault.expected)))
    if multiple * expected <= line.length:
        return line.at(multiple * expected, digits=None)
    return line.reaching(max(line.distance(line.end), min(1, multiple) * expected))


@dataclass(frozen=True)
class DrawnRange:
    """One parameter that is drawn in service.

    Attributes:
        sides: The one or two faults that it stands for. They have the same path, stage and start.
    """

    sides: tuple[FaultLine, ...]

    @property
    def line(self) -> FaultLine:
        """Either side, for what both share."""
        return self.sides[0]

    def ends(self, multiple: float = 1) -> tuple[float, float]:
        """Give the lowest and the highest value of a multiple of the range."""
        values = [self.line.at(0), *(find_service_level(side, multiple) for side in self.sides)]
        return min(values), max(values)

    def changes(self, multiple: float = 1) -> StackChanges:
        """Give the changes that draw the parameter uniformly from a multiple of the range."""
        low, high = self.ends(multiple)
        if low < high:
            return self.line.fault.changes({"uniform": [low, high]})
        if self.line.is_built_in:
            return {}
        return self.line.changes(low)


class ServiceRanges(NamedTuple):
    """What is drawn in service, and what is not."""

    ranges: list[DrawnRange]
    without: list[str]
    """The faults that have no expected level."""
    left_out: dict[str, str]
    """By name, why each fault that has one could not be drawn with the others."""
    arm: str = "service"
    """The name of the arm that draws from them."""
    most_multiple: float = MOST_MULTIPLE
    """The furthest that they can all be stretched at once."""

    def changes(self, multiple: float = 1) -> StackChanges:
        """Give the changes that draw every fault from a multiple of its range."""
        return {path: value for drawn in self.ranges for path, value in drawn.changes(multiple).items()}

    def changes_without(self, fault: str) -> StackChanges:
        """Give the service's changes, with one fault's parameter held at its nominal value."""
        line = next(side for drawn in self.ranges for side in drawn.sides if side.name == fault)
        return self.changes() | line.changes(line.at(0))


def gather_ranges(lines: Mapping[str, FaultLine], refusals: Mapping[str, str]) -> ServiceRanges:
    """Put faults together as ranges. `refusals` says, by name, why any of them cannot be drawn.

    Those whose expected level is the study's own come first, so that a rule of thumb never keeps one of them out.
    """
    without = [name for name, line in lines.items() if line.fault.expected is None]
    left_out = dict(refusals)
    sides_by_path: dict[str, list[FaultLine]] = {}
    for name, line in sorted(lines.items(), key=lambda item: item[1].reason is not None):
        if name in without or name in refusals:
            continue
        others = (other for sides in sides_by_path.values() for other in sides)
        if rival := next((other for other in others if _clash(line, other)), None):
            left_out[name] = f"it sets the same stage as {rival.name} does, in another way"
        else:
            sides_by_path.setdefault(line.fault.path, []).append(line)
    return ServiceRanges([DrawnRange(tuple(sides)) for sides in sides_by_path.values()], without, left_out)


def _clash(line: FaultLine, other: FaultLine) -> bool:
    """Say whether two faults are on one stage, and are neither two of its keys nor two sides of one key."""
    if line.fault.part != other.fault.part:
        return False
    if line.fault.others != other.fault.others:
        return True
    if line.fault.path != other.fault.path:
        return False
    is_same_side = (line.last > line.first) == (other.last > other.first)
    return is_same_side or line.first != other.first


@dataclass(frozen=True)
class BudgetLine(Span):
    """Every fault at once. Its values are multiples of the service ranges."""

    service: ServiceRanges

    @classmethod
    def of(cls, service: ServiceRanges) -> "BudgetLine":
        return cls(name=service.arm, first=0, last=service.most_multiple, step=None, service=service)

    def arm(self, value: float) -> str:
        return name_budget_arm(self.name, value)

    def changes(self, value: float) -> StackChanges:
        return self.service.changes(value)
