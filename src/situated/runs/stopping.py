"""How many of its seeds each arm of a study that stops early is to have. It depends on the records alone.

A look is an interim analysis, at which an arm's requirements are judged on the seeds that it has run so far.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from situated.analysis.requirements import Requirement
from situated.analysis.scores import Scorer
from situated.analysis.stats.mean_tests import BettingTest
from situated.analysis.summary import Summary
from situated.analysis.verdicts import find_rows, judge
from situated.evidence.reader import Evidence

_FIRST_LOOK = 8
"""How many seeds an arm runs before it is first judged."""
_LEAST_GROWTH = 1.25
_MOST_GROWTH = 4
"""An arm's seeds grow from one look to the next by a factor between `_LEAST_GROWTH` and this one."""


@dataclass(frozen=True)
class Quotas:
    """How many seeds the arms of a study that stops early are to have."""

    first: Mapping[str, int]
    """The seeds that each arm starts with. One that is left out gets all."""
    more: Callable[[Evidence, Summary], Mapping[str, int]] | None = None
    """Gives the seeds that some arms should have after the next round."""


def _choose_next_look(count: int, needed: float, cap: int) -> int:
    """Work out how many seeds to have run by the next look.

    Args:
        count: How many seeds have been run.
        needed: The fewest seeds with which the test could pass, which may be infinite.
        cap: How many seeds the study has.
    """
    towards_a_pass = int(min(needed, _MOST_GROWTH * count))
    least = math.ceil(_LEAST_GROWTH * count)
    return min(cap, max(_FIRST_LOOK, towards_a_pass, least))


def make_quotas_until_decided(requirements: Sequence[Requirement], *, errors_fail: bool = True) -> Quotas:
    """Make the quotas that run each arm until its requirements are decided. `errors_fail` is as in `judge`."""
    first = {requirement.arm: _FIRST_LOOK for requirement in requirements}
    return Quotas(first, partial(_plan_next_looks, requirements, errors_fail=errors_fail))


def _plan_next_looks(
    requirements: Sequence[Requirement], evidence: Evidence, summary: Summary, *, errors_fail: bool
) -> dict[str, int]:
    """Give each arm that has an open requirement the seeds for the earliest look that one of them asks for."""
    looks: dict[str, int] = {}
    for requirement in requirements:
        arm = requirement.arm
        for row in find_rows(requirement, evidence, summary):
            judgement = judge(requirement, evidence, row, errors_fail=errors_fail)
            if judgement.verdict != "inconclusive" or row.basis == "exact":
                continue
            needed = math.inf
            if judgement.bounds:
                scores = Scorer(requirement, evidence, row).score()
                needed = BettingTest(1 - requirement.confidence).fewest_to_pass_after(scores)
            look = _choose_next_look(evidence.count_seeds(arm), needed, len(evidence.seeds))
            looks[arm] = min(look, looks.get(arm, look))
    return looks
