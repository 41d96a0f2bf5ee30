"""A line: the range of levels along which a search looks for where passing ends."""

import math
from dataclasses import dataclass, replace

from situated.analysis.scans.edges import name_arm
from situated.core.component import StackChanges
from situated.core.rounding import round_to_digits
from situated.core.times import round_time
from situated.study.faults import Fault

ESTIMATE_DIGITS = 2
"""The significant digits of an estimate's distance from the start."""
_DISTANCE_DIGITS = 3
"""The significant digits of a value's distance from the start, which keep it short to write."""
_ALL_DIGITS = 10
"""As many digits as an arm's name has."""
_LEAST_SHARE = 1e-6
"""The least share of a continuous range that is told apart from its start."""
_WIDEST_GAP = 0.01
"""A sharp edge is narrowed to this share of the margin."""
_LEAST_NAMED_SHARE = 1e-9
"""A value that differs from the start by a smaller share of that may have the same name."""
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

    def at(self, distance: float, digits: int | None = _DISTANCE_DIGITS) -> float:
        """Give the value at about that distance from the start, and within the range.

        The distance is rounded to `digits` significant digits, or to as many as an arm's name has if that is None, or
        else down to a whole number of steps. No two values have the same name.
        """
        sign = 1 if self.last > self.first else -1
        if self.step:
            steps = math.floor(max(0.0, min(distance, self.length)) / self.step * (1 + _ROUNDING))
            value = round_time(self.first + sign * self.step * steps) if steps else self.first
            return int(value) if value == int(value) else value
        rounded = round_to_digits(max(0.0, distance), digits or _ALL_DIGITS)
        if max(distance, rounded) >= self.length:
            return self.last
        return self._round_as_named(self.first + sign * rounded)

    def _round_as_named(self, value: float) -> float:
        """Round a value to the digits of an arm's name, or give the end of the range that has that name."""
        digits = f"{value:.{_ALL_DIGITS}g}"
        for end in (self.first, self.last):
            if f"{end:.{_ALL_DIGITS}g}" == digits:
                return end
        return float(digits)

    def nearest(self, distance: float) -> float:
        """Give the value that is nearest to that distance from the start, other than the start itself."""
        if self.step:
            return self.at(self.step * max(1, round(min(distance, self.length) / self.step)))
        return self.at(max(distance, self.finest))

    def reaching(self, distance: float) -> float:
        """Give the first value that is at least that far from the start, even if it is beyond the range."""
        if self.step:
            distance = self.step * math.ceil(distance / self.step * (1 - _ROUNDING))
        if distance <= self.length * (1 + _ROUNDING):
            return self.at(distance, digits=None)
        further = replace(self, last=self.first + math.copysign(2 * distance, self.last - self.first))
        value = further.at(distance, digits=None)
        return value if self.step else self._round_as_named(value)

    @property
    def end(self) -> float:
        """Its furthest value, which is `last` unless that lies between two steps."""
        return self.at(self.length)

    @property
    def finest(self) -> float:
        """The least distance from the start that is worth trying."""
        return self.step or max(_LEAST_SHARE * self.length, _LEAST_NAMED_SHARE * abs(self.first))

    def resolve(self, margin: float) -> float:
        """Give the width to which the gap at an edge is narrowed, if the edge is about that far from the start."""
        return max(_WIDEST_GAP * margin, self.finest)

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
    """Whether its start is a built-in fault's, which is known to be the reference's own stack and needs no trial."""

    @property
    def unit(self) -> str:
        """What is printed after its values."""
        if self.fault.unit is not None:
            return self.fault.unit
        key = self.fault.path.rpartition(".")[2]
        return key if key in ("ms", "steps") else ""

    def changes(self, value: float) -> StackChanges:
        return self.fault.changes(value)
