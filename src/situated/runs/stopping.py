"""How many of its seeds each arm of a study that stops early is to have. It depends on the records alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.requirements import Requirement
from situated.analysis.scores import Scorer
from situated.analysis.stats.mean_tests import BettingTest
from situated.analysis.summary import Summary
from situated.analysis.verdicts import find_rows, judge
from situated.evidence.reader import Evidence

FIRST_LOOK = 8


@dataclass(frozen=True)
class Quotas:
    first: Mapping[str, int]
    """The seeds that each arm starts with. One that is left out gets all."""
    more: Callable[[Evidence, Summary], Mapping[str, int]] | None = None
    """Those that some arms should have after the next round."""
    featured: Sequence[str] = ()
    """The only arms whose sampled episodes are worth keeping, if there are such."""


def next_look(seen: int, needed: float, cap: int) -> int:
    """How many seeds to have run by the next look. `needed` is the fewest with which the test could pass."""
    return min(cap, max(FIRST_LOOK, int(min(needed, 4 * seen)), math.ceil(1.25 * seen)))


def until_decided(requirements: Sequence[Requirement], *, errors_fail: bool = True) -> Quotas:
    def more(evidence: Evidence, summary: Summary) -> dict[str, int]:
        wanted: dict[str, int] = {}
        for requirement in requirements:
            for row in find_rows(requirement, evidence, summary):
                found, needed = judge(requirement, evidence, row, errors_fail=errors_fail), math.inf
                if found.verdict != "inconclusive" or row.basis == "exact":
                    continue
                if found.bounds:
                    scores = Scorer(requirement, evidence, row).score()
                    needed = BettingTest(1 - requirement.confidence).fewest_to_pass_after(scores)
                look = next_look(evidence.count_seeds(requirement.arm), needed, len(evidence.seeds))
                wanted[requirement.arm] = min(look, wanted.get(requirement.arm, look))
        return wanted

    return Quotas({requirement.arm: FIRST_LOOK for requirement in requirements}, more)
