"""A line along one path of a grid."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from situated.analysis.margins.records import Axis, Level, Point
from situated.core.component import StackChanges
from situated.search.lines import Span

_DIGITS = 4
"""The significant digits of a new value's distance from the start."""
_ROUNDING = 6e-4
"""A little more than the share by which so few digits can move a distance."""
_WIDEST_GAP = 1 / 1999
"""A sharp edge is also narrowed to this share of the range. Two rounds take the default grid's gaps just under it."""
_LEAST_SHARE = 1e-10
"""The least share of a continuous range that is told apart from its start."""


def name_arm(changes: Mapping[str, Level]) -> str:
    """Name the arm that sets some paths. It has every digit, since a grid's values may lie very close."""
    return ",".join(f"{path}={level!r}" for path, level in changes.items())


@dataclass(frozen=True)
class GridLine(Span):
    """The range of one path, which is its `name`. On a map it is one row."""

    grid: Sequence[Level]
    """The grid's values, from the start outwards."""
    row: Mapping[str, Level]
    """On a map, the value of the other path."""

    @classmethod
    def along(cls, axis: Axis, row: Mapping[str, Level] | None = None) -> Self:
        step = None
        if axis.is_stepwise:
            step = abs(axis.end - axis.start) / max(1, len(axis.scanned) - 1) or 1
        return cls(axis.path, axis.start, axis.end, step, axis.scanned, row or {})

    def at(self, distance: float, digits: int | None = _DIGITS) -> float:
        """Give the value at about that distance. It is one of the grid's wherever only rounding parts the two."""
        value = super().at(distance, digits)
        distance = self.distance(value)
        place = bisect_left(self.grid, distance, key=self.distance)
        neighbours = self.grid[max(0, place - 1) : place + 1]
        nearest = min(neighbours, key=lambda level: abs(level - value))
        if abs(nearest - value) <= _ROUNDING * distance:
            return nearest
        return value

    def resolve(self, margin: float) -> float:
        return max(min(super().resolve(margin), _WIDEST_GAP * self.length), self.finest)

    @property
    def finest(self) -> float:
        """Much less than in a scan, since a user's range may be far too wide."""
        return self.step or _LEAST_SHARE * self.length

    def to_point(self, value: float) -> Point:
        return (*self.row.values(), value)

    def arm(self, value: float) -> str:
        return name_arm(self.changes(value))

    def changes(self, value: float) -> StackChanges:
        return {**self.row, self.name: value}
