"""A study's keys as validated components."""

from collections.abc import Callable, Sequence
from copy import copy
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from situated.analysis.requirements import parse_requirements
from situated.core.component import Component, Table, parse, parse_kind
from situated.core.errors import InputError, format_list, prefix_errors, unknown_name_error
from situated.core.fields import StepCount, numeric
from situated.core.times import Clock, ProvisionalClock, is_time
from situated.evidence.format import encode_seeds
from situated.scoring.rule import Rule
from situated.scoring.rules import RULES, parse_rule
from situated.study.arms import Arm, convert_arms_to_steps, expand_arms, with_own_draws
from situated.study.changes import flatten_changes
from situated.study.faults import parse_faults
from situated.study.files import with_stack_files
from situated.study.provenance import Provenance, provenance_of, with_public_names
from situated.study.sample import parse_sample
from situated.study.sections import (
    check_misplaced_keys,
    check_runnable,
    check_task_kwargs,
    parse_controllers,
    parse_tasks,
    require_section,
)
from situated.study.seeds import parse_seeds
from situated.study.sweeps import varied_paths
from situated.study.transfer import TransferKeys as TransferKeys
from situated.usercode.part import Part
from situated.worlds import WORLDS
from situated.worlds.base import World

_NOT_IN_A_VARIANT = ("arms", "sweep", "grid", "sample", "require", "stop_early")


class StudyKeys(Component):
    """The top-level keys of a study."""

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


class DeclarationArguments(NamedTuple):
    """The arguments of a `Declaration`, from which another process can make it again."""

    table: Table
    file: str | None
    folder: Path
    provenance: Provenance


