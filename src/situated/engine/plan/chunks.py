"""Cutting a plan's episodes into chunks. They depend on the study alone, never on the machine or its workers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.mixing import mixed
from situated.engine.plan.plan import BATCH_BYTES, Plan, episode_bytes
from situated.evidence.format import Block, EpisodeKey

_FEWEST_EPISODES = 32
_ARMS_SHARING_DRAWS = 8  # paired arms in one batch need each random draw only once


@dataclass(frozen=True)
class Chunk:
    """What is committed together: the same episodes on each of some arms."""

    name: str
    block: Block
    group: ArmGroup
    arms: range
    episodes: range
    lanes: int

    def __len__(self) -> int:
        return len(self.arms) * len(self.episodes)

    def batch(self) -> EpisodeBatch:
        return self.group.batch(self.block.seeds, self.arms, self.episodes)

    @property
    def holds(self) -> dict[str, Any]:
        """Its episodes, as the ledger states them. Arms and episodes are numbered within the block."""
        arms = [self.block.places[self.group.arms[arm].name] for arm in self.arms]
        episodes = [self.episodes.start, self.episodes.stop]
        return {"block": self.block.number, "controller": self.group.controller, "arms": arms, "episodes": episodes}


def _groups(plan: Plan, block: Block) -> list[ArmGroup]:
    """The plan's groups as they would be if the block's arms were all that the study had."""
    place = block.places
    own = (
        sorted((arm for arm in group.arms if arm.name in place), key=lambda arm: place[arm.name])
        for group in plan.groups
    )
    groups = [replace(group, arms=arms) for group, arms in zip(plan.groups, own, strict=True) if arms]
    controllers = list(plan.study.controllers)
    groups.sort(key=lambda group: (controllers.index(group.controller), place[group.arms[0].name]))
    return mixed(groups, len(block.seeds)) if plan.study.stop_early else groups  # whose blocks have few seeds


def chunks_of(plan: Plan, block: Block) -> Iterator[Chunk]:
    number = 0
    for group in _groups(plan, block):
        lanes = plan.most_lanes(group, keeps_steps=block.all_steps)
        fewest = min(_FEWEST_EPISODES, BATCH_BYTES // episode_bytes(group) if block.all_steps else math.inf)
        size = lanes * max(1, math.ceil(fewest / lanes))
        per_arm = group.spec.tasks * len(block.seeds)
        width = min(len(group.arms), size, max(_ARMS_SHARING_DRAWS, size // per_arm))
        for arms in _cut(len(group.arms), width):
            for episodes in _cut(per_arm, size // len(arms)):
                yield Chunk(f"{block.number}-{number:06d}", block, group, arms, episodes, lanes)
                number += 1


def original_batch(plan: Plan, blocks: Sequence[Block], key: EpisodeKey) -> tuple[EpisodeBatch, int]:
    """The batch that the run gave this episode, and its lane there."""
    block = next(block for block in blocks if key.arm in block.places and key.seed in block.seeds)
    episode = key.task * len(block.seeds) + block.seeds.index(key.seed)
    for chunk in chunks_of(plan, block):
        names = [chunk.group.arms[arm].name for arm in chunk.arms]
        if chunk.group.controller == key.controller and key.arm in names and episode in chunk.episodes:
            which, lane = divmod(
                names.index(key.arm) * len(chunk.episodes) + chunk.episodes.index(episode), chunk.lanes
            )
            return chunk.batch().split(chunk.lanes)[which], lane
    raise AssertionError("the chunks of a block cover it")


def _cut(count: int, size: int) -> Iterator[range]:
    return (range(first, min(first + size, count)) for first in range(0, count, size))
