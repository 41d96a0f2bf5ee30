"""The edges of a margin in one path, and where an interval lies among them.

A way is one direction, up or down from the nominal value, in which the margin was sought.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from situated.core.records import Record
from situated.identification.uncertainty import Interval

Placement = Literal["inside", "outside", "unclear"]
"""The verdict on a measured value: within what passed, beyond the first failure, or neither."""

WORST_FIRST: tuple[Placement, ...] = ("outside", "unclear", "inside")


@dataclass(frozen=True, kw_only=True)
class WayEdges(Record):
    """The edges that a search for a margin found in one direction, in the unit of the margin's path."""

    start: int | float
    """The nominal value, at which the search began."""
    end: int | float
    """The farthest value that it was to try."""
    last_pass: int | float | None
    first_fail: int | float | None

    @property
    def is_upward(self) -> bool:
        return self.end > self.start


def _is_beyond_failure(interval: Interval, way: WayEdges) -> bool:
    """Whether all of an interval lies at or beyond a way's first failure."""
    if way.first_fail is None:
        return False
    low, high = interval
    if way.is_upward:
        return low >= way.first_fail
    return high <= way.first_fail


def place_interval(interval: Interval, ways: Sequence[WayEdges]) -> Placement:
    """Say where all of an interval lies, given each way in which one path's margin was sought."""
    low, high = interval
    passing_values = []
    for way in ways:
        if way.last_pass is not None:
            passing_values += [way.start, way.last_pass]
    if passing_values and min(passing_values) <= low and high <= max(passing_values):
        return "inside"
    if any(_is_beyond_failure(interval, way) for way in ways):
        return "outside"
    return "unclear"


def measure_share_used(value: float, ways: Sequence[WayEdges]) -> float:
    """Give how far a value lies from the nominal one, as a share of the distance to the last pass on its side."""
    shares = [0.0]
    for way in ways:
        if way.last_pass is not None and way.last_pass != way.start:
            shares.append((value - way.start) / (way.last_pass - way.start))
    return max(shares)
