"""Merging small groups, so that they share the cost of each step. Every arm gets the others' stages, switched off."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import ArmGroup
from situated.study.stack import running_order

_MOST_EPISODES = 160
"""The most episodes to merge. Past this, a step's fixed cost is small, and more chunks keep more workers busy."""


def merge_small_groups(groups: Sequence[ArmGroup], seed_count: int) -> list[ArmGroup]:
    """Put the same arms into fewer groups, given that each arm is to run on `seed_count` seeds."""
    packs: list[list[ArmGroup]] = []
    latest_packs: dict[Hashable, list[ArmGroup]] = {}
    for group in groups:
        key = merging_key(group)
        pack = latest_packs.get(key, [])
        arm_count = len(group.arms) + sum(len(member.arms) for member in pack)
        if not pack or seed_count * group.spec.tasks * arm_count > _MOST_EPISODES:
            pack = []
            packs.append(pack)
            latest_packs[key] = pack
        pack.append(group)
    return [merge_groups(pack) for pack in packs]


def merging_key(group: ArmGroup) -> Hashable:
    """Give what groups must agree on to be merged.

    A group with a monitor or the user's code agrees with no other. So nothing of the user's own is run on an episode
    that does not have it. Nor does one whose episodes run alone.
    """
    arm = group.arms[0]
    if arm.bound_monitor or arm.runs_user_code or arm.runs_alone:
        return id(group)
    inference = tuple(bound.structure for bound in arm.stages if bound.stage.phase == "inference")
    return group.controller, group.world, len(arm.switches), inference


def merge_groups(groups: Sequence[ArmGroup]) -> ArmGroup:
    """Make one group of some that agree in their `merging_key`."""
    if len(groups) == 1:
        return groups[0]
    arms = [arm for group in groups for arm in group.arms]
    return replace(groups[0], arms=_pad_with_absent_stages(arms))


def _pad_with_absent_stages(arms: Sequence[BoundArm]) -> list[BoundArm]:
    """Give all the arms one structure, by adding to each the stages that only others have."""
    by_structure = {bound.structure: bound for arm in arms for bound in arm.stages}
    ordered = sorted(
        by_structure.values(), key=lambda bound: running_order(bound.site.slot, bound.site.name, bound.stage)
    )
    absent = {bound.structure: replace(bound, acts=False, is_absent=True) for bound in ordered}
    tuned = tuple(dict.fromkeys(name for arm in arms for name in arm.tuned))

    padded = []
    for arm in arms:
        present = {bound.structure: bound for bound in arm.stages}
        stages = absent | present
        padded.append(replace(arm, stages=tuple(stages.values()), tuned=tuned, unmixed=arm))
    return padded
