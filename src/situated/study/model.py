"""The study: everything that a user declares, validated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from situated.analysis.requirements import parse_requirements
from situated.controllers import CONTROLLERS
from situated.controllers.base import Controller
from situated.core.component import Component, StepCount, numeric, parse, parse_kind
from situated.core.errors import InputError, listing, located, unknown
from situated.evidence.format import declared_seeds
from situated.scoring.rule import Rule
from situated.scoring.rules import RULES
from situated.study import files
from situated.study.arms import Arm, expand, own_draws_of, varied_paths
from situated.study.changes import STACK_ROOTS, flatten
from situated.study.overrides import overridden
from situated.study.sample import parse_sample
from situated.study.seeds import parse_seeds
from situated.study.transfer import Keys as TransferKeys
from situated.study.values import plain
from situated.usercode.batched import has_explicit_state
from situated.usercode.part import Part
from situated.worlds import WORLDS
from situated.worlds.base import World
from situated.worlds.systems import is_system


class StudyKeys(Component):
    name: str | None = None
    seeds: Any = None
    horizon: StepCount | None = None
    reference: str = "reference"
    record: Literal["auto", "steps", "episodes"] = "auto"
    images: bool = False
    twins: bool = False
    separate_draws: bool = False
    transfer: dict[str, Any] = Field(default_factory=dict)
    lanes: Annotated[int, numeric(whole=True, least=1)] | None = None
    world: Any = None
    controller: Any = None
    controllers: dict[str, Any] | None = None
    success: Any = None
    stack: dict[str, Any] = Field(default_factory=dict)
    arms: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)
    sample: dict[str, Any] | None = None
    require: Any = Field(default_factory=list)


class Study:
    """A controller, a world, a success rule, and the stacks to try them under.

    It takes the keys of a study file. In place of a table, `world` may be an environment factory, an Env class or a
    Gymnasium id, `controller` a function or class, and `success` a function. Bad input raises `InputError`.
    """

    def __init__(self, /, **keys: Any) -> None:
        self._build(keys, {}, None, Path.cwd())

    @classmethod
    def load(cls, source: str | Path, set: Mapping[str, Any] | None = None) -> Self:
        """Read a study file, or a bundled study by name. `set` maps dotted paths to values, as `--set` does."""
        path = files.find(source)
        with located(source):
            keys = {"name": path.stem} | files.read(path)
        return cls._from_keys(keys, set or {}, str(source), path.absolute().parent)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """A copy with the given dotted paths set, as `--set` does."""
        return self._from_keys(self._keys, changes, self._file, self._folder)

    @classmethod
    def _from_keys(cls, keys: dict[str, Any], changes: Mapping[str, Any], file: str | None, folder: Path) -> Self:
        study = cls.__new__(cls)
        study._build(keys, changes, file, folder)
        return study

    def _build(self, keys: dict[str, Any], changes: Mapping[str, Any], file: str | None, folder: Path) -> None:
        self._file, self._folder = file, folder
        with located(file):
            self._keys = overridden(as_in_a_file(keys), as_in_a_file(changes))
            self._declaration = Declaration(self._keys, file, folder)

    @property
    def name(self) -> str:
        return self._declaration.name

    def __repr__(self) -> str:
        declared = self._declaration
        return f"<Study {self.name!r}: {len(declared.controllers)} controller(s) on {len(declared.arms):,} arm(s)>"


def declaration_of(study: Study) -> "Declaration":
    return study._declaration


def as_in_a_file(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out the shorthands that Python allows."""
    if not isinstance(keys, Mapping):
        raise InputError('changes must be a dict from dotted path to value, such as {"seeds": 3}.')
    keys = dict(keys)
    if isinstance(seeds := keys.get("seeds"), range) and seeds.step == 1:
        keys["seeds"] = {"start": seeds.start, "count": seeds.stop - seeds.start}
    world = keys.get("world")
    if hasattr(world, "unwrapped") and not isinstance(world, type):
        raise InputError("world is one environment, and episodes run side by side. Pass a function that makes one.")
    if isinstance(world, str):
        keys["world"] = {"kind": world} if world in WORLDS else {"kind": "gymnasium", "id": world}
    elif is_system(world):
        raise InputError('a system needs a start too. Pass world={"kind": "linear", "system": ..., "start": ...}.')
    elif has_explicit_state(world):
        keys["world"] = {"kind": "python", "entry": world}
    elif callable(world):
        keys["world"] = {"kind": "gymnasium", "entry": world}
    if isinstance(keys.get("success"), str):
        keys["success"] = {"kind": keys["success"]}
    for key in keys.keys() & {"controller", "success"}:
        keys[key] = _as_entry(keys[key])
    if isinstance(keys.get("controllers"), Mapping):
        keys["controllers"] = {name: _as_entry(value) for name, value in keys["controllers"].items()}
    spelled: dict[str, Any] = plain(keys)
    return spelled


