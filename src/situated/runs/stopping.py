"""How many of its seeds each arm of a study that stops early is to have. It depends on the records alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from situated.analysis.requirements import Requirement
from situated.analysis.scores import scores_of
from situated.analysis.stats import betting
from situated.analysis.summary import Summary
from situated.analysis.verdicts import judge, rows_for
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
            for row in rows_for(requirement, evidence, summary):
                found, needed = judge(requirement, evidence, row, errors_fail=errors_fail), math.inf
                if found["verdict"] != "inconclusive" or row["basis"] == "exact":
                    continue
                if found["bounds"]:
                    scores = scores_of(requirement, evidence, row)
                    needed = betting.fewest_to_pass(scores.low.clip(max=1), scores.goal, 1 - requirement.confidence)
                look = next_look(evidence.seeds_of(requirement.arm), needed, len(evidence.seeds))
                wanted[requirement.arm] = min(look, wanted.get(requirement.arm, look))
        return wanted

    return Quotas({requirement.arm: FIRST_LOOK for requirement in requirements}, more)
