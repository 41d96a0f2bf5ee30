"""How many seeds the search gives a look, and by which test it confirms a claim."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from situated.analysis.scans.rate_tests import RateTest, SequentialTest, ZeroFailureTest
from situated.analysis.stats import betting
from situated.commands.scan.findings import Claim

SPENT = (0.7, 0.2, 0.07, 0.03)
"""Each attempt's part of the chance of a false claim. They add up to the whole, so trying again costs no confidence."""
DEEP = 100
"""With this many seeds for one value, a search can tell a rate near the figure from one that is well above it."""


@dataclass(frozen=True)
class Standard:
    """What a value must show, and how many seeds it may take."""

    figure: float
    level: float
    cap: int

    @property
    def depth(self) -> int:
        """The most seeds that the search gives one value."""
        return max(24, self.cap // 8)

    @property
    def is_deep(self) -> bool:
        return self.depth >= DEEP

    @cached_property
    def tolerated(self) -> float:
        """The share of failures up to which a value is likely to pass within the cap."""
        fits = (
            betting.fewest_to_pass(np.zeros(lost), self.figure, SPENT[0] * self.level) <= self.cap
            for lost in np.linspace(0, (1 - self.figure) * self.cap, 21).astype(int)
        )
        return 0.6 * (1 - self.figure) * max(0, sum(fits) - 1) / 20

    def choose_test(self, claim: Claim, attempt: int, level: float) -> RateTest:
        """Where seeds are few, the first attempt at a pass is the shortest test there is: so many without a failure."""
        if claim != "pass" or attempt or self.is_deep or not 0 < self.figure < 1:
            return SequentialTest(figure=self.figure, level=level)
        seeds = max(2, math.ceil(math.log(level) / math.log(self.figure)))
        return ZeroFailureTest(figure=self.figure, level=level, seeds=seeds)