def _as_entry(value: Any) -> Any:
    if is_system(value):
        raise InputError(
            "a system cannot be the controller as it is. Discretise it, and step it in a class with __call__."
        )
    if has_explicit_state(value):
        return {"kind": "python", "entry": value, "batched": True}
    if hasattr(value, "predict") and not callable(value):
        raise InputError("the controller cannot be called. Pass a function, such as lambda x: model.predict(x)[0].")
    return {"kind": "python", "entry": value} if callable(value) else value


class Declaration:
    """A study's keys as validated components."""

    def __init__(self, table: dict[str, Any], file: str | None, folder: Path) -> None:
        self.file, self._table = file, table
        self.folder = folder
        """What paths in the study are relative to."""
        if "log" in table:
            raise InputError("it has a [log], so there is nothing to run. Use `situated score LOG --study STUDY`.")
        if stray := next((key for key in table if key in STACK_ROOTS), None):
            raise InputError(f"{stray} belongs to the stack. Move it under [stack], or under an arm.")
        keys = parse(StudyKeys, table, "")
        self.name = keys.name or "study"
        self.seeds: Sequence[int] | None = None if keys.seeds is None else parse_seeds(keys.seeds)
        self.horizon, self.record, self.lanes, self.images = keys.horizon, keys.record, keys.lanes, keys.images
        self.twins = keys.twins
        _check_misplaced(table)
        self.world: World = parse_kind(WORLDS, required("world", keys.world, WORLDS), "world")
        self.controllers = _controllers(keys)
        self.rule: Rule = parse_kind(RULES, required("success", keys.success, RULES), "success")
        with located("[stack]"):
            stack = flatten(keys.stack)
        with located("[sweep]"):
            self._sweep = varied_paths(keys.sweep)
        with located("[grid]"):
            self._grid = varied_paths(keys.grid)
        with located("[sample]"):
            self._sample = None if keys.sample is None else parse_sample(keys.sample)
        self.arms: list[Arm] = expand(keys.reference, stack, keys.arms, self._sweep, self._grid, self._sample, folder)
        self._separate_draws, self.transfer = keys.separate_draws, parse(TransferKeys, keys.transfer, "transfer")
        if keys.separate_draws:
            self.arms[1:] = [replace(arm, own_draws=arm.own_draws or own_draws_of(arm.name)) for arm in self.arms[1:]]
        self.requirements = parse_requirements(keys.require)
        for requirement in self.requirements:
            requirement.check(self.controllers, {arm.name: arm.stack.monitor is not None for arm in self.arms})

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
            if key not in ("arms", "sweep", "grid", "sample", "require")
        }
        if controller is not None and table.get("controllers"):
            table["controllers"] = {controller: table["controllers"][controller]}
        return Declaration(table | keys, self.file, self.folder)

    @property
    def sources(self) -> tuple[dict[str, Any], str | None, Path]:
        """The arguments that declare it again."""
        return self._table, self.file, self.folder

    def names_code(self) -> bool:
        """Whether running it imports anything that it names."""
        parts: list[Part] = [self.world, *self.controllers.values()]
        parts += [named.stage for arm in self.arms for named in arm.stack.stages]
        parts += [part for arm in self.arms if arm.stack.monitor for part in (arm.stack.monitor, arm.stack.operator)]
        return any(part.names_code() for part in parts) or self.rule.needs().entry is not None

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
            "images": self.images,
            "lanes": self.lanes,
            "world": self.world.declared(),
            "controllers": {name: controller.declared() for name, controller in self.controllers.items()},
            "success": self.rule.declared(),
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
        for key in ("seeds", "horizon", "record", "images", "twins", "lanes", "reference"):
            if isinstance(table.get(section), dict) and key in table[section]:
                raise InputError(f"{section}.{key}: {key} belongs to the study. Move it above the first [table].")


def _controllers(keys: StudyKeys) -> dict[str, Controller]:
    if keys.controller is not None and keys.controllers is not None:
        raise InputError("there is both [controller] and [controllers.NAME]. Use one form: name them all.")
    if not keys.controllers:
        only = required("controller", keys.controller, CONTROLLERS)
        return {"controller": parse_kind(CONTROLLERS, only, "controller")}
    return {name: parse_kind(CONTROLLERS, table, f"controllers.{name}") for name, table in keys.controllers.items()}
