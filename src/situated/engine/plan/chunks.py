"""Cutting a plan's episodes into chunks. They depend on the study alone, never on the machine or its workers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.mixing import merge_groups, merge_small_groups
from situated.engine.plan.packing import count_episodes_by_arm, count_stretches, cut_pack, pack_groups
from situated.engine.plan.plan import Plan, episode_bytes
from situated.engine.plan.sizing import BATCH_BYTES
from situated.evidence.format import Block, EpisodeKey
from situated.evidence.lines import Holds

_FEWEST_EPISODES = 32
"""A chunk has room for at least this many episodes, even if fewer run at once, unless their steps would not fit."""
_ARMS_SHARING_DRAWS = 8
"""A chunk spans at least this many arms if it can, since paired arms in one batch need each random draw only once."""


@dataclass(frozen=True)
class Chunk:
    """What is committed to the evidence together: the same episodes on each of some arms."""

    name: str
    block: Block
    group: ArmGroup
    arms: range
    """Indices into the group's arms."""
    episodes: range
    """Indices into an arm's episodes in the block, which are numbered by task and then by seed."""
    lanes: int
    """How many of its episodes may be in flight at once."""

    def __len__(self) -> int:
        return len(self.arms) * len(self.episodes)

    def batch(self) -> EpisodeBatch:
        """Make a batch of all its episodes."""
        return self.group.batch(self.block.seeds, self.arms, self.episodes)

    def find_place(self, key: EpisodeKey) -> int | None:
        """Find an episode of its block, on one of its arms, among its own. Give None if another chunk has it."""
        episode = self._number_within_arm(key)
        if episode not in self.episodes:
            return None
        return self.arm_names.index(key.arm) * len(self.episodes) + self.episodes.index(episode)

    def _number_within_arm(self, key: EpisodeKey) -> int:
        seeds = self.block.seeds_of(key.arm)
        return key.task * len(seeds) + seeds.index(key.seed)

    @property
    def arm_names(self) -> list[str]:
        return [self.group.arms[arm].name for arm in self.arms]

    @property
    def holds(self) -> Holds:
        """Its episodes, as the ledger states them. Arms and episodes are numbered within the block."""
        return {
            "block": self.block.number,
            "controller": self.group.controller,
            "arms": [self.block.places[name] for name in self.arm_names],
            "episodes": [self.episodes.start, self.episodes.stop],
        }


class RaggedChunk(Chunk):
    """A chunk of a block whose arms have seeds of their own. Its `episodes` run on from one arm to the next."""

    def __len__(self) -> int:
        return len(self.episodes)

    def batch(self) -> EpisodeBatch:
        seeds_by_arm = [self.block.seeds_of(name) for name in self.arm_names]
        seed_counts = np.array([len(seeds) for seeds in seeds_by_arm])
        all_seeds = np.array([seed for seeds in seeds_by_arm for seed in seeds], np.int64)
        seed_starts = np.cumsum(seed_counts) - seed_counts
        episode_starts = self.group.spec.tasks * seed_starts

        episodes = np.arange(self.episodes.start, self.episodes.stop)
        arms = np.searchsorted(episode_starts, episodes, side="right") - 1
        tasks, seed_places = np.divmod(episodes - episode_starts[arms], seed_counts[arms])
        return EpisodeBatch(self.group, arms, tasks, all_seeds[seed_starts[arms] + seed_places])

    def find_place(self, key: EpisodeKey) -> int | None:
        on_earlier_arms = sum(count_episodes_by_arm(self.group, self.block)[: self.arm_names.index(key.arm)])
        episode = on_earlier_arms + self._number_within_arm(key)
        if episode not in self.episodes:
            return None
        return self.episodes.index(episode)


def cut_into_chunks(plan: Plan, block: Block) -> Iterator[Chunk]:
    """Cut a block of the plan's episodes into chunks, in the order in which they are numbered."""
    if block.seeds_by_arm is None:
        return _cut_even_block(plan, block)
    return _cut_ragged_block(plan, block)


def _cut_ragged_block(plan: Plan, block: Block) -> Iterator[Chunk]:
    number = 0
    for pack in pack_groups(_groups_in_block(plan, block), block):
        merged = merge_groups(pack)
        lanes = plan.most_lanes(merged, keeps_steps=block.all_steps)
        size = sum(count_episodes_by_arm(merged, block))
        count = count_stretches(merged, size, room=_chunk_size(merged, block, lanes))
        stretches = cut_pack(pack, block, count) if count > 1 else [(merged, range(size))]
        for group, episodes in stretches:
            yield RaggedChunk(_name_chunk(block, number), block, group, range(len(group.arms)), episodes, lanes)
            number += 1


def _name_chunk(block: Block, number: int) -> str:
    return f"{block.number}-{number:06d}"


def _cut_even_block(plan: Plan, block: Block) -> Iterator[Chunk]:
    groups = _groups_in_block(plan, block)
    if plan.study.stop_early:  # The blocks of such a study have few seeds.
        groups = merge_small_groups(groups, len(block.seeds))
    number = 0
    for group in groups:
        lanes = plan.most_lanes(group, keeps_steps=block.all_steps)
        size = _chunk_size(group, block, lanes)
        episodes_per_arm = group.spec.tasks * len(block.seeds)
        arms_that_fit_whole = size // episodes_per_arm
        arms_per_chunk = min(len(group.arms), size, max(_ARMS_SHARING_DRAWS, arms_that_fit_whole))
        for arms in _consecutive_ranges(len(group.arms), arms_per_chunk):
            for episodes in _consecutive_ranges(episodes_per_arm, size // len(arms)):
                yield Chunk(_name_chunk(block, number), block, group, arms, episodes, lanes)
                number += 1


def find_original_batch(plan: Plan, blocks: Sequence[Block], key: EpisodeKey) -> tuple[EpisodeBatch, int]:
    """Find the batch that the run gave an episode, and its lane there."""
    block = next(block for block in blocks if key.arm in block.places and key.seed in block.seeds_of(key.arm))
    for chunk in cut_into_chunks(plan, block):
        if chunk.group.controller != key.controller or key.arm not in chunk.arm_names:
            continue
        place = chunk.find_place(key)
        if place is not None:
            batch_index, lane = divmod(place, chunk.lanes)
            return chunk.batch().split(chunk.lanes)[batch_index], lane
    raise AssertionError("the chunks of a block cover it")


def _groups_in_block(plan: Plan, block: Block) -> list[ArmGroup]:
    """Give the plan's groups as they would be if the block's arms were all that the study had."""
    places = block.places
    groups = []
    for group in plan.groups:
        arms = [arm for arm in group.arms if arm.name in places]
        if arms:
            arms.sort(key=lambda arm: places[arm.name])
            groups.append(replace(group, arms=arms))
    controllers = list(plan.study.controllers)
    groups.sort(key=lambda group: (controllers.index(group.controller), places[group.arms[0].name]))
    return groups


def _chunk_size(group: ArmGroup, block: Block, lanes: int) -> int:
    """Work out the most episodes that a chunk may have, which is a whole number of batches of `lanes`."""
    fewest = _FEWEST_EPISODES
    if block.all_steps:
        fewest = min(fewest, BATCH_BYTES // episode_bytes(group))
    return lanes * max(1, math.ceil(fewest / lanes))


def _consecutive_ranges(count: int, size: int) -> Iterator[range]:
    """Cut `range(count)` into ranges of `size`. The last may be shorter."""
    for first in range(0, count, size):
        yield range(first, min(first + size, count))
