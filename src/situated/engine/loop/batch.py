"""Groups and batches. A group is one controller on arms that can run together, and a batch is some of its episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Floats, Ints
from situated.core.keyed import derive_robot_seeds
from situated.core.spec import WorldSpec
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.drawing import Variants, draw_variants
from situated.engine.loop.schedule import ActionSchedule
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric
from situated.scoring.metrics.named import Windowed
from situated.worlds.base import Simulator


class Hooks(NamedTuple):
    """The callbacks by which whoever made a plan watches its loops."""

    on_step: Callable[[], None] | None = None
    """Called after every step. A worker uses it to show that nothing hangs."""
    camera: Callable[[Any], None] | None = None
    """Called with the `Renderable` world at each state that a lone episode passes through."""


NO_HOOKS = Hooks()


@dataclass(frozen=True, eq=False)
class ArmGroup:
    """One controller in one world, on arms that differ only in values and so can share batches."""

    controller: str
    """The controller's name in the study."""
    policy: Policy
    schedule: ActionSchedule
    world: Simulator
    measure: ErrorMeasure
    arms: Sequence[BoundArm]
    metrics: Sequence[Metric] = ()
    rule_function: Callable[[Any, Any], Any] | None = None
    """Adds to episode rows what the user's own rule and metrics make of their steps."""
    keeps_images: bool = False
    """Whether the image channels of states and readings are stored."""
    hooks: Hooks = NO_HOOKS

    @property
    def spec(self) -> WorldSpec:
        return self.world.spec

    @property
    def runs_user_code(self) -> bool:
        return self.policy.runs_user_code or self.spec.runs_user_code or self.arms[0].runs_user_code

    @property
    def policies(self) -> list[Policy]:
        """The operator's fallback, if there is one, and then the controller."""
        fallback = self.arms[0].fallback
        if fallback is None:
            return [self.policy]
        return [fallback, self.policy]

    @property
    def is_remote(self) -> bool:
        """Whether any of its policies is a server that takes no seed."""
        return any(policy.remote for policy in self.policies)

    def without_scoring(self) -> "ArmGroup":
        """Copy it without the study's metrics and rule function, for episodes that are run again for their steps."""
        metrics = [metric for metric in self.metrics if not isinstance(metric, Windowed)]
        return replace(self, metrics=metrics, rule_function=None)

    def start_afresh(self) -> None:
        """Close the environments and controller instances that are kept for reuse, so that new ones are made."""
        self.world.close()
        for policy in self.policies:
            policy.close()

    def batch(self, seeds: Sequence[int], arms: range, episodes: range) -> "EpisodeBatch":
        """Make a batch of the same episodes on each of some arms.

        Args:
            seeds: All the seeds that an arm runs on.
            arms: Indices into the group's arms.
            episodes: Indices into an arm's episodes, which are numbered by task and then by seed.
        """
        tasks, seed_indices = np.divmod(np.arange(episodes.start, episodes.stop), len(seeds))
        if isinstance(seeds, range):
            episode_seeds = seeds.start + seed_indices
        else:
            episode_seeds = np.array([seeds[index] for index in seed_indices.tolist()])
        return EpisodeBatch(
            self,
            arms=np.repeat(arms, len(episodes)),
            tasks=np.tile(tasks, len(arms)),
            seeds=np.tile(episode_seeds, len(arms)),
        )


class EpisodeBatch:
    """Episodes of one group that run side by side, one in each lane.

    Attributes:
        group: The group that they belong to.
        arms: Each episode's index in `group.arms`.
        tasks: Each episode's task.
        seeds: Each episode's seed.
        bound_arms: The arms that have an episode in the batch.
        arm_of_lane: Each episode's index in `bound_arms`.
        world_seeds: What starts each episode's world and keys its draws. It is the episode's seed, except on an arm
            with its own draws.
    """

    def __init__(self, group: ArmGroup, arms: Ints, tasks: Ints, seeds: Ints) -> None:
        self.group = group
        self.arms = arms
        self.tasks = tasks
        self.seeds = seeds
        present_arms, self.arm_of_lane = np.unique(arms, return_inverse=True)
        self.bound_arms: list[BoundArm] = [group.arms[arm] for arm in present_arms.tolist()]
        self.world_seeds = seeds
        if any(arm.own_draws is not None for arm in self.bound_arms):
            own_draws = self.values([arm.own_draws or 0 for arm in self.bound_arms])
            self.world_seeds = np.where(own_draws > 0, derive_robot_seeds(seeds, own_draws), seeds)

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, lanes: slice | Ints) -> "EpisodeBatch":
        return EpisodeBatch(self.group, self.arms[lanes], self.tasks[lanes], self.seeds[lanes])

    def split(self, size: int) -> list["EpisodeBatch"]:
        """Cut it, in order, into batches of at most `size` episodes."""
        if len(self) <= size:
            return [self]
        return [self[first : first + size] for first in range(0, len(self), size)]

    @cached_property
    def stages(self) -> list[Variants[BoundStage]]:
        """Each stage, in running order, with the values that each lane's arm gives it or draws for it."""
        stages = []
        for by_arm in zip(*(arm.stages for arm in self.bound_arms), strict=True):
            by_arm_with_draws = [_without_idle_draws(bound) for bound in by_arm]
            stages.append(draw_variants(by_arm_with_draws, self.arm_of_lane, self.world_seeds, self.tasks))
        return stages

    @cached_property
    def monitors(self) -> Variants[BoundMonitor]:
        """Each lane's monitor and operator. There are none if its arms have none."""
        by_arm = [arm.bound_monitor for arm in self.bound_arms if arm.bound_monitor]
        return draw_variants(by_arm, self.arm_of_lane, self.world_seeds, self.tasks)

    def sensor_delays(self) -> Ints:
        """Give each lane's largest total delay of any channel of the reading, in steps."""
        delays: Ints = self.values([arm.sensor_delay for arm in self.bound_arms])
        if not any(arm.draws_sensor_delay for arm in self.bound_arms):
            return delays
        totals = np.zeros((self.group.spec.reading.width, len(self)))
        for variants in self.stages:
            if variants.parts[0].site.slot == "sensor" and any(bound.lateness.any() for bound in variants.parts):
                totals += variants.values(lambda bound: bound.lateness * (not bound.is_absent))
        return np.asarray(totals.max(axis=0), np.int64)

    def switches(self) -> Floats:
        """Give the fractions of a step at which each lane's delayed commands arrive, as (switches, lanes)."""
        switches: Floats = self.values([arm.switches for arm in self.bound_arms])
        if not len(switches) or not any(arm.drawings for arm in self.bound_arms):
            return switches
        delays = [variants for variants in self.stages if any(bound.arrivals for bound in variants.parts)]
        for lane in range(len(self)):
            stages = [variants.parts[variants.part_of_lane[lane]] for variants in delays]
            shares = sorted({share for bound in stages if not bound.is_absent for share in bound.arrivals})
            # An episode that has drawn fewer gets switches at the step's very start, before which nothing acts.
            switches[:, lane] = [0.0] * (len(switches) - len(shares)) + shares
        return switches

    def values(self, per_arm: Sequence[Any]) -> Any:
        """Turn one value, or one tuple of them, for each of the `bound_arms` into an array with the lane last."""
        return np.array(per_arm).T.take(self.arm_of_lane, axis=-1)


def _without_idle_draws(bound: BoundStage) -> BoundStage:
    """Keep a stage that only holds another's place from drawing, since its variants would not be absent."""
    if bound.is_absent and bound.drawing:
        return replace(bound, drawing=None)
    return bound
