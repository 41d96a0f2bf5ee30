"""The plan of a run: worlds and controllers opened, and arms bound and grouped."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from situated.core.component import Table, parse
from situated.core.errors import InputError, prefix_errors
from situated.core.lanes import Lanes
from situated.core.limits import MOST_EPISODES
from situated.engine.generators import restoring_generators
from situated.engine.loop.arm import BoundArm, BoundStage
from situated.engine.loop.batch import NO_HOOKS, ArmGroup, EpisodeBatch, Hooks
from situated.engine.plan.binder import Binder
from situated.engine.plan.fingerprints import Fingerprint, fingerprint_stack, fingerprint_world, merge_fingerprints
from situated.engine.plan.readings import ReadingProbe
from situated.engine.plan.sizing import lane_limit
from situated.engine.tables import step_bytes
from situated.evidence.format import EpisodeKey
from situated.evidence.repeatability import Repeatability
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.sources import Sources
from situated.scoring.targets import (
    TargetAfter,
    check_drawn_targets,
    check_holds,
    check_moving_targets,
    end_metrics_before_jumps,
)
from situated.study.arms import Arm
from situated.study.declaration import Declaration
from situated.study.seeds import DEFAULT_SEEDS
from situated.study.values import make_hashable_key
from situated.usercode.loading import UserCode
from situated.usercode.rule import load_rule
from situated.worlds.abilities import Scheduled
from situated.worlds.base import Setting, Simulator, exclude_from_sensing
from situated.worlds.drawn_targets import DrawnTarget
from situated.worlds.mujoco.messages import quiet_mujoco

_SMALL_STUDY_BYTES = 64 * 2**20
"""A study keeps all of its steps by default if they cannot take more than this."""

_ArmsByStructure = dict[tuple[Simulator, Hashable], list[BoundArm]]
"""Arms that can share batches, by their world and their structure."""


@contextmanager
def planning(study: Declaration, hooks: Hooks = NO_HOOKS, moved: Mapping[str, Path] | None = None) -> Iterator["Plan"]:
    """Make a study's plan, and keep its code loaded and its worlds open for the length of a `with` block.

    Args:
        study: The study.
        hooks: What is to watch its loops.
        moved: Where to find the files that the study names by another machine's paths.
    """
    with ExitStack() as cleanup:
        cleanup.enter_context(restoring_generators())
        cleanup.enter_context(quiet_mujoco())
        code = cleanup.enter_context(UserCode(study.folder, moved))
        with prefix_errors(study.file):
            plan = Plan(study, code, cleanup, hooks)
        yield plan


class Plan:
    """A study that is ready to run. `planning` makes one.

    Attributes:
        study: The study, with its times as steps and its rule fitted to the world.
        code: The user's code that it names.
        binders: One for each distinct world, since arms may change `world.kwargs`.
        worlds: The distinct worlds. The first is the reference's.
        spec: The spec of the reference's world.
        groups: Each controller, on each set of arms that can share batches.
        seeds: The seeds that each arm runs on.
        repeatability: By controller, what is known of how its episodes behave side by side.
        shared_after_trial: By controller, the hash of the user's object that all lanes share, after the spot checks.
        stood_for: The hashes of the code and files that the study names. Another process must find the same.
        added_arms: The changes of each arm that `add_arms` has added since, by name. Another process must add them too.
    """

    def __init__(self, study: Declaration, code: UserCode, cleanup: ExitStack, hooks: Hooks) -> None:
        self.study = study
        self.code = code
        self._cleanup = cleanup
        self._hooks = hooks
        self.binders: dict[Hashable, Binder] = {}
        self.added_arms: dict[str, Table] = {}

        self.study = self.convert_to_steps(study)  # This opens the worlds whose step periods it needs.
        arms_by_structure = self.bind_arms(self.study.arms)
        self.worlds = [binder.world for binder in self.binders.values()]
        self.spec = self.worlds[0].spec
        for requirement in self.study.requirements:
            requirement.task_number(list(self.study.tasks), self.spec.tasks)  # This refuses an unknown task.
        self._fit_rule_to_world()

        self.groups: list[ArmGroup] = []
        self.rule_fingerprint: Fingerprint = {}
        self.controller_fingerprints: dict[str, Fingerprint] = {}
        self._controller_files: dict[str, Fingerprint] = {}
        self._open_controllers(arms_by_structure)

        self.stack_fingerprint = fingerprint_stack((arms[0] for arms in arms_by_structure.values()), code)
        self.world_fingerprint = fingerprint_world(self.study, code)
        self.stood_for = self._what_names_stand_for()

        self.repeatability = {name: self._declared_repeatability(name) for name in self.study.controllers}
        self.shared_after_trial: dict[str, str] = {}
        self.seeds = self._declared_seeds
        if self.episodes > MOST_EPISODES:
            raise InputError(
                f"the study has {self.episodes:,} episodes, and the limit is {MOST_EPISODES:,}. Use fewer seeds."
            )

    def bind_arms(self, arms: Sequence[Arm]) -> _ArmsByStructure:
        """Bind some arms to their worlds, and sort them into those that can share batches."""
        arms_by_structure: _ArmsByStructure = {}
        for arm in arms:
            binder = self.binder(arm)
            with prefix_errors(arm.place):
                bound_arm = binder.bind(arm)
            arms_by_structure.setdefault((binder.world, bound_arm.structure), []).append(bound_arm)
        return arms_by_structure

    def _fit_rule_to_world(self) -> None:
        """Tell the success rule which channels are angles, and when the target jumps."""
        rule = self.study.rule.with_angles_of(self.spec)
        if target_after := self._target_schedule():
            rule = end_metrics_before_jumps(rule, target_after, self.spec.horizon)
        self.study = self.study.with_rule(rule)

    def _open_controllers(self, arms_by_structure: _ArmsByStructure) -> None:
        """Load the rule and open each controller in each world. This fills in `groups` and their fingerprints."""
        rule = self.study.rule
        needs = rule.needs()
        measures = {world: ErrorMeasure(needs, world.spec) for world in self.worlds}
        metrics = {world: rule.all_metrics(Sources(world.spec, measures[world])) for world in self.worlds}
        user_rule = load_rule(rule, self.code)
        self.rule_fingerprint = user_rule.fingerprint

        for name, controller in self.study.controllers.items():
            place = "controller" if name == "controller" else f"controllers.{name}"
            with prefix_errors(place):
                opened = {binder.world: binder.open(controller) for binder in self.binders.values()}
                reference_policy, _ = opened[self.worlds[0]]
                self._controller_files[name] = controller.fingerprint(self.code)
                self.controller_fingerprints[name] = {**self._controller_files[name], **reference_policy.identity}
            for (world, _), arms in arms_by_structure.items():
                policy, schedule = opened[world]
                group = ArmGroup(
                    controller=name,
                    policy=policy,
                    schedule=schedule,
                    world=world,
                    measure=measures[world],
                    arms=arms,
                    metrics=metrics[world],
                    rule_function=user_rule.ask,
                    keeps_images=self.study.images,
                    hooks=self._hooks,
                )
                self.groups.append(group)

    def _what_names_stand_for(self) -> Fingerprint:
        by_owner = [
            *self._controller_files.items(),
            ("world", self.world_fingerprint),
            ("stack", self.stack_fingerprint),
            ("success", self.rule_fingerprint),
        ]
        return merge_fingerprints(by_owner) | {"the world's registration": self.study.world.registration()}

    def _declared_repeatability(self, controller: str) -> Repeatability:
        """Give what is known of a controller's repeatability before any episode has run."""
        return Repeatability(
            remote=any(group.is_remote for group in self.groups if group.controller == controller),
            unseeded=self.spec.ignores_seeds,
            repeatable=not self.spec.ignores_seeds,
        )

    @property
    def _declared_seeds(self) -> Sequence[int]:
        return self.study.seeds or DEFAULT_SEEDS

    def _target_schedule(self) -> TargetAfter | None:
        """Give each task's target by step, if the reference's world moves it in a way that is known in advance."""
        world = self.worlds[0]
        if not isinstance(world, Scheduled):
            return None
        one_lane_per_task = Lanes(np.zeros(self.spec.tasks, np.int64), np.arange(self.spec.tasks))
        return partial(world.outline_after, lanes=one_lane_per_task)

    @property
    def drawn_targets(self) -> Mapping[int, DrawnTarget]:
        """The targets that differ by seed, by the numbers of their tasks."""
        world = self.worlds[0]
        if not isinstance(world, Scheduled):
            return {}
        return world.drawn_targets()

    def check_rule(self) -> None:
        """Refuse a rule that would mislead. Episodes that are only fitted, or run again, are not judged by it."""
        with prefix_errors(self.study.file):
            for world in self.worlds:
                self.study.rule.check_world(world.spec)
            if self.drawn_targets:
                check_drawn_targets(self.study.rule)
            if target_after := self._target_schedule():
                check_moving_targets(self.study.rule, target_after, self.spec.horizon)
                check_holds(self.study.rule, target_after, self.spec)

    def convert_to_steps(self, study: Declaration) -> Declaration:
        """Turn the times in a study into steps, by the step period of each arm's world."""
        return study.convert_to_steps(lambda arm: self.binder(arm).world.spec.clock)

    def binder(self, arm: Arm) -> Binder:
        """Give the binder of an arm's world. The world is opened if no earlier arm has had it."""
        key = make_hashable_key(arm.stack.world_kwargs)
        if key not in self.binders:
            self.binders[key] = self._open_world(arm)
            self._cleanup.callback(self.binders[key].close)
        return self.binders[key]

    def _open_world(self, arm: Arm) -> Binder:
        """Open the study's world with the arm's own `world.kwargs`, and make a binder for it."""
        study = self.study
        world = study.world
        kwargs = arm.stack.world_kwargs
        place = arm.place if kwargs else "world"
        with prefix_errors(place):
            if kwargs:
                keys = world.to_table()
                merged_kwargs = keys.get("kwargs", {}) | kwargs
                world = parse(type(world), keys | {"kwargs": merged_kwargs}, "world")
            setting = Setting(
                code=self.code,
                declared_horizon=study.horizon,
                seeds=self._declared_seeds,
                renders=self._hooks.camera is not None,
                reads_info=study.rule.reads_info(),
                tasks=study.tasks,
                signals=study.rule.signals(),
                judges_state=study.rule.reads_states(),
            )
            simulator = world.open(setting)
            exclude_from_sensing(simulator, world.not_sensors)
        probe = ReadingProbe(simulator, self._declared_seeds, sensors_are_declared=world.not_sensors is not None)
        return Binder(simulator, self.code, probe, study.rule.needs())

    def bound_stages(self) -> Iterator[BoundStage]:
        """Give each distinct stage of any arm, and none that was bound only for a trial."""
        in_use = {bound for group in self.groups for arm in group.arms for bound in arm.stages}
        return (bound for binder in self.binders.values() for bound in binder.stages.values() if bound in in_use)

    def remember(self, known: Mapping[str, Repeatability]) -> None:
        """Merge in what an earlier run of the study, or another process, has found out about each controller."""
        for name in self.repeatability.keys() & known.keys():
            self.repeatability[name].merge(known[name])

    def choose_seeds(self) -> None:
        """Set `seeds`. Unless the study gives them, one is enough if nothing is random."""
        is_random = (
            any(not world.spec.deterministic for world in self.worlds)
            or any(arm.random for group in self.groups for arm in group.arms)
            or any(repeatability.random for repeatability in self.repeatability.values())
        )
        if self.study.seeds or is_random:
            self.seeds = self._declared_seeds
        else:
            self.seeds = range(1)

    def count_episodes(self, group: ArmGroup) -> int:
        """Count a group's episodes."""
        return len(group.arms) * group.spec.tasks * len(self.seeds)

    @cached_property
    def _episodes_per_seed(self) -> int:
        return sum(len(group.arms) * group.spec.tasks for group in self.groups)

    @property
    def episodes(self) -> int:
        """How many episodes the whole study has."""
        return self._episodes_per_seed * len(self.seeds)

    @property
    def keeps_all_steps(self) -> bool:
        """Whether the steps of every episode are stored."""
        if self.study.record != "auto":
            return self.study.record == "steps"
        return sum(self.count_episodes(group) * episode_bytes(group) for group in self.groups) <= _SMALL_STUDY_BYTES

    def most_lanes(self, group: ArmGroup, *, keeps_steps: bool) -> int:
        """Work out how many of a group's episodes may be in flight at once. It depends on the study alone."""
        if keeps_steps or group.rule_function:
            return lane_limit(group, episode_bytes(group), self.study.lanes)
        return lane_limit(group, step_bytes(group), self.study.lanes)

    def gather_batches(self, keys: Sequence[EpisodeKey]) -> Iterator[tuple[list[EpisodeKey], EpisodeBatch]]:
        """Gather episodes into one batch for each group, to be run again and not scored. Each comes with its keys."""
        for group in self.groups:
            arm_indices = {arm.name: index for index, arm in enumerate(group.arms)}
            group_keys = [key for key in keys if key.controller == group.controller and key.arm in arm_indices]
            if not group_keys:
                continue
            rows = [(arm_indices[key.arm], key.task, key.seed) for key in group_keys]
            arms, tasks, seeds = np.array(rows).T.copy()
            yield group_keys, EpisodeBatch(group.without_scoring(), arms, tasks, seeds)


def episode_bytes(group: ArmGroup) -> int:
    """Work out the most memory that one episode's steps can take."""
    return group.spec.horizon * step_bytes(group)
