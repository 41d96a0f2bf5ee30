"""A rig is one controller on arms that can share batches. A batch is some of its episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.arrays import Ints, State, per_lane
from situated.core.interfaces import Policy, Simulator
from situated.engine.gauge import Yardstick
from situated.engine.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Rig:
    controller: str
    policy: Policy
    world: Simulator
    yardstick: Yardstick
    arms: Sequence[Wiring]
    rule_function: Callable[[Any], Any] | None

    @property
    def runs_user_code(self) -> bool:
        return self.policy.runs_user_code or self.world.runs_user_code

    def batch(self, seeds: Sequence[int], positions: range) -> "Batch":
        """The episodes at `positions`, counting by arm, then task, then seed."""
        rest, seed = np.divmod(np.arange(positions.start, positions.stop), len(seeds))
        arm, task = np.divmod(rest, self.world.tasks)
        if isinstance(seeds, range):
            return Batch(self, arm, task, seeds.start + seed)
        return Batch(self, arm, task, np.array([seeds[place] for place in seed.tolist()], dtype=np.int64))


class Batch:
    def __init__(self, rig: Rig, arms: Ints, tasks: Ints, seeds: Ints) -> None:
        self.rig, self.arms, self.tasks, self.seeds = rig, arms, tasks, seeds
        present, self.wiring_of_lane = np.unique(arms, return_inverse=True)
        self.wirings = [rig.arms[arm] for arm in present.tolist()]

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, lanes: slice) -> "Batch":
        return Batch(self.rig, self.arms[lanes], self.tasks[lanes], self.seeds[lanes])

    def split(self, size: int) -> list["Batch"]:
        return [self[first : first + size] for first in range(0, len(self), size)] if len(self) > size else [self]

    def parameters(self, per_wiring: Sequence[State]) -> State:
        return per_lane(per_wiring, self.wiring_of_lane)

    def values(self, per_wiring: Sequence[Any]) -> Any:
        """One value, or one tuple of them, for each wiring, as an array with the lane last."""
        return np.array(per_wiring).T.take(self.wiring_of_lane, axis=-1)
