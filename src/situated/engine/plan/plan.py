"""The plan of a run: worlds and controllers opened, and arms wired and grouped."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from situated.core.component import parse
from situated.core.errors import InputError, located
from situated.core.fingerprint import object_hash
from situated.core.limits import MOST_EPISODES
from situated.engine.generators import generators_restored
from situated.engine.loop.batch import Batch, Rig
from situated.engine.plan.binder import Placed, Wirer, Wiring
from situated.engine.plan.repeatability import try_out, without_server
from situated.engine.repeatability import Habits
from situated.engine.tables import step_bytes
from situated.evidence.format import EpisodeKey
from situated.scoring.error import Yardstick
from situated.study.arms import Arm
from situated.study.model import Declaration
from situated.study.seeds import DEFAULT_SEEDS
from situated.study.values import key_of
from situated.usercode.loading import UserCode
from situated.worlds.base import Camera, Setting, Simulator

_LANES = 32768
BATCH_BYTES = 64 * 2**20
_SMALL_STUDY_BYTES = 64 * 2**20


@contextmanager
def planning(
    study: Declaration, camera: Camera | None = None, moved: Mapping[str, Path] | None = None
) -> Iterator["Plan"]:
    """The study's plan, with its code loaded for the length of the block."""
    with ExitStack() as cleanup:
        cleanup.enter_context(generators_restored())
        code = cleanup.enter_context(UserCode(study.folder, moved))
        with located(study.file):
            plan = Plan(study, code, cleanup, camera)
        yield plan


