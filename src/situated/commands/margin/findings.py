"""What `margin` finds, as typed records.

A way is one search, from a start to one end of the range. A map is a search over two paths at once.
"""

from dataclasses import dataclass
from typing import Literal

from situated.analysis.conditions import StatedConditions
from situated.analysis.metrics import Spread
from situated.analysis.stats.terms import Interval, Verdict
from situated.core.component import Table
from situated.core.records import OMITTED, Json, Omitted, Record, inline, optional

Level = int | float
"""A value of one path, in that path's units."""

Point = tuple[Level, ...]
"""A value for each path that is varied."""

Value = Level | list[Level]
"""A point as the JSON has it: a number along one path, and a pair on a map."""

MarginVerdict = Literal["fail", "inconclusive", "none"]
"""A margin sets no level that must be tolerated, so it never passes. It is "none" unless the start is in doubt."""

CRITERION = "criterion"
"""The key under which evidence stores the `Criterion` beside the findings. Users' JSON does not have it."""

_KEYS_OF_A_REFUSAL = ("value", "verdict", "reason", "rate", "bounds", "arm")


@dataclass(frozen=True, kw_only=True)
class Criterion(Record):
    """What each value was judged by, exactly. The findings have it only as a sentence, in which it is rounded."""

    success_at_least: float
    assisted: bool
    """Whether a success after an intervention counted."""


@dataclass(frozen=True, kw_only=True)
class Axis(Record):
    """One path that is varied, and the values that are tried first."""

    path: str
    scanned: list[Level]
    """From the start of the search to its end, which may be downwards."""
    is_stepwise: bool
    """Whether there is no value between one and the next."""
    ms_per_unit: float | None
    """The length of a step in milliseconds, if the path counts steps."""

    @property
    def start(self) -> Level:
        return self.scanned[0]

    @property
    def end(self) -> Level:
        return self.scanned[-1]

    def to_ms(self, level: Level | None) -> float | None:
        """Convert a value to milliseconds. It gives None if there is no value, or if the path does not count steps."""
        if level is None or not self.ms_per_unit:
            return None
        return self.ms_per_unit * level


@dataclass(frozen=True, kw_only=True)
class TriedValue(Record):
    """One value of the path, or one cell of a map, with its verdict."""

    value: Value
    rate: float | None = None
    """The share of its episodes that succeeded."""
    verdict: Verdict
    bounds: Interval | None = None
    """Two one-sided bounds on the rate. None where no test was needed or none applies."""
    reason: str | None = None
    """Why it was refused or is in doubt, unless that is only for want of seeds."""
    arm: str | None = None
    """The arm on which it was run. None if the stack refused the value."""
    seeds_needed: int | None = None
    """About how many seeds a new search would take to decide an inconclusive verdict."""
    seeds_to_top_up: int | None = None
    """About how many seeds in all would decide the verdict, if they are added to this search."""
    decided_at: int | Omitted | None = OMITTED
    """For a search that stops early, after how many episodes the verdict was reached, or None if none was."""
    metrics: dict[str, Spread] | None = optional()
    beyond_limits: list[str] | None = optional()
    """The metrics whose limit some episode broke."""

    @property
    def point(self) -> Point:
        if isinstance(self.value, list):
            return tuple(self.value)
        return (self.value,)

    @property
    def level(self) -> Level:
        """Its value along the first path."""
        return self.point[0]

    @property
    def is_random(self) -> bool:
        """Whether its verdict rests on a statistical test, and so may be chance."""
        return self.bounds is not None

    def to_json(self) -> Json:
        """Give its keys. A value that was refused has fewer, in an order of their own."""
        keys = super().to_json()
        if self.arm is None:
            return {key: keys[key] for key in _KEYS_OF_A_REFUSAL}
        return keys


@dataclass(frozen=True, kw_only=True)
class Confirmation(Record):
    """How the search's verdicts fared on seeds that it had not used."""

    seeds: dict[str, int]
    """The `start` and `count` of the fresh seeds."""
    values: list[TriedValue]
    """The search's last pass and the passes before it, as the fresh seeds judged them, until one passed again."""
    stepped_back_from: Level | None
    """The search's last pass, if it was not confirmed."""
    stepped_on_from: Level | None = None
    """The search's first failure, if it was not confirmed."""
    others: list[TriedValue] | None = optional()
    """The values past the search's last pass, or the cells of a map, that the fresh seeds judged."""

    @property
    def seed_count(self) -> int:
        return self.seeds["count"]


@dataclass(frozen=True, kw_only=True)
class Way(Record):
    """What one search found: along one path from its start to its end, or over a map of two paths."""

    axes: list[Axis]
    passing: list[Value]
    inconclusive: list[Value]
    failing: list[Value]
    values: list[TriedValue]
    """In order from the start. A map's come row by row, with a row for each value of the first path."""
    last_pass: Level | None
    """The last value up to which all pass. None if the first does not, and on a map."""
    first_fail: Level | None
    """None if no value fails, and on a map."""
    last_pass_ms: float | Omitted | None = OMITTED
    first_fail_ms: float | Omitted | None = OMITTED
    islands: list[list[Level]] | None = optional()
    """The first and last value of each run of passes that lies beyond the margin. A map has none."""
    confirmation: Confirmation | Omitted | None = OMITTED
    """None if no verdict needed fresh seeds. It is omitted from a map whose cells were each judged alone."""

    @property
    def is_map(self) -> bool:
        return len(self.axes) > 1

    @property
    def axis(self) -> Axis:
        """The first axis, which is the only one unless this is a map."""
        return self.axes[0]

    @property
    def verdicts(self) -> dict[Point, Verdict]:
        return {tried.point: tried.verdict for tried in self.values}

    def find(self, level: Level | None) -> TriedValue | None:
        """Look up a value along one path, or give None if it was not tried."""
        return next((tried for tried in self.values if tried.value == level), None)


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
