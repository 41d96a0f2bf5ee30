"""The values of a margin and their verdicts, as typed records.

A way is one search, from a start to one end of the range. A map is a search over two paths at once.
"""

from dataclasses import dataclass

from situated.analysis.metrics import Spread
from situated.analysis.scans.edges import Stretches
from situated.analysis.scans.rate_tests import SequentialTest
from situated.analysis.stats.terms import Interval, Verdict
from situated.core.records import OMITTED, Json, Omitted, Record, optional

Level = int | float
"""A value of one path, in that path's units."""

Point = tuple[Level, ...]
"""A value for each path that is varied."""

Value = Level | list[Level]
"""A point as the JSON has it: a number along one path, and a pair on a map."""

CRITERION = "criterion"
"""The key under which evidence stores the `Criterion` beside the findings. Users' JSON does not have it."""

_KEYS_OF_A_REFUSAL = ("value", "verdict", "reason", "rate", "bounds", "arm")


@dataclass(frozen=True, kw_only=True)
class Criterion(Record):
    """What each value was judged by, exactly. The findings have it only as a sentence, in which it is rounded."""

    success_at_least: float
    assisted: bool
    """Whether a success after an intervention counted."""
    seeds: int | None = optional()
    """How many seeds the study had, by which a later search knows that some were added. Release 0.2 does not say."""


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
    on: Stretches | None = optional()
    """The fresh seeds that its rate, verdict and bounds are from. None if they are from the study's own seeds."""
    test: SequentialTest | None = optional()
    """The test that judged those fresh seeds."""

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
    """The `start` and `count` of the fresh seeds, of which each value had some."""
    values: list[TriedValue]
    """The attempts at the last pass, in order, as the fresh seeds judged them."""
    stepped_back_from: Level | None
    """The last pass on the study's own seeds, if the margin ends before it."""
    stepped_on_from: Level | None = None
    """The first failure on the study's own seeds, if it was not confirmed."""
    others: list[TriedValue] | None = optional()
    """The attempts at the first failure, and the other values or cells that the fresh seeds judged, in order."""

    def find_proof(self, level: Level | None, verdict: Verdict) -> TriedValue | None:
        """Find the latest attempt that showed an edge, which is the last pass or the first failure."""
        attempts = self.values if verdict == "pass" else self.others or []
        return next((tried for tried in reversed(attempts) if (tried.value, tried.verdict) == (level, verdict)), None)

    def count_seeds(self, tried: TriedValue) -> int:
        """Count the fresh seeds that one of its values had. In release 0.2 each had them all."""
        if tried.on is None:
            return self.seeds["count"]
        return sum(stop - first for first, stop in tried.on)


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
    estimate: Level | Omitted | None = OMITTED
    """About where the requirement is just met. It is no claim, and is None unless the search met an edge."""
    fails_by: str | Omitted | None = OMITTED
    """The commonest way of failing at the first failure: "terminated", a limit's name, the rule's or an outcome."""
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
