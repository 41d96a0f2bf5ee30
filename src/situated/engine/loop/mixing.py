"""Small groups as one, so that they share the cost of each step. Every arm gets the others' stages, switched off."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import ArmGroup
from situated.study.stack import running_order

_MOST_EPISODES = 160
"""Past this, a step's fixed cost is small, and more chunks keep more workers busy."""


def _kind(group: ArmGroup) -> Hashable:
    """What groups must agree on. Nothing of the user's own is run on an episode that does not have it."""
    arm = group.arms[0]
    if arm.watch or arm.runs_user_code:
        return id(group)
    inference = tuple(bound.structure for bound in arm.stages if bound.stage.phase == "inference")
    return group.controller, group.world, len(arm.switches), inference


def _padded(arms: Sequence[BoundArm]) -> Iterator[BoundArm]:
    found = {bound.structure: bound for arm in arms for bound in arm.stages}.values()
    ordered = sorted(found, key=lambda bound: running_order(bound.site.slot, bound.site.name, bound.stage))
    absent = {bound.structure: replace(bound, acts=False, is_absent=True) for bound in ordered}
    tuned = tuple(dict.fromkeys(name for arm in arms for name in arm.tuned))
    for arm in arms:
        stages = absent | {bound.structure: bound for bound in arm.stages}
        yield replace(arm, stages=tuple(stages.values()), tuned=tuned, unmixed=arm)


def mixed(groups: Sequence[ArmGroup], seeds: int) -> list[ArmGroup]:
    """The same arms in fewer groups, where each arm is to run on so many seeds."""
    packs: list[list[ArmGroup]] = []
    open_packs: dict[Hashable, list[ArmGroup]] = {}
    for group in groups:
        pack = open_packs.get(kind := _kind(group), [])
        if not pack or seeds * group.spec.tasks * sum(len(own.arms) for own in (*pack, group)) > _MOST_EPISODES:
            packs.append(pack := [])
            open_packs[kind] = pack
        pack.append(group)
    return [
        replace(pack[0], arms=list(_padded([arm for own in pack for arm in own.arms]))) if len(pack) > 1 else pack[0]
        for pack in packs
    ]
