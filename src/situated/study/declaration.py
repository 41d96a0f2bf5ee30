"""A study's keys as validated components."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from situated.analysis.requirements import parse_requirements
from situated.controllers import CONTROLLERS
from situated.controllers.base import Controller
from situated.core.component import Component, StepCount, numeric, parse, parse_kind
from situated.core.errors import InputError, listing, located, unknown
from situated.core.times import Clock, ProvisionalClock, is_time, parse_timed
from situated.evidence.format import declared_seeds
from situated.scoring.rule import Rule
from situated.scoring.rules import RULES, parse_rule
from situated.study.arms import Arm, expand, in_steps, own_draws_of, varied_paths
from situated.study.changes import STACK_ROOTS, flatten
from situated.study.faults import parse_faults
from situated.study.files import with_stack_files
from situated.study.provenance import Provenance, provenance_of, with_public_names
from situated.study.sample import parse_sample
from situated.study.seeds import parse_seeds
from situated.study.transfer import Keys as TransferKeys
from situated.usercode.part import Part
from situated.worlds import WORLDS
from situated.worlds.base import Task, World


class StudyKeys(Component):
    name: str | None = None
    seeds: Any = None
    horizon: StepCount | None = None
    reference: str = "reference"
    record: Literal["auto", "steps", "episodes"] = "auto"
    images: bool = False
    twins: bool = False
    stop_early: bool = False
    scan: dict[str, Any] = Field(default_factory=dict)
    separate_draws: bool = False
    transfer: dict[str, Any] = Field(default_factory=dict)
    lanes: Annotated[int, numeric(whole=True, least=1)] | None = None
    world: Any = None
    controller: Any = None
    controllers: dict[str, Any] | None = None
    success: Any = None
    metrics: dict[str, Any] = Field(default_factory=dict)
    tasks: dict[str, Any] = Field(default_factory=dict)
    stack: dict[str, Any] = Field(default_factory=dict)
    arms: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)
    sample: dict[str, Any] | None = None
    log: dict[str, Any] | None = None
    require: Any = Field(default_factory=list)


class Declaration:
    def __init__(
        self, table: dict[str, Any], file: str | None, folder: Path, provenance: Provenance | None = None
    ) -> None:
        self.file = file
        self.folder = folder
        """What paths in the study are relative to."""
        if "log" in table and "world" not in table:
            raise InputError("it has a [log], so there is nothing to run. Use `situated score LOG --study STUDY`.")
        if stray := next((key for key in table if key in STACK_ROOTS), None):
            raise InputError(f"{stray} belongs to the stack. Move it under [stack], or under an arm.")
        self.provenance = provenance or provenance_of(table, folder)
        self.privacy = self.provenance.privacy
        self._table = table = with_public_names(with_stack_files(table, folder), self.privacy)
        clock = ProvisionalClock()
        self._keys = keys = parse(StudyKeys, ProvisionalClock().in_steps(StudyKeys, table, ""), "")
        self.name = keys.name or "study"
        self.seeds: Sequence[int] | None = None if keys.seeds is None else parse_seeds(keys.seeds)
        self.horizon: int | str | None = table["horizon"] if is_time(table.get("horizon")) else keys.horizon
        self.record, self.lanes, self.images = keys.record, keys.lanes, keys.images
        self.twins, self.stop_early, self.scan = keys.twins, keys.stop_early, parse_faults(keys.scan)
        _check_misplaced(table)
        self.world: World = parse_kind(WORLDS, required("world", keys.world, WORLDS), "world")
        self.tasks = _tasks(keys.tasks, self.world)
        self.controllers = _controllers(keys, clock)
        self.rule = parse_rule(required("success", keys.success, RULES), keys.metrics, clock)
        self._has_shared_times = bool(clock.times_seen)
        with located("[stack]"):
            stack = flatten(keys.stack)
        with located("[sweep]"):
            self._sweep = varied_paths(keys.sweep)
        with located("[grid]"):
            self._grid = varied_paths(keys.grid)
        with located("[sample]"):
            self._sample = None if keys.sample is None else parse_sample(keys.sample)
        self.arms: list[Arm] = expand(
            keys.reference, stack, keys.arms, self._sweep, self._grid, self._sample, folder, clock, self.privacy
        )
        self._has_times = bool(clock.times_seen)
        self._separate_draws, self.transfer = keys.separate_draws, parse(TransferKeys, keys.transfer, "transfer")
        if keys.separate_draws:
            self.arms[1:] = [replace(arm, own_draws=arm.own_draws or own_draws_of(arm.name)) for arm in self.arms[1:]]
        _check_kwargs(self.tasks, self.arms)
        self.requirements = parse_requirements(keys.require)
        for requirement in self.requirements:
            is_watched = {arm.name: arm.stack.monitor is not None for arm in self.arms}
            requirement.check(self.controllers, is_watched, self.rule.named_metrics)

    def in_steps(self, clock_of: Callable[[Arm], Clock]) -> "Declaration":
        """With its times as steps of each arm's world. Until then its components hold stand-ins for them."""
        if not self._has_times:
            return self
        timed = copy(self)
        timed.arms = in_steps(self.arms, clock_of)
        if self._has_shared_times:
            clock, *others = dict.fromkeys(map(clock_of, self.arms))
            if any(other.dt != clock.dt for other in others):
                clock = Clock(None, "it differs between the arms. Give steps instead")
            timed.controllers = _controllers(self._keys, clock)
            timed.rule = parse_rule(self._keys.success, self._keys.metrics, clock)
        return timed

    def with_rule(self, rule: Rule) -> "Declaration":
        changed = copy(self)
        changed.rule = rule
        return changed

    def arm(self, name: str) -> Arm:
        if found := next((arm for arm in self.arms if arm.name == name), None):
            return found
        raise unknown("arm", name, (arm.name for arm in self.arms))

    def variant(self, controller: str | None, **keys: Any) -> "Declaration":
        """One controller on the same world and reference, with `keys` in place of the other arms and requirements."""
        if controller is None and len(self.controllers) > 1:
            raise InputError(
                f"there are several controllers. Pick one (--controller, controller=): {listing(self.controllers)}."
            )
        if controller not in (None, *self.controllers):
            raise unknown("controller", controller, self.controllers)
        table = {
            key: value
            for key, value in self._table.items()
            if key not in ("arms", "sweep", "grid", "sample", "require", "stop_early")
        }
        if controller is not None and table.get("controllers"):
            table["controllers"] = {controller: table["controllers"][controller]}
        return Declaration(table | keys, self.file, self.folder, self.provenance)

    @property
    def sources(self) -> tuple[dict[str, Any], str | None, Path, Provenance]:
        """The arguments that declare it again."""
        return self._table, self.file, self.folder, self.provenance

    def readings(self) -> frozenset[str] | None:
        """The keys of the reading that the controllers are fed, if their wirings say so and nothing else looks."""
        wirings = [controller.parsed_wiring() for controller in self.controllers.values()]
        keys = frozenset(term.of.partition(".")[0] for wiring in wirings if wiring for term in wiring.terms)
        others_look = self.rule.entries() or any(arm.stack.monitor for arm in self.arms)
        return keys if all(wirings) and "reading" not in keys and not others_look else None

    def names_code(self) -> bool:
        """Whether running it imports anything that it names."""
        parts: list[Part] = [self.world, *self.controllers.values()]
        parts += [named.stage for arm in self.arms for named in arm.stack.stages]
        parts += [part for arm in self.arms if arm.stack.monitor for part in (arm.stack.monitor, arm.stack.operator)]
        return any(part.names_code() for part in parts) or bool(self.rule.entries())

    def resolved(self, seeds: Sequence[int]) -> dict[str, Any]:
        """Its keys with every default filled in. They declare the same study again."""
        return {
            "name": self.name,
            "seeds": declared_seeds(seeds),
            "horizon": self.horizon,
            "reference": self.arms[0].name,
            "record": self.record,
            "separate_draws": self._separate_draws,
            "transfer": self.transfer.declared(),
            "twins": self.twins,
            **({"stop_early": True} if self.stop_early else {}),
            "images": self.images,
            "lanes": self.lanes,
            "world": self.world.declared(),
            "controllers": {name: controller.declared() for name, controller in self.controllers.items()},
            **self.rule.tables(),
            **({"tasks": {name: task.declared() for name, task in self.tasks.items()}} if self.tasks else {}),
            "stack": self.arms[0].parts,
            "arms": {arm.name: arm.changes for arm in self.arms if arm.section == "arms"},
            "sweep": self._sweep,
            "grid": self._grid,
            "sample": self._sample and self._sample.declared(),
            "require": [requirement.declared() for requirement in self.requirements],
        }


