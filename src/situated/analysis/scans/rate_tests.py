"""The tests of whether an arm's success rate reaches a figure.

A scan stores the test behind each of its claims, and is checked by that for as long as it is kept. So what a `kind`
means must never change. A new way of deciding is a new kind.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from situated.analysis.scans.looks import Look
from situated.analysis.stats import betting, staged
from situated.analysis.stats.terms import Verdict
from situated.core.records import Record, optional

_ROUNDING = 1e-9
"""The share by which a chance of error may exceed its level through rounding."""
_ROUNDING_OF_A_MEAN = 1e-13
"""How far a mean that is just the figure, such as that of 19 tasks in 20, may fall short of it through rounding."""


def is_within_level(chance: float, level: float) -> bool:
    """Say whether a chance of error is no more than a level, but for rounding."""
    return chance <= level * (1 + _ROUNDING)


@dataclass(frozen=True, kw_only=True)
class _RateTest(Record, ABC):
    """What every kind of test has."""

    figure: float
    """The success rate that is asked for."""
    level: float
    """The chance of a false verdict that it is allowed."""

    def decide(self, look: Look) -> Verdict:
        """Judge a look. One on which nothing is random is no sample, so its rate is only set against the figure."""
        if not look.is_exact:
            return self._decide_sample(look)
        return self._compare_rate(look)

    def _compare_rate(self, look: Look) -> Verdict:
        least = self.figure - _ROUNDING_OF_A_MEAN
        if look.low.mean() >= least:
            return "pass"
        if look.high.mean() < least:
            return "fail"
        return "inconclusive"

    @abstractmethod
    def _decide_sample(self, look: Look) -> Verdict: ...

    @property
    def keeps_its_level(self) -> bool:
        """Whether it errs no more often than its level says, which a forged test need not."""
        return self.level > 0


@dataclass(frozen=True, kw_only=True)
class SequentialTest(_RateTest):
    """The test by betting, which reads seeds in order and stays valid wherever it is stopped."""

    kind: Literal["sequential"] = "sequential"
    must_agree: bool | None = optional()
    """Whether a verdict that the first seeds gave is withheld if the rate of them all is on the other side."""

    def _decide_sample(self, look: Look) -> Verdict:
        verdict = betting.decide(look.low, look.high, self.figure, self.level, look.stride).verdict
        if self.must_agree and verdict != self._compare_rate(look):
            return "inconclusive"
        return verdict


@dataclass(frozen=True, kw_only=True)
class ZeroFailureTest(_RateTest):
    """A run of seeds without a failure, as release 0.2 used. It cannot show that a sample fails."""

    kind: Literal["zero-failure"] = "zero-failure"
    seeds: int
    """How many seeds must all succeed."""

    def _decide_sample(self, look: Look) -> Verdict:
        if len(look) >= self.seeds and (look.low == 1).all():
            return "pass"
        return "inconclusive"

    @property
    def keeps_its_level(self) -> bool:
        return super().keeps_its_level and is_within_level(self.figure**self.seeds, self.level)


@dataclass(frozen=True, kw_only=True)
class StagedTest(_RateTest):
    """A short test of a pass that forgives a few failures. It cannot show that a sample fails."""

    kind: Literal["staged"] = "staged"
    stages: list[int]
    """It passes if none fails of the first of these numbers of seeds, or at most one of the second, and so on."""

    def _decide_sample(self, look: Look) -> Verdict:
        return "pass" if staged.passes(look.low, self.stages) else "inconclusive"

    @property
    def keeps_its_level(self) -> bool:
        is_rising = all(size < larger for size, larger in pairwise([0, *self.stages]))
        if not (super().keeps_its_level and is_rising):
            return False
        return is_within_level(staged.chance_to_pass(self.stages, self.figure), self.level)


RateTest = SequentialTest | ZeroFailureTest | StagedTest
