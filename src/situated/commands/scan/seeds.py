"""The seeds of a scan's three folders, and the chance of a false claim that it may take with them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from situated.analysis.older.scans import read_most_seeds
from situated.analysis.requirements import Requirement
from situated.analysis.stats.repeated_looks import SPARE_SHARE, later_share
from situated.engine.plan.plan import Plan
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.runs.rounds import choose_fresh_seeds

_LEAST_CAP = 200
"""The lowest cap on the seeds that one value may be given."""
_CHEAP_CAP = 2000
"""The lowest cap where episodes are vectorised, so that many cost little more than a few."""
_ROOM = 2.7
"""The cap is at least this many times the seeds that a pass takes if none fails."""
_APART = 10**6
"""How far each folder's seeds lie from the last one's, so that a larger cap can extend them all."""


class ScanSeeds(NamedTuple):
    """The seeds of each folder. No two share any, since a claim must not rest on the seeds that chose it."""

    search: Sequence[int]
    confirmation: range
    """For the claims about each fault, and for the budget's blame."""
    budget: range
    """For the claims about the budget."""

    @property
    def cap(self) -> int:
        """The most seeds that one value may be given, which each folder has."""
        return len(self.search)


def choose_least_cap(plan: Plan) -> int:
    """Choose the lowest cap on the seeds of one value. It depends on the study alone.

    The cap is higher where episodes are vectorised.
    """
    group = plan.groups[0]
    is_wide = plan.most_lanes(group, keeps_steps=False) >= _CHEAP_CAP * group.spec.tasks
    is_cheap = is_wide and all(policy.batched for policy in group.policies) and not group.rule_function
    return _CHEAP_CAP if is_cheap else _LEAST_CAP


def allot_seeds(declared: Sequence[int] | None, requirement: Requirement, least_cap: int) -> ScanSeeds:
    """Give each folder its seeds. The search has the study's `declared` ones if they are enough."""
    seeds = declared or range(1)
    cap = max(len(seeds), least_cap)
    fewest = requirement.fewest_seeds(1, stops_early=True)
    if not math.isinf(fewest):
        cap = max(cap, math.ceil(_ROOM * fewest))
    if len(seeds) < cap:
        # These are consecutive seeds, from the first that was declared.
        seeds = choose_fresh_seeds([seeds[0] - 1], cap)

    spacing = _APART * math.ceil(cap / _APART)
    first_unused = choose_fresh_seeds(seeds, 1)[0]
    confirmation_start = first_unused // spacing * spacing + spacing
    budget_start = confirmation_start + spacing
    return ScanSeeds(
        search=seeds,
        confirmation=range(confirmation_start, confirmation_start + cap),
        budget=range(budget_start, budget_start + cap),
    )


def choose_level(requirement: Requirement, stored: Evidence | None, cap: int) -> float:
    """Choose the chance of a false claim.

    A scan that is given more seeds after it has answered gets only a small share of the significance level, since it is
    a repeated test. `stored` is what its folder holds already.
    """
    level = 1 - requirement.confidence
    if stored is None:
        return level
    answers = [line["answer"] for line in stored.history if line["part"] == ANSWER]
    earlier_caps = {read_most_seeds(answer, stored) for answer in answers} - {cap}
    if not earlier_caps:
        return level
    return level * SPARE_SHARE * later_share(len(earlier_caps))
