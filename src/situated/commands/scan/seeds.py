"""How many seeds a scan may spend, and the chance of a false claim that it may take with them."""

from collections.abc import Sequence
from dataclasses import replace

from situated.analysis.older.scans import read_most_seeds
from situated.analysis.requirements import Requirement
from situated.core.limits import LARGEST_SEED
from situated.engine.plan.plan import Plan
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.search.standard import CHEAP, DEAR, Effort, discount_level, make_room_for_a_pass


def choose_first_seed(declared: Sequence[int] | None) -> int:
    """Choose the first of a scan's seeds, which are consecutive. It is the study's, if that leaves room for them."""
    if not declared or declared[0] > LARGEST_SEED // 2:
        return 0
    return declared[0]


def choose_effort(plan: Plan, requirement: Requirement, declared: Sequence[int] | None) -> Effort:
    """Choose how many seeds each part of the search gets. It depends on the study alone, and never on the machine.

    Episodes are cheap where they run as whole arrays. One attempt may take as many seeds as are `declared`, or more.
    """
    group = plan.groups[0]
    is_wide = plan.most_lanes(group, keeps_steps=False) >= CHEAP.cap * group.spec.tasks
    is_cheap = is_wide and all(policy.batched for policy in group.policies) and not group.rule_function
    effort = CHEAP if is_cheap else DEAR
    cap = max(effort.cap, len(declared or ()))
    return replace(effort, cap=make_room_for_a_pass(cap, requirement.fewest_seeds(1, stops_early=True)))


def choose_level(requirement: Requirement, stored: Evidence | None, cap: int) -> float:
    """Choose the chance of a false claim.

    A scan that is given more seeds after it has answered gets only a small share of the significance level, since it is
    a repeated test. `stored` is what its folder holds already.
    """
    earlier_caps = set()
    if stored is not None:
        answers = [line["answer"] for line in stored.history if line["part"] == ANSWER]
        earlier_caps = {read_most_seeds(answer, stored) for answer in answers} - {cap}
    return discount_level(requirement.confidence, len(earlier_caps))
