"""The plan of a run: worlds and controllers opened, and arms bound and grouped."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from situated.core.component import parse
from situated.core.errors import InputError, located
from situated.core.lanes import Lanes
from situated.core.limits import MOST_EPISODES
from situated.engine.generators import generators_restored
from situated.engine.loop.arm import BoundArm, BoundStage
from situated.engine.loop.batch import NO_HOOKS, ArmGroup, EpisodeBatch, Hooks
from situated.engine.plan.binder import Binder
from situated.engine.plan.readings import ReadingProbe
from situated.engine.tables import step_bytes
from situated.evidence.format import EpisodeKey
from situated.evidence.repeatability import Repeatability
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.sources import Sources
from situated.scoring.targets import TargetAfter, check_moving_targets, ending_before_jumps
from situated.study.arms import Arm
from situated.study.declaration import Declaration
from situated.study.seeds import DEFAULT_SEEDS
from situated.study.values import key_of
from situated.usercode.loading import UserCode
from situated.usercode.rule import load_rule
from situated.worlds.abilities import Scheduled
from situated.worlds.base import Setting, Simulator, spare_channels
from situated.worlds.mujoco.messages import quiet_mujoco

_LANES = 32768
BATCH_BYTES = 64 * 2**20
_SMALL_STUDY_BYTES = 64 * 2**20


@contextmanager
def planning(study: Declaration, hooks: Hooks = NO_HOOKS, moved: Mapping[str, Path] | None = None) -> Iterator["Plan"]:
    """The study's plan, with its code loaded for the length of the block."""
    with ExitStack() as cleanup:
        cleanup.enter_context(generators_restored())
        cleanup.enter_context(quiet_mujoco())
        code = cleanup.enter_context(UserCode(study.folder, moved))
        with located(study.file):
            plan = Plan(study, code, cleanup, hooks)
        yield plan