class Declaration:
    """A validated study: its world, controllers, success rule, arms and requirements. No user's code is imported.

    Until `convert_to_steps` has been called, a component that was given a time holds a placeholder for it.

    Args:
        table: The study's keys, after any `--set`.
        file: The study's file or bundled name as the user gave it, or None if it came from Python.
        folder: What paths in the study are relative to.
        provenance: Its private values and the files that it names. By default they are found from the keys.

    Raises:
        InputError: For the first fault in the keys.
    """

    def __init__(self, table: Table, file: str | None, folder: Path, provenance: Provenance | None = None) -> None:
        check_runnable(table)
        self.file = file
        self.folder = folder
        self.provenance = provenance_of(table, folder) if provenance is None else provenance
        self.privacy = self.provenance.privacy
        self._table = with_public_names(with_stack_files(table, folder), self.privacy)
        self._keys = parse(StudyKeys, ProvisionalClock().convert_to_steps(StudyKeys, self._table, ""), "")

        self._parse_settings()
        check_misplaced_keys(self._table)
        clock = ProvisionalClock()
        self._parse_shared_sections(clock)
        self._has_shared_times = bool(clock.times_seen)
        """Whether a controller or the success rule, which all arms share, was given a time."""
        self._parse_arms(clock)
        self._has_times = bool(clock.times_seen)
        self.transfer = parse(TransferKeys, self._keys.transfer, "transfer")
        check_task_kwargs(self.tasks, self.arms)
        self._parse_requirements()

    def _parse_settings(self) -> None:
        keys = self._keys
        self.name = keys.name if keys.name else "study"
        self.seeds: Sequence[int] | None = None if keys.seeds is None else parse_seeds(keys.seeds)
        """The seeds in rising order, or None if the study leaves them open."""
        self.horizon: int | str | None = keys.horizon
        """A number of steps, a time such as "10 s", or None for the world's own."""
        if is_time(self._table.get("horizon")):
            self.horizon = self._table["horizon"]
        self.record = keys.record
        self.lanes = keys.lanes
        self.images = keys.images
        self.twins = keys.twins
        self.stop_early = keys.stop_early
        self.scan = parse_faults(keys.scan)

    def _parse_shared_sections(self, clock: Clock) -> None:
        """Validate what no arm can change."""
        keys = self._keys
        self.world: World = parse_kind(WORLDS, require_section("world", keys.world, WORLDS), "world")
        self.tasks = parse_tasks(keys.tasks, self.world)
        self.controllers = parse_controllers(keys.controller, keys.controllers, clock)
        self.rule = parse_rule(require_section("success", keys.success, RULES), keys.metrics, clock)

    def _parse_arms(self, clock: Clock) -> None:
        keys = self._keys
        with prefix_errors("[stack]"):
            stack = flatten_changes(keys.stack)
        with prefix_errors("[sweep]"):
            self._sweep = varied_paths(keys.sweep)
        with prefix_errors("[grid]"):
            self._grid = varied_paths(keys.grid)
        with prefix_errors("[sample]"):
            self._sample = None if keys.sample is None else parse_sample(keys.sample)
        self.arms: list[Arm] = expand_arms(
            reference=keys.reference,
            stack=stack,
            named=keys.arms,
            sweep=self._sweep,
            grid=self._grid,
            sample=self._sample,
            folder=self.folder,
            clock=clock,
            privacy=self.privacy,
        )
        """The reference comes first."""
        if keys.separate_draws:
            reference, *others = self.arms
            self.arms = [reference, *map(with_own_draws, others)]

    def _parse_requirements(self) -> None:
        self.requirements = parse_requirements(self._keys.require)
        if not self.requirements:
            return
        is_watched = {arm.name: arm.stack.monitor is not None for arm in self.arms}
        for requirement in self.requirements:
            requirement.check(self.controllers, is_watched, self.rule.named_metrics)

    def convert_to_steps(self, clock_of: Callable[[Arm], Clock]) -> "Declaration":
        """Give the study with its times as steps. `clock_of` gives the clock of each arm's world."""
        if not self._has_times:
            return self
        timed = copy(self)
        timed.arms = convert_arms_to_steps(self.arms, clock_of)
        if self._has_shared_times:
            clock, *other_clocks = dict.fromkeys(map(clock_of, self.arms))
            if any(other.dt != clock.dt for other in other_clocks):
                clock = Clock(None, "it differs between the arms. Give steps instead")
            timed.controllers = parse_controllers(self._keys.controller, self._keys.controllers, clock)
            timed.rule = parse_rule(self._keys.success, self._keys.metrics, clock)
        return timed

    def with_rule(self, rule: Rule) -> "Declaration":
        """Give a copy with another success rule. Its `variant` and `arguments` still go by the study's own keys."""
        changed = copy(self)
        changed.rule = rule
        return changed

    def with_arms(self, arms: list[Arm]) -> "Declaration":
        """Give a copy with other arms. Its `variant` and `arguments` still go by the study's own keys."""
        changed = copy(self)
        changed.arms = arms
        return changed

    def arm(self, name: str) -> Arm:
        """Find an arm by its name, or raise `InputError`."""
        for arm in self.arms:
            if arm.name == name:
                return arm
        raise unknown_name_error("arm", name, (arm.name for arm in self.arms))

    def variant(self, controller: str | None, **keys: Any) -> "Declaration":
        """Declare a study of one controller on the same world and stack, as a command such as `scan` needs.

        Args:
            controller: The controller's name, which may be None if there is only one.
            keys: Top-level keys to set, such as `arms`. The study's own arms, requirements and `stop_early` are gone.
        """
        if controller is None and len(self.controllers) > 1:
            raise InputError(
                f"there are several controllers. Pick one (--controller, controller=): {format_list(self.controllers)}."
            )
        if controller not in (None, *self.controllers):
            raise unknown_name_error("controller", controller, self.controllers)
        table = {key: value for key, value in self._table.items() if key not in _NOT_IN_A_VARIANT}
        if controller is not None and table.get("controllers"):
            table["controllers"] = {controller: table["controllers"][controller]}
        return Declaration(table | keys, self.file, self.folder, self.provenance)

    @property
    def arguments(self) -> DeclarationArguments:
        """The arguments that declare it again."""
        return DeclarationArguments(self._table, self.file, self.folder, self.provenance)

    def used_reading_keys(self) -> frozenset[str] | None:
        """Give the keys of the reading that the controllers' `wiring` tables use, or None if any key may be read."""
        keys = set()
        wirings = [controller.parsed_wiring() for controller in self.controllers.values()]
        for wiring in wirings:
            if not wiring:
                return None
            keys |= {term.of.partition(".")[0] for term in wiring.terms}
        if "reading" in keys or self.rule.entries() or any(arm.stack.monitor for arm in self.arms):
            return None
        return frozenset(keys)

    def names_code(self) -> bool:
        """Whether running it imports anything that it names."""
        parts: list[Part] = [self.world, *self.controllers.values()]
        for arm in self.arms:
            parts += [named.stage for named in arm.stack.stages]
            if arm.stack.monitor:
                parts += [arm.stack.monitor, arm.stack.operator]
        return any(part.names_code() for part in parts) or bool(self.rule.entries())

    def to_table(self, seeds: Sequence[int]) -> Table:
        """Give its keys with these `seeds` and every default filled in. They declare the same study again."""
        reference = self.arms[0]
        keys: Table = {
            "name": self.name,
            "seeds": encode_seeds(seeds),
            "horizon": self.horizon,
            "reference": reference.name,
            "record": self.record,
            "separate_draws": self._keys.separate_draws,
            "transfer": self.transfer.to_table(),
            "twins": self.twins,
        }
        if self.stop_early:
            keys["stop_early"] = True
        keys["images"] = self.images
        keys["lanes"] = self.lanes
        keys["world"] = self.world.to_table()
        keys["controllers"] = {name: controller.to_table() for name, controller in self.controllers.items()}
        keys.update(self.rule.tables())
        if self.tasks:
            keys["tasks"] = {name: task.to_table() for name, task in self.tasks.items()}
        keys["stack"] = reference.parts
        keys["arms"] = {arm.name: arm.changes for arm in self.arms if arm.section == "arms"}
        keys["sweep"] = self._sweep
        keys["grid"] = self._grid
        keys["sample"] = None if self._sample is None else self._sample.to_table()
        keys["require"] = [requirement.to_table() for requirement in self.requirements]
        return keys
