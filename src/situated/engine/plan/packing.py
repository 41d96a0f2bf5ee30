"""Packing the episodes of many small arms into few batches, as the rounds of a growing run need.

A family is some groups that can be merged. A pack is those of a family that are. All of it depends on the study alone.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.mixing import merge_groups, merging_key
from situated.evidence.format import Block

_MOST_GROUPS_TIMES_EPISODES = 8192
"""The limit on a vectorised pack. Every lane pays for every group's stages, and this is about what a batch costs."""
_MOST_LANES_STEPPED_SINGLY = 256
"""A world or a controller that takes no more lanes than this steps them one after another."""


class _Sizes(NamedTuple):
    """How many episodes a chunk should have, where they are slow enough to be worth sharing among workers."""

    fewest: int
    """Below this, a step's fixed cost outweighs what a second worker saves."""
    most: int


_ROBOT_SIZES = _Sizes(fewest=40, most=128)
_OTHER_SIZES = _Sizes(fewest=48, most=160)


class Stretch(NamedTuple):
    """Consecutive episodes of a group, which are numbered by arm, then by task, and then by the arm's own seeds."""

    group: ArmGroup
    episodes: range


def _sort_into_families(groups: Sequence[ArmGroup]) -> list[list[ArmGroup]]:
    families: dict[Hashable, list[ArmGroup]] = {}
    for group in groups:
        families.setdefault(merging_key(group), []).append(group)
    return list(families.values())


def _is_vectorised(group: ArmGroup) -> bool:
    """Say whether a further episode in a batch costs little, beside the batch itself."""
    limits = [group.spec.most_lanes, *(policy.most_lanes for policy in group.policies)]
    is_narrow = any(limit is not None and limit <= _MOST_LANES_STEPPED_SINGLY for limit in limits)
    return not is_narrow and all(policy.batched for policy in group.policies) and not group.rule_function


def count_episodes_by_arm(group: ArmGroup, block: Block) -> list[int]:
    """Count the episodes that a block has on each of a group's arms."""
    return [group.spec.tasks * len(block.seeds_of(arm.name)) for arm in group.arms]


def pack_groups(groups: Sequence[ArmGroup], block: Block) -> Iterator[list[ArmGroup]]:
    """Sort a block's groups into packs."""
    for family in _sort_into_families(groups):
        if not _is_vectorised(family[0]):
            yield family
            continue
        sizes = {group: sum(count_episodes_by_arm(group, block)) for group in family}
        pack: list[ArmGroup] = []
        episodes = 0
        for group in sorted(family, key=sizes.__getitem__):
            if pack and (len(pack) + 1) * (episodes + sizes[group]) > _MOST_GROUPS_TIMES_EPISODES:
                yield pack
                pack = []
                episodes = 0
            pack.append(group)
            episodes += sizes[group]
        yield pack


def count_stretches(group: ArmGroup, episodes: int, room: int) -> int:
    """Choose into how many chunks to cut some episodes of a group, of which one has `room` for so many."""
    needed = math.ceil(episodes / room)
    sizes = _ROBOT_SIZES if group.spec.robot else _OTHER_SIZES
    if _is_vectorised(group) or episodes < 2 * sizes.fewest:
        return needed
    count = max(needed, math.ceil(episodes / sizes.most))
    return min(episodes, count + count % 2)  # An even number keeps two workers equally busy.


def cut_pack(pack: Sequence[ArmGroup], block: Block, count: int) -> Iterator[Stretch]:
    """Cut a pack's episodes into `count` stretches of equal size. Each has the stages of its own arms alone."""
    names = [arm.name for group in pack for arm in group.arms]
    arm_starts = np.cumsum([0, *(size for group in pack for size in count_episodes_by_arm(group, block))])
    cuts = [int(arm_starts[-1]) * place // count for place in range(count + 1)]
    for first, stop in pairwise(cuts):
        first_arm = int(np.searchsorted(arm_starts, first, side="right")) - 1
        stop_arm = int(np.searchsorted(arm_starts, stop))
        present = set(names[first_arm:stop_arm])
        narrowed = [replace(group, arms=[arm for arm in group.arms if arm.name in present]) for group in pack]
        offset = int(arm_starts[first_arm])
        yield Stretch(merge_groups([group for group in narrowed if group.arms]), range(first - offset, stop - offset))


def merge_batches(batches: Sequence[EpisodeBatch]) -> list[EpisodeBatch]:
    """Put the episodes of some small batches into one batch for each family."""
    batch_of_group = {replace(batch.group, arms=batch.bound_arms): batch for batch in batches}
    merged = []
    for family in _sort_into_families(list(batch_of_group)):
        members = [batch_of_group[group] for group in family]
        first_arms = np.cumsum([0, *(len(group.arms) for group in family[:-1])])
        arms = [batch.arm_of_lane + first_arm for batch, first_arm in zip(members, first_arms, strict=True)]
        tasks = np.concatenate([batch.tasks for batch in members])
        seeds = np.concatenate([batch.seeds for batch in members])
        merged.append(EpisodeBatch(merge_groups(family), np.concatenate(arms), tasks, seeds))
    return merged
