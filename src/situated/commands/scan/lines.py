"""The lines along which a scan searches: one fault, or a share of every fault's margin at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from situated.commands.scan.looks import arm_at
from situated.core.times import round_time
from situated.study.faults import Fault


@dataclass(frozen=True)
class Span:
    name: str
    first: float
    last: float
    step: float | None
    """What its values must be a whole number of, if anything."""

    def distance(self, value: float) -> float:
        return abs(value - self.first)

    def at(self, distance: float, digits: int = 3) -> float:
        """The nearest value so far from the start that is short to write. A whole step is rounded towards the start."""
        if distance >= self.distance(self.last) and not self.step:
            return self.last
        sign = 1 if self.last > self.first else -1
        if not self.step:
            return float(f"{self.first + sign * float(f'{max(0.0, distance):.{digits}g}'):.12g}")
        steps = math.floor(max(0.0, min(distance, self.distance(self.last))) / self.step * (1 + 1e-9))
        value = round_time(self.first + sign * self.step * steps)
        return int(value) if value == int(value) else value

    def arm(self, value: float) -> str:
        return arm_at(self.name, value)

    def changes(self, value: float) -> dict[str, Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class FaultLine(Span):
    fault: Fault
    reason: str | None
    """Why that level is expected."""
    is_built_in: bool
    """Whether it is known to start from the reference's own stack."""

    def changes(self, value: float) -> dict[str, Any]:
        return self.fault.changes(value)


@dataclass(frozen=True)
class JointLine(Span):
    margins: Mapping[str, tuple[FaultLine, float]]
    """Each fault with its last pass."""

    def values(self, share: float) -> dict[str, float]:
        return {name: line.at(share * line.distance(end), 4) for name, (line, end) in self.margins.items()}

    def changes(self, value: float, without: str | None = None) -> dict[str, Any]:
        return {
            path: setting
            for name, own in self.values(value).items()
            if name != without and not (own == (line := self.margins[name][0]).first and line.is_built_in)
            for path, setting in self.margins[name][0].changes(own).items()
        }
