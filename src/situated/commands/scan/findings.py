"""What a scan found, as typed records. Nothing here depends on how the search went about it.

A scan searches along lines. A fault's line runs over the values of one parameter of the stack. The budget's line runs
from 0 to 1, and puts every fault at that share of its margin at once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from situated.analysis.conditions import StatedConditions
from situated.analysis.scans.blame import FaultGain
from situated.analysis.stats.terms import Interval, Verdict
from situated.analysis.verdicts import Judgement
from situated.core.records import OMITTED, Omitted, Record, inline, keyed, optional

Value = int | float
"""A place on a line: a fault's value in its own unit, or a share of every margin."""

Claim = Literal["pass", "fail"]
"""The verdict that a confirmation sets out to show."""
CLAIMS: tuple[Claim, ...] = ("pass", "fail")

StackChanges = dict[str, Any]
"""Values for a study's stack, by dotted path."""

_ROUNDING = 1e-9
"""A headroom that falls short of 1 by no more than this reaches the expected level."""


@dataclass(frozen=True, kw_only=True)
class WorstEpisode(Record):
    """The episode in which the reference did worst."""

    task: int
    seed: int
    outcome: str
    why: str | None


@dataclass(frozen=True, kw_only=True)
class Baseline(Record):
    """How the reference did with no fault added. Its first six fields are those of a `Judgement`."""

    verdict: Verdict
    value: float | None
    """The share of its episodes that succeeded."""
    bounds: Interval | None
    episodes: int
    decided_at: int | Omitted | None = OMITTED
    reason: str | None
    worst: WorstEpisode | Omitted | None = OMITTED
    """Omitted if it passes, and None if no episode failed."""
    causes: list[str] | None = optional()
    """Why it may not have passed, in sentences."""

    @classmethod
    def from_judgement(cls, judgement: Judgement) -> Self:
        """Give the verdict and its grounds, without a worst episode or causes."""
        return cls(
            verdict=judgement.verdict,
            value=judgement.value,
            bounds=judgement.bounds,
            episodes=judgement.episodes,
            decided_at=judgement.decided_at,
            reason=judgement.reason,
        )


@dataclass(frozen=True, kw_only=True)
class Probe(Record):
    """A value that the search looked at. It only guided the search, and supports no claim."""

    value: Value
    seeds: int
    rate: float
    """The share of its episodes that succeeded."""


@dataclass(frozen=True, kw_only=True)
class Attempt(Record):
    """One try at confirming that a value passes, or that it fails."""

    value: Value
    verdict: Verdict
    seeds: int
    rate: float
    """The share of its episodes that succeeded."""
    level: float
    """The chance of a false claim that it was allowed."""
    is_fresh: bool = keyed("fresh")
    """Whether it ran on seeds that the search never saw. A value on which nothing is random needs none."""


@dataclass(frozen=True, kw_only=True)
class Confirmation(Record):
    """The attempts at each of a line's two claims, in order, up to the first that showed it."""

    passes: list[Attempt] = keyed("pass")
    failures: list[Attempt] = keyed("fail")

    def attempts_at(self, claim: Claim) -> list[Attempt]:
        return self.passes if claim == "pass" else self.failures


def find_confirmed(claim: Claim, attempts: Sequence[Attempt]) -> Value | None:
    """Give the value of the first attempt that showed the claim, or None if none did."""
    return next((attempt.value for attempt in attempts if attempt.verdict == claim), None)


@dataclass(frozen=True, kw_only=True)
class Edge(Record):
    """Where a line starts to fail, and all that was tried along it."""

    first_fail: Value | None
    """The nearest value that is confirmed to fail."""
    islands: list[Value]
    """The values beyond the first failure at which every episode that was tried succeeded."""
    widest_gap: Value | None
    """The longest stretch inside the margin in which no value was tried."""
    probes: list[Probe] = keyed("looks")
    """From the line's start outwards."""
    confirmation: Confirmation


def measure_headroom(start: Value, expected: Value | None, last_pass: Value | None) -> float | None:
    """Give a margin as a multiple of the expected level, both measured from where the fault starts.

    It is None without an expected level or a last pass.
    """
    if expected is None or last_pass is None:
        return None
    return float(abs((last_pass - start) / (expected - start)))


