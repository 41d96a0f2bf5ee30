"""What a scan found of each fault by itself, and what follows from that: its headroom, and its place in the order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from situated.analysis.scans.edges import Confirmation, Edge, Value
from situated.analysis.stats.terms import Verdict
from situated.core.records import Record, inline, keyed

_ROUNDING = 1e-9
"""A level that falls short of the expected one by no more than this share reaches it."""


def measure_headroom(start: Value, expected: Value | None, level: Value | None) -> float | None:
    """Give a level as a multiple of the expected one, both measured from where the fault starts, if it has both."""
    if expected is None or level is None:
        return None
    return float(abs((level - start) / (expected - start)))


def judge_expected(start: Value, expected: Value | None, confirmation: Confirmation) -> Verdict | None:
    """Say what a fault's attempts show of its expected level, or give None if it has none or that was not tested."""
    if expected is None:
        return None

    distance = abs(expected - start)
    rounding = _ROUNDING * max(distance, abs(expected))
    passed = confirmation.find_shown("pass", start)
    if passed and abs(passed.value - start) >= distance - rounding:
        return "pass"
    failed = confirmation.find_shown("fail", start)
    if failed and abs(failed.value - start) <= distance + rounding:
        return "fail"
    # Away from the start, only the test of the expected level is an attempt at both claims on the same seeds.
    seeds_of_failures = [attempt.on for attempt in confirmation.failures]
    was_tested = any(attempt.value != start and attempt.on in seeds_of_failures for attempt in confirmation.passes)
    if passed or was_tested:
        return "inconclusive"
    return None


@dataclass(frozen=True, kw_only=True)
class FaultRange(Record):
    """What one fault varies, and how far."""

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
    """Where the expected level comes from if it is a rule of thumb, and None if the study gives it."""


@dataclass(frozen=True, kw_only=True)
class FaultMargin(FaultRange):
    """How far one fault can go, by itself, before the controller stops passing."""

    has_effect: bool
    """Whether any episode that was tried differs from the reference's."""
    last_pass: Value | None
    """The furthest value that is shown to pass, or else the start if that is the reference's own stack.

    It is None for a margin that was only estimated.
    """
    estimate: Value | None = None
    """The value at which the figure seems to be just met, or the end if it is met throughout. It is no claim."""
    at_expected: Verdict | None = None
    """What is shown of the expected level, with this fault alone. None if that was not tested."""
    fails_by: str | None = None
    """How most of the episodes failed at the first failure: "terminated", a limit's name or an outcome."""
    falls_at: Value | None = None
    """For a robot, the estimated value at which half of the episodes fall. None if fewer do throughout the range."""
    headroom: float | None
    """The `reach` as a multiple of the expected level, or None if it lacks either."""
    edge: Edge = inline()

    @property
    def first_fail(self) -> Value | None:
        return self.edge.first_fail

    @property
    def reach(self) -> Value | None:
        """How far it can go: the last pass, or without one the estimate."""
        return self.estimate if self.last_pass is None else self.last_pass

    def distance(self, value: Value) -> float:
        """Measure how far a value lies from the start."""
        return abs(value - self.start)


def _make_sort_key(fault: FaultMargin) -> tuple[float, float]:
    """Give a fault's headroom and the share of its range that passes, as the key by which the weakest sorts first."""
    if fault.reach is None:
        return -1, 0
    covered = abs((fault.reach - fault.start) / (fault.end - fault.start))
    if fault.headroom is None:
        return math.inf, covered
    return fault.headroom, covered


def rank_weakest_first(faults: Mapping[str, FaultMargin]) -> list[str]:
    """Order the faults that have an effect by their headroom.

    Faults that pass nowhere come first. Faults without an expected level come last, by how much of their range they
    pass.
    """
    names = [name for name, fault in faults.items() if fault.has_effect]
    return sorted(names, key=lambda name: _make_sort_key(faults[name]))
