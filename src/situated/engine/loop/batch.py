"""A rig is one controller on arms that can share batches. A batch is some of its episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.arrays import Ints, State, per_lane
from situated.core.keyed import own_seeds
from situated.engine.loop.schedule import Pace
from situated.engine.plan.binder import Wiring
from situated.scoring.error import Yardstick
from situated.worlds.base import Policy, Simulator


@dataclass(frozen=True, eq=False)
class Rig:
    controller: str
    policy: Policy
    pace: Pace
    world: Simulator
    yardstick: Yardstick
    arms: Sequence[Wiring]
    rule_function: Callable[[Any], Any] | None = None
    keeps_images: bool = False

    @property
    def runs_user_code(self) -> bool:
        return self.policy.runs_user_code or self.world.runs_user_code or self.arms[0].runs_user_code

    @property
    def policies(self) -> list[Policy]:
        """The controller, after any fallback."""
        return [*filter(None, [self.arms[0].fallback]), self.policy]

    @property
    def is_remote(self) -> bool:
        return any(policy.remote for policy in self.policies)

    def start_afresh(self) -> None:
        """Forget the environments and controller instances that are kept for reuse."""
        self.world.close()
        for policy in self.policies:
            policy.close()

    def batch(self, seeds: Sequence[int], arms: range, episodes: range) -> "Batch":
        """The same episodes on each of some arms. An arm's episodes are numbered by task, then seed."""
        task, place = np.divmod(np.arange(episodes.start, episodes.stop), len(seeds))
        seed = seeds.start + place if isinstance(seeds, range) else np.array([seeds[each] for each in place.tolist()])
        return Batch(self, np.repeat(arms, len(episodes)), np.tile(task, len(arms)), np.tile(seed, len(arms)))


class Batch:
    def __init__(self, rig: Rig, arms: Ints, tasks: Ints, seeds: Ints) -> None:
        self.rig, self.arms, self.tasks, self.seeds = rig, arms, tasks, seeds
        present, self.wiring_of_lane = np.unique(arms, return_inverse=True)
        self.wirings = [rig.arms[arm] for arm in present.tolist()]
        self.world_seeds = seeds
        """What starts the world and keys the draws. It is the episode's seed, except on an arm with its own draws."""
        if any(wiring.own_draws is not None for wiring in self.wirings):
            apart = self.values([wiring.own_draws or 0 for wiring in self.wirings])
            self.world_seeds = np.where(apart > 0, own_seeds(seeds, apart), seeds)

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, lanes: slice | Ints) -> "Batch":
        return Batch(self.rig, self.arms[lanes], self.tasks[lanes], self.seeds[lanes])

    def split(self, size: int) -> list["Batch"]:
        return [self[first : first + size] for first in range(0, len(self), size)] if len(self) > size else [self]

    def parameters(self, per_wiring: Sequence[State]) -> State:
        return per_lane(per_wiring, self.wiring_of_lane)

    def values(self, per_wiring: Sequence[Any]) -> Any:
        """One value, or one tuple of them, for each wiring, as an array with the lane last."""
        return np.array(per_wiring).T.take(self.wiring_of_lane, axis=-1)
