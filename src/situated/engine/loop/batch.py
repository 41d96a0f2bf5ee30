"""A group is one controller on arms that can share batches. A batch is some of its episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Ints, State, per_lane
from situated.core.keyed import own_seeds
from situated.core.spec import WorldSpec
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.schedule import ActionSchedule
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.named import Windowed
from situated.worlds.base import Simulator


class Hooks(NamedTuple):
    """How whoever made the plan watches its loops."""

    on_step: Callable[[], None] | None = None
    """A worker uses it to show that nothing hangs."""
    camera: Callable[[Any], None] | None = None
    """Handed the `Renderable` world at each state that a lone episode passes through."""


NO_HOOKS = Hooks()


@dataclass(frozen=True, eq=False)
class ArmGroup:
    controller: str
    policy: Policy
    schedule: ActionSchedule
    world: Simulator
    measure: ErrorMeasure
    arms: Sequence[BoundArm]
    metrics: Sequence[Metric] = ()
    rule_function: Callable[[Any, Any], Any] | None = None
    """Adds to episode rows what the user's own rule and metrics make of their steps."""
    keeps_images: bool = False
    hooks: Hooks = NO_HOOKS

    @property
    def spec(self) -> WorldSpec:
        return self.world.spec

    @property
    def runs_user_code(self) -> bool:
        return self.policy.runs_user_code or self.spec.runs_user_code or self.arms[0].runs_user_code

    @property
    def policies(self) -> list[Policy]:
        """The controller, after any fallback."""
        return [*filter(None, [self.arms[0].fallback]), self.policy]

    @property
    def is_remote(self) -> bool:
        return any(policy.remote for policy in self.policies)

    def unscored(self) -> "ArmGroup":
        """Without the study's metrics and rule function, for episodes that are run again only for their steps."""
        return replace(
            self, metrics=[metric for metric in self.metrics if not isinstance(metric, Windowed)], rule_function=None
        )

    def start_afresh(self) -> None:
        """Forget the environments and controller instances that are kept for reuse."""
        self.world.close()
        for policy in self.policies:
            policy.close()

    def batch(self, seeds: Sequence[int], arms: range, episodes: range) -> "EpisodeBatch":
        """The same episodes on each of some arms. An arm's episodes are numbered by task, then seed."""
        task, place = np.divmod(np.arange(episodes.start, episodes.stop), len(seeds))
        seed = seeds.start + place if isinstance(seeds, range) else np.array([seeds[index] for index in place.tolist()])
        return EpisodeBatch(self, np.repeat(arms, len(episodes)), np.tile(task, len(arms)), np.tile(seed, len(arms)))


class EpisodeBatch:
    def __init__(self, group: ArmGroup, arms: Ints, tasks: Ints, seeds: Ints) -> None:
        self.group, self.arms, self.tasks, self.seeds = group, arms, tasks, seeds
        present, self.arm_of_lane = np.unique(arms, return_inverse=True)
        self.bound_arms = [group.arms[arm] for arm in present.tolist()]
        self.world_seeds = seeds
        """What starts the world and keys the draws. It is the episode's seed, except on an arm with its own draws."""
        if any(arm.own_draws is not None for arm in self.bound_arms):
            apart = self.values([arm.own_draws or 0 for arm in self.bound_arms])
            self.world_seeds = np.where(apart > 0, own_seeds(seeds, apart), seeds)

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, lanes: slice | Ints) -> "EpisodeBatch":
        return EpisodeBatch(self.group, self.arms[lanes], self.tasks[lanes], self.seeds[lanes])

    def split(self, size: int) -> list["EpisodeBatch"]:
        return [self[first : first + size] for first in range(0, len(self), size)] if len(self) > size else [self]

    def parameters(self, per_arm: Sequence[State]) -> State:
        return per_lane(per_arm, self.arm_of_lane)

    def values(self, per_arm: Sequence[Any]) -> Any:
        """One value, or one tuple of them, for each arm, as an array with the lane last."""
        return np.array(per_arm).T.take(self.arm_of_lane, axis=-1)
