"""What was tried along a line and what that showed, as typed records. Nothing here depends on how it was searched.

A line is a range of levels: one fault's values, or the multiples of every service range at once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from situated.analysis.scans.rate_tests import RateTest
from situated.analysis.stats.terms import Verdict
from situated.core.records import Record, keyed, optional

Value = int | float
"""A place on a line: a fault's value in its own unit, or a multiple of the service ranges."""

Aim = Literal["pass", "fail"]
"""The verdict that an attempt sets out to show."""
AIMS: tuple[Aim, ...] = ("pass", "fail")

Stretches = list[list[int]]
"""Seeds, as runs of consecutive ones. Each run is its first seed, and the seed after its last."""


def to_stretches(seeds: Iterable[int]) -> Stretches:
    """Write sorted seeds as runs of consecutive ones."""
    stretches: Stretches = []
    for seed in map(int, seeds):
        if stretches and stretches[-1][1] == seed:
            stretches[-1][1] += 1
        else:
            stretches.append([seed, seed + 1])
    return stretches


def from_stretches(stretches: Stretches) -> list[int]:
    """List the seeds in some runs of consecutive ones."""
    return [seed for first, stop in stretches for seed in range(first, stop)]


def name_arm(line: str, value: Value) -> str:
    """Give the name of a line's arm at one value. Stored scans find their episodes by it, so it must not change."""
    return f"{line}={value:.10g}"


def is_set_to(setting: object, value: Value) -> bool:
    """Say whether what an arm sets at a fault's path stands for a value. Of a jitter's range, the value is the top."""
    return setting in (value, [0, value])


@dataclass(frozen=True, kw_only=True)
class Probe(Record):
    """A value that the search looked at, on a number of seeds that it chose beforehand. It supports no claim."""

    value: Value
    seeds: int
    rate: float
    """The share of its episodes that succeeded."""
    on: Stretches | None = optional()
    """Which seeds those were. A scan of release 0.2 used its folder's first."""


@dataclass(frozen=True, kw_only=True)
class Attempt(Record):
    """One try at showing that a value passes, or that it fails."""

    value: Value
    verdict: Verdict
    seeds: int
    rate: float
    """The share of its episodes that succeeded."""
    level: float
    """The chance of a false claim that it was allowed."""
    is_fresh: bool = keyed("fresh")
    """Whether it ran on seeds that had no part in choosing it. A value on which nothing is random needs none."""
    on: Stretches | None = optional()
    """Which seeds those were. A scan of release 0.2 used its folder's first."""
    test: RateTest | None = optional()
    """The test that gave the verdict. A scan of release 0.2 does not state it here."""


@dataclass(frozen=True, kw_only=True)
class Confirmation(Record):
    """The attempts at each of a line's two claims, in order."""

    passes: list[Attempt] = keyed("pass")
    failures: list[Attempt] = keyed("fail")

    def attempts_at(self, aim: Aim) -> list[Attempt]:
        return self.passes if aim == "pass" else self.failures

    def find_shown(self, aim: Aim, start: Value) -> Attempt | None:
        """Find the furthest attempt from `start` that showed a pass, or the nearest that showed a failure."""
        shown = [attempt for attempt in self.attempts_at(aim) if attempt.verdict == aim]
        choose = max if aim == "pass" else min
        return choose(shown, key=lambda attempt: abs(attempt.value - start), default=None)


def measure_spent(aim: Aim, attempts: Sequence[Attempt]) -> float:
    """Add up the chance of a false claim that some attempts have used.

    One that showed its claim uses none. If that claim is false the error has been made already, and if it is true it
    risked nothing. So the chance of any false claim is at most the sum over the others, and the next.
    """
    return sum(attempt.level for attempt in attempts if attempt.verdict != aim)


@dataclass(frozen=True, kw_only=True)
class Edge(Record):
    """Where a line starts to fail, and all that was tried along it."""

    first_fail: Value | None
    """The nearest value that is shown to fail."""
    islands: list[Value]
    """The values beyond the first failure at which it seems to pass again."""
    widest_gap: Value | None
    """The longest stretch inside the margin in which no value was tried."""
    probes: list[Probe] = keyed("looks")
    """From the line's start outwards."""
    confirmation: Confirmation