def required(key: str, value: Any, kinds: Mapping[str, Any]) -> Any:
    if value is None:
        raise InputError(f"[{key}] is missing, and is never guessed. Add it, with one of the kinds {listing(kinds)}.")
    return value


def _check_misplaced(table: dict[str, Any]) -> None:
    """In TOML a key belongs to the last header above it, which surprises people who append `seeds = 100`."""
    for section in ("world", "controller", "success"):
        for key in ("seeds", "horizon", "record", "images", "twins", "lanes", "reference", "stop_early"):
            if isinstance(table.get(section), dict) and key in table[section]:
                raise InputError(f"{section}.{key}: {key} belongs to the study. Move it above the first [table].")


def _tasks(tables: dict[str, Any], world: World) -> dict[str, Task]:
    if tables and world.TASK is None:
        takers = listing(kind for kind, model in WORLDS.items() if model.TASK)
        raise InputError(f"a {world.kind} world takes no [tasks]. Remove them, or use one of: {takers}.")
    return {name: parse(world.TASK or Task, table, f"tasks.{name}") for name, table in tables.items()}


def _check_kwargs(tasks: dict[str, Task], arms: list[Arm]) -> None:
    changed = {key for arm in arms for key in arm.stack.world_kwargs} if tasks else set()
    for name, task in tasks.items():
        if both := changed & task.declared().get("kwargs", {}).keys():
            raise InputError(f"tasks.{name} and an arm both set the kwargs {listing(sorted(both))}. Keep one of them.")


def _controllers(keys: StudyKeys, clock: Clock) -> dict[str, Controller]:
    if keys.controller is not None and keys.controllers is not None:
        raise InputError("there is both [controller] and [controllers.NAME]. Use one form: name them all.")
    if not keys.controllers:
        only = required("controller", keys.controller, CONTROLLERS)
        return {"controller": parse_timed(CONTROLLERS, only, "controller", clock)}
    return {
        name: parse_timed(CONTROLLERS, table, f"controllers.{name}", clock) for name, table in keys.controllers.items()
    }
