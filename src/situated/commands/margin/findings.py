"""What `margin` finds, as a typed record."""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.conditions import StatedConditions
from situated.analysis.margins.records import Level, TriedValue, Way
from situated.core.component import Table
from situated.core.records import OMITTED, Omitted, Record, inline, optional

MarginVerdict = Literal["fail", "inconclusive", "none"]
"""A margin sets no level that must be tolerated, so it never passes. It is "none" unless the start is in doubt."""


@dataclass(frozen=True, kw_only=True)
class MarginFindings(Record):
    """The answer of `margin`."""

    name: str
    """The study's name."""
    controller: str
    requirement: str
    """What it takes to pass, in words."""
    confidence: float
    way: Way = inline()
    """The search. Of the two that start from `around`, it is the one towards the range's second end."""
    limits: dict[str, Table] | None = optional()
    """The success rule's `min` and `max`, by metric."""
    warnings: list[str]
    stated: StatedConditions = inline()
    other_way: Way | None = optional()
    """The search from `around` towards the range's first end."""
    passing_range: list[Level] | Omitted | None = OMITTED
    """The last passes of both ways, lowest first. None if either has none, and omitted if there is one way."""

    @property
    def is_map(self) -> bool:
        return self.way.is_map

    @property
    def ways(self) -> list[Way]:
        """`way`, and then `other_way` if there is one."""
        if self.other_way is None:
            return [self.way]
        return [self.way, self.other_way]

    @property
    def all_values(self) -> list[TriedValue]:
        """Each value that was tried, from the range's first end to its second. Two ways share their first value."""
        if self.other_way is None:
            return self.way.values
        return [*reversed(self.other_way.values[1:]), *self.way.values]

    @property
    def verdict(self) -> MarginVerdict:
        """The verdict at the value where the search began. It is "none" if that passes, and for a map."""
        at_start = self.way.values[0].verdict
        if self.is_map or at_start == "pass":
            return "none"
        return at_start