class Plan:
    def __init__(self, study: Declaration, code: UserCode, cleanup: ExitStack, hooks: Hooks) -> None:
        self.study, self.code, self._cleanup, self._hooks = study, code, cleanup, hooks
        self.binders: dict[Hashable, Binder] = {}
        """One for each distinct world: arms may change `world.kwargs`."""
        groups: dict[tuple[Simulator, Hashable], list[BoundArm]] = {}
        self.study = study = self.in_steps(study)
        for arm in study.arms:
            binder = self.binder(arm)
            with located(arm.place):
                bound_arm = binder.bind(arm)
            groups.setdefault((binder.world, bound_arm.structure), []).append(bound_arm)
        self.worlds = [binder.world for binder in self.binders.values()]
        self.spec = self.worlds[0].spec
        """That of the reference's world."""
        for requirement in study.requirements:
            requirement.task_number(list(study.tasks), self.spec.tasks)
        rule = study.rule.with_angles_of(self.spec)
        if target_after := self._schedule():
            rule = ending_before_jumps(rule, target_after, self.spec.horizon)
        self.study = study = study.with_rule(rule)
        needs = rule.needs()
        measures = {world: ErrorMeasure(needs, world.spec) for world in self.worlds}
        metrics = {world: study.rule.all_metrics(Sources(world.spec, measures[world])) for world in self.worlds}
        own_rule = load_rule(study.rule, code)
        self.rule_fingerprint = own_rule.fingerprint
        self.groups: list[ArmGroup] = []
        self.controller_fingerprints, files = {}, {}
        for name, controller in study.controllers.items():
            with located("controller" if name == "controller" else f"controllers.{name}"):
                opened = {binder.world: binder.open(controller) for binder in self.binders.values()}
                files[name] = controller.fingerprint(code)
                self.controller_fingerprints[name] = {**files[name], **opened[self.worlds[0]][0].identity}
            self.groups += [
                ArmGroup(
                    name,
                    *opened[world],
                    world,
                    measures[world],
                    arms,
                    metrics[world],
                    own_rule.ask,
                    study.images,
                    hooks,
                )
                for (world, _), arms in groups.items()
            ]
        self.stack_fingerprint: dict[str, str] = {}
        for bound_arms in groups.values():
            for path, part in bound_arms[0].parts.items():
                self.stack_fingerprint |= {
                    f"{path}: {name}": value for name, value in part.fingerprint(code).items() if name != "object"
                }
        self.world_fingerprint = study.world.fingerprint(code)
        for task in study.tasks.values():
            self.world_fingerprint |= task.fingerprint(code)
        others = {"world": self.world_fingerprint, "stack": self.stack_fingerprint, "success": self.rule_fingerprint}
        self.stood_for = {
            f"{name} of the {owner}": value
            for owner, own in (*files.items(), *others.items())
            for name, value in own.items()
            if name != "object"
        } | {"the world's registration": study.world.registration()}
        """What the study's names stood for when it was planned. Another process must find the same."""
        self.repeatability = {
            name: Repeatability(
                remote=any(group.is_remote for group in self.groups if group.controller == name),
                unseeded=self.spec.ignores_seeds,
                repeatable=not self.spec.ignores_seeds,
            )
            for name in study.controllers
        }
        self.shared_after_trial: dict[str, str] = {}
        self.seeds: Sequence[int] = study.seeds or DEFAULT_SEEDS
        if self.episodes > MOST_EPISODES:
            raise InputError(
                f"the study has {self.episodes:,} episodes, and the limit is {MOST_EPISODES:,}. Use fewer seeds."
            )

    def _schedule(self) -> TargetAfter | None:
        world, tasks = self.worlds[0], self.spec.tasks
        if not isinstance(world, Scheduled):
            return None
        return partial(world.target_after, lanes=Lanes(np.zeros(tasks, np.int64), np.arange(tasks)))

    def check_rule(self) -> None:
        """Refuse a rule that would mislead. Episodes that are only fitted, or run again, are not judged by it."""
        with located(self.study.file):
            for world in self.worlds:
                self.study.rule.check_world(world.spec)
            if target_after := self._schedule():
                check_moving_targets(self.study.rule, target_after, self.spec.horizon)

    def in_steps(self, study: Declaration) -> Declaration:
        return study.in_steps(lambda arm: self.binder(arm).world.spec.clock)

    def binder(self, arm: Arm) -> Binder:
        world, kwargs = self.study.world, arm.stack.world_kwargs
        key = key_of(kwargs)
        if key not in self.binders:
            with located(arm.place if kwargs else "world"):
                if kwargs:
                    keys = world.declared()
                    world = parse(type(world), keys | {"kwargs": keys.get("kwargs", {}) | kwargs}, "world")
                simulator = world.open(
                    Setting(
                        self.code,
                        self.study.horizon,
                        self.study.seeds or DEFAULT_SEEDS,
                        self._hooks.camera is not None,
                        self.study.rule.reads_info(),
                        self.study.tasks,
                        self.study.rule.signals(),
                        self.study.rule.reads_states(),
                    )
                )
                spare_channels(simulator, world.not_sensors)
            seeds = self.study.seeds or DEFAULT_SEEDS
            probe = ReadingProbe(simulator, seeds, sensors_are_declared=world.not_sensors is not None)
            self.binders[key] = Binder(simulator, self.code, probe, self.study.rule.needs())
            self._cleanup.callback(self.binders[key].close)
        return self.binders[key]

    def bound_stages(self) -> Iterator[BoundStage]:
        """Each distinct stage of any arm."""
        return (bound for binder in self.binders.values() for bound in binder.stages.values())

    def remember(self, known: Mapping[str, Repeatability]) -> None:
        """Take on what an earlier run of the study, or another process, has found."""
        for name in self.repeatability.keys() & known.keys():
            self.repeatability[name].learn(known[name])

    def choose_seeds(self) -> None:
        """Unless the study says, one seed is enough if nothing is random."""
        random = (
            any(not world.spec.deterministic for world in self.worlds)
            or any(bound_arm.random for group in self.groups for bound_arm in group.arms)
            or any(repeatability.random for repeatability in self.repeatability.values())
        )
        self.seeds = self.study.seeds or (DEFAULT_SEEDS if random else range(1))

    def size(self, group: ArmGroup) -> int:
        return len(group.arms) * group.spec.tasks * len(self.seeds)

    @cached_property
    def _per_seed(self) -> int:
        return sum(len(group.arms) * group.spec.tasks for group in self.groups)

    @property
    def episodes(self) -> int:
        return self._per_seed * len(self.seeds)

    @property
    def keeps_all_steps(self) -> bool:
        if self.study.record != "auto":
            return self.study.record == "steps"
        return sum(self.size(group) * episode_bytes(group) for group in self.groups) <= _SMALL_STUDY_BYTES

    def most_lanes(self, group: ArmGroup, *, keeps_steps: bool) -> int:
        """How many episodes are in flight at once. It depends on the study alone."""
        horizon = group.spec.horizon
        history = sum(
            max(min(bound.lateness.max(), horizon) * len(bound.site.channels) for bound in set(alternatives))
            for alternatives in zip(*(bound_arm.stages for bound_arm in group.arms), strict=True)
        )
        in_flight = 4 * (group.spec.state.width + group.spec.reading.width) + 2 * group.schedule.answer.width
        lane_bytes = 8 * (history * len(group.schedule.entries) + in_flight)
        lane_bytes += episode_bytes(group) if keeps_steps or group.rule_function else step_bytes(group)
        caps = (
            _LANES,
            int(BATCH_BYTES // lane_bytes),
            self.study.lanes,
            group.spec.most_lanes,
            *(policy.most_lanes for policy in group.policies),
        )
        return max(1, min(cap for cap in caps if cap is not None))

    def batches_of(self, keys: Sequence[EpisodeKey]) -> Iterator[tuple[list[EpisodeKey], EpisodeBatch]]:
        """The given episodes, gathered into one batch for each group, to be run again and not scored."""
        for group in self.groups:
            places = {bound_arm.name: place for place, bound_arm in enumerate(group.arms)}
            own = [key for key in keys if key.controller == group.controller and key.arm in places]
            if own:
                arms, tasks, seeds = np.array([(places[key.arm], key.task, key.seed) for key in own]).T.copy()
                yield own, EpisodeBatch(group.unscored(), arms, tasks, seeds)


def episode_bytes(group: ArmGroup) -> int:
    """The most memory that one episode's steps can take."""
    return group.spec.horizon * step_bytes(group)