class Plan:
    def __init__(self, study: Declaration, code: UserCode, cleanup: ExitStack, camera: Camera | None) -> None:
        self.study, self.code, self._cleanup, self._camera = study, code, cleanup, camera
        self.wirers: dict[Hashable, Wirer] = {}
        """One for each distinct world: arms may change `world.kwargs`."""
        groups: dict[tuple[Simulator, Hashable], list[Wiring]] = {}
        for arm in study.arms:
            wirer = self.wirer(arm)
            with located(arm.place):
                wiring = wirer.wire(arm)
            groups.setdefault((wirer.world, wiring.structure), []).append(wiring)
        self.worlds = [wirer.world for wirer in self.wirers.values()]
        needs = study.rule.needs()
        yardsticks = {world: Yardstick(needs, world) for world in self.worlds}
        with located("success"):
            rule = code.load(needs.entry)
            if rule is not None and not callable(rule):
                raise InputError("entry must name a function of an episode's steps.")
        self.rigs: list[Rig] = []
        self.controller_fingerprints, files = {}, {}
        for name, controller in study.controllers.items():
            with located("controller" if name == "controller" else f"controllers.{name}"):
                opened = {wirer.world: wirer.open(controller) for wirer in self.wirers.values()}
                files[name] = controller.fingerprint(code)
                self.controller_fingerprints[name] = {**files[name], **opened[self.worlds[0]][0].identity}
            self.rigs += [
                Rig(name, *opened[world], world, yardsticks[world], arms, rule, study.images)
                for (world, _), arms in groups.items()
            ]
        self.stack_fingerprint: dict[str, str] = {}
        for wirings in groups.values():
            for path, part in wirings[0].parts.items():
                self.stack_fingerprint |= {
                    f"{path}: {name}": value for name, value in part.fingerprint(code).items() if name != "object"
                }
        self.world_fingerprint = study.world.fingerprint(code)
        self.rule_fingerprint = code.fingerprint(needs.entry) if rule else {}
        others = {"world": self.world_fingerprint, "stack": self.stack_fingerprint, "success": self.rule_fingerprint}
        self.stood_for = {
            f"{name} of the {owner}": value
            for owner, own in (*files.items(), *others.items())
            for name, value in own.items()
            if name != "object"
        } | {"the world's registration": study.world.registration()}
        """What the study's names stood for when it was planned. Another process must find the same."""
        self.habits = {
            name: Habits(remote=any(rig.is_remote for rig in self.rigs if rig.controller == name))
            for name in study.controllers
        }
        self.shared_after_trial: dict[str, str] = {}
        self.seeds: Sequence[int] = study.seeds or DEFAULT_SEEDS
        if self.episodes > MOST_EPISODES:
            raise InputError(
                f"the study has {self.episodes:,} episodes, and the limit is {MOST_EPISODES:,}. Use fewer seeds."
            )

    def wirer(self, arm: Arm) -> Wirer:
        world, kwargs = self.study.world, arm.stack.world_kwargs
        key = key_of(kwargs)
        if key not in self.wirers:
            with located(arm.place if kwargs else "world"):
                if kwargs:
                    keys = world.declared()
                    world = parse(type(world), keys | {"kwargs": keys.get("kwargs", {}) | kwargs}, "world")
                simulator = world.open(
                    Setting(
                        self.code,
                        self.study.horizon,
                        self.study.seeds or DEFAULT_SEEDS,
                        self._camera,
                        self.study.rule.needs().info_key is not None,
                    )
                )
            self.wirers[key] = Wirer(simulator, self.code)
            self._cleanup.callback(self.wirers[key].close)
        return self.wirers[key]

    def placed(self) -> Iterator[Placed]:
        """Each distinct stage of any arm."""
        return (placed for wirer in self.wirers.values() for placed in wirer.placed.values())

    def rigs_to_try(self, controller: str) -> list[Rig]:
        """For each piece of the user's code, the first of the controller's rigs that runs it."""
        first: dict[Hashable, Rig] = {}
        for rig in self.rigs:
            if rig.controller == controller and rig.runs_user_code:
                own = tuple(path for path, part in rig.arms[0].parts.items() if part.names_code())
                first.setdefault(own, rig)
        return list(first.values())

    def remember(self, known: Mapping[str, Mapping[str, Any]]) -> None:
        """Take on the habits that an earlier run of the study found."""
        for name in self.habits.keys() & known.keys():
            self.habits[name].learn(Habits(**{field.name: known[name][field.name] for field in fields(Habits)}))

    def try_out(self, first_seed: int = 0) -> None:
        """Learn each controller's habits from a few short episodes."""
        for name in self.habits:
            for rig in self.rigs_to_try(name):
                try_out(
                    without_server(rig),
                    self.seeds[first_seed:],
                    self.most_lanes(rig, keeps_steps=False),
                    self.habits[name],
                )
                self.shared_after_trial[name] = object_hash(rig.policy.shared)
        self.choose_seeds()

    def choose_seeds(self) -> None:
        """Unless the study says, one seed is enough if nothing is random."""
        random = (
            any(not world.deterministic for world in self.worlds)
            or any(wiring.random for rig in self.rigs for wiring in rig.arms)
            or any(habits.random for habits in self.habits.values())
        )
        self.seeds = self.study.seeds or (DEFAULT_SEEDS if random else range(1))

    def size(self, rig: Rig) -> int:
        return len(rig.arms) * rig.world.tasks * len(self.seeds)

    @cached_property
    def _per_seed(self) -> int:
        return sum(len(rig.arms) * rig.world.tasks for rig in self.rigs)

    @property
    def episodes(self) -> int:
        return self._per_seed * len(self.seeds)

    @property
    def keeps_all_steps(self) -> bool:
        if self.study.record != "auto":
            return self.study.record == "steps"
        return sum(self.size(rig) * episode_bytes(rig) for rig in self.rigs) <= _SMALL_STUDY_BYTES

    def most_lanes(self, rig: Rig, *, keeps_steps: bool) -> int:
        """How many episodes are in flight at once. It depends on the study alone."""
        horizon = rig.world.horizon
        history = sum(
            max(min(placed.lateness.max(), horizon) * len(placed.site.channels) for placed in set(alternatives))
            for alternatives in zip(*(wiring.stages for wiring in rig.arms), strict=True)
        )
        in_flight = 4 * (rig.world.state.width + rig.world.reading.width) + 2 * rig.pace.answer.width
        lane_bytes = 8 * (history * len(rig.pace.entries) + in_flight)
        lane_bytes += episode_bytes(rig) if keeps_steps or rig.rule_function else step_bytes(rig)
        caps = (
            _LANES,
            int(BATCH_BYTES // lane_bytes),
            self.study.lanes,
            rig.world.most_lanes,
            *(each.most_lanes for each in rig.policies),
        )
        return max(1, min(cap for cap in caps if cap is not None))

    def batches_of(self, keys: Sequence[EpisodeKey]) -> Iterator[tuple[list[EpisodeKey], Batch]]:
        """The given episodes, gathered into one batch for each rig."""
        for rig in self.rigs:
            places = {wiring.name: place for place, wiring in enumerate(rig.arms)}
            own = [key for key in keys if key.controller == rig.controller and key.arm in places]
            if own:
                arms, tasks, seeds = np.array([(places[key.arm], key.task, key.seed) for key in own]).T.copy()
                yield own, Batch(rig, arms, tasks, seeds)


def episode_bytes(rig: Rig) -> int:
    """The most memory that one episode's steps can take."""
    return rig.world.horizon * step_bytes(rig)