@dataclass(frozen=True, kw_only=True)
class FaultMargin(Record):
    """How far one fault can go, by itself, before the controller stops passing."""

    path: str
    """The dotted path of the parameter that it varies."""
    others: dict[str, Any] = keyed("with")
    """The other keys of that parameter's stage, as a study's table has them."""
    unit: str
    start: Value = keyed("from")
    """The value at which it is harmless."""
    end: Value = keyed("to")
    """The furthest that it was taken."""
    step: Value | None
    """The spacing of its values from the start, or None if it is continuous."""
    expected: Value | None
    """The level that the controller must tolerate in service."""
    expected_because: str | None
    """Where a built-in expected level comes from."""
    has_effect: bool
    """Whether any episode that was tried differs from the reference's."""
    last_pass: Value | None
    """The furthest value that is confirmed to pass, or else the start if that is the reference's own stack."""
    edge: Edge = inline()
    headroom: float | None
    """The margin as a multiple of the expected level, or None if it lacks either."""

    @property
    def first_fail(self) -> Value | None:
        return self.edge.first_fail

    def distance(self, value: Value) -> float:
        """Measure how far a value lies from the start."""
        return abs(value - self.start)

    @property
    def expected_verdict(self) -> Verdict | None:
        """Whether the expected level is inside the margin, at or beyond the first failure, or between the two.

        It is None for a fault without an expected level.
        """
        if self.expected is None:
            return None
        if self.headroom is not None and self.headroom >= 1 - _ROUNDING:
            return "pass"
        if self.first_fail is not None and self.distance(self.first_fail) <= self.distance(self.expected):
            return "fail"
        return "inconclusive"


def _measure_strength(fault: FaultMargin) -> tuple[float, float]:
    """Give a fault's headroom and the share of its range that passes, as the key by which the weakest sorts first."""
    if fault.last_pass is None:
        return -1, 0
    covered = abs((fault.last_pass - fault.start) / (fault.end - fault.start))
    if fault.headroom is None:
        return math.inf, covered
    return fault.headroom, covered


def rank_weakest_first(faults: Mapping[str, FaultMargin]) -> list[str]:
    """Order the faults that have an effect by their headroom.

    Faults that pass nowhere come first. Faults without an expected level come last, by how much of their range they
    pass.
    """
    names = [name for name, fault in faults.items() if fault.has_effect]
    return sorted(names, key=lambda name: _measure_strength(faults[name]))


@dataclass(frozen=True, kw_only=True)
class BudgetBlame(Record):
    """Which faults are to blame at the budget's first failure. Each was left out in turn, on the same seeds."""

    share: Value
    seeds: int
    rate: float
    """The share of episodes that succeeded with every fault."""
    faults: list[FaultGain]
    """The greatest gain first."""


@dataclass(frozen=True, kw_only=True)
class Budget(Record):
    """How much of every margin holds with all the faults together."""

    share: Value
    """The greatest share of each margin that is confirmed to pass, or 0."""
    values: dict[str, Value]
    """Each fault's value at that share."""
    changes: StackChanges
    """The faults' values, as changes to the reference's stack."""
    blame: BudgetBlame | None
    """None if no share is confirmed to fail."""
    edge: Edge = inline()

    @property
    def first_fail(self) -> Value | None:
        return self.edge.first_fail

    @property
    def is_informative(self) -> bool:
        """Whether it adds to the margins.

        A single fault's budget does so only if it failed inside that fault's margin.
        """
        return len(self.values) > 1 or self.first_fail is not None

    def list_short_of_expected(self, faults: Mapping[str, FaultMargin]) -> list[str]:
        """Name the faults of which it allows less than their expected level."""
        names = []
        for name, value in self.values.items():
            fault = faults[name]
            if fault.expected is not None and fault.distance(value) < fault.distance(fault.expected):
                names.append(name)
        return names


@dataclass(frozen=True, kw_only=True)
class ScanFindings(Record):
    """The answer of `scan`."""

    name: str
    """The study's name."""
    controller: str
    requirement: str
    """What a value must have to pass, in words."""
    success_at_least: int | float
    assisted: bool
    confidence: float
    level: float | None = optional()
    """The chance of a false claim, which is less than `1 - confidence` if seeds were added. Release 0.2 lacks it."""
    most_seeds: int | None = optional()
    """The most seeds that any value could be given. Release 0.2 lacks it."""
    baseline: Baseline
    faults: dict[str, FaultMargin]
    """Each fault's margin, by its name. It is empty unless the baseline passes."""
    weakest: list[str]
    """The faults that have an effect, as `rank_weakest_first` orders them."""
    budget: Budget | None
    """None if no fault has a margin."""
    episodes: int
    """How many episodes were run, including those in the side folders."""
    warnings: list[str]
    stated: StatedConditions = inline()
    file: str | None = optional()
    """Where the budget was written. It is added after the answer is stored, so a stored one lacks it."""

    @property
    def verdict(self) -> Verdict | None:
        """Whether the controller tolerates the expected level of each fault, one at a time.

        It is the baseline's verdict unless that passes, and None if no fault with an effect has an expected level.
        """
        if self.baseline.verdict != "pass":
            return self.baseline.verdict
        if self.list_faults_judged("fail"):
            return "fail"
        if self.list_faults_judged("inconclusive"):
            return "inconclusive"
        if self.list_faults_judged("pass"):
            return "pass"
        return None

    def list_faults_judged(self, verdict: Verdict) -> list[str]:
        """Name the faults with an effect whose expected level has that verdict, the weakest first."""
        return [name for name in self.weakest if self.faults[name].expected_verdict == verdict]
