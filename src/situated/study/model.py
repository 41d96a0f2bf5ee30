"""The study as Python callers give it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from situated.core.component import Table
from situated.core.errors import InputError, prefix_errors
from situated.core.systems import is_system
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.overrides import apply_overrides_with_files
from situated.study.provenance import provenance_of
from situated.study.values import to_plain
from situated.usercode.batched import has_explicit_state
from situated.worlds import WORLDS


class Study:
    """A controller, a world, a success rule, and the stacks to try them under.

    Making one validates its keys, and runs nothing. Pass it to `run`, `scan` or another command. `Study.load` reads
    one from a file. Paths in a study that is made here are relative to the working directory.

    Args:
        **keys: The keys of a study file, with dicts for its tables. In place of a table, `world` may be a kind, a
            Gymnasium id, an Env class or a function that makes an environment; `controller` a function, a class or a
            linear system; and `success` a kind or a function.

    Attributes:
        name: The study's `name`, which defaults to that of its file.

    Raises:
        InputError: If a key is unknown, missing or wrong.

    Example:
        >>> situated.Study(
        ...     world="tracker",
        ...     controller={"kind": "proportional", "gain": 0.5},
        ...     success={"kind": "final", "tolerance": 0.1},
        ...     sweep={"sensor.delay.steps": [1, 2]},
        ... )
        <Study 'study': 1 controller(s) on 3 arm(s)>
    """

    def __init__(self, /, **keys: Any) -> None:
        self._build(keys, {}, None, Path.cwd())

    @classmethod
    def load(cls, source: str | Path, set: Mapping[str, Any] | None = None) -> Self:
        """Read a study from a file, or a bundled study by its name.

        Args:
            source: The path of a TOML file, or a bundled study's name. A file of that name wins.
            set: Values to change, by dotted path, as `--set` takes them.

        Returns:
            The validated study. Paths in it are relative to its file's folder.

        Raises:
            InputError: If the file cannot be read, or a key is unknown, missing or wrong.

        Example:
            >>> situated.Study.load("line", set={"sensor.delay.steps": 1})
            <Study 'line': 1 controller(s) on 9 arm(s)>
        """
        path = files.find_study(source)
        with prefix_errors(source):
            keys = {"name": path.stem} | files.read_toml(path)
        return cls._from_keys(keys, set or {}, str(source), path.absolute().parent)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """Make a copy of the study with some values changed.

        Args:
            changes: The new values, by dotted path, as `--set` takes them.

        Returns:
            The changed study, validated again. This one stays as it is.

        Raises:
            InputError: If a path or a value is wrong.

        Example:
            >>> situated.Study.load("line").with_changes({"sweep.sensor.delay.steps": [1, 2]})
            <Study 'line': 1 controller(s) on 11 arm(s)>
        """
        return self._from_keys(self._keys, changes, self._file, self._folder, self)

    @property
    def name(self) -> str:
        """The study's `name`. By default that is its file's name without the ending, or else "study".

        Example:
            >>> situated.Study.load("line").name
            'line'
        """
        return self._declaration.name

    def __repr__(self) -> str:
        declared = self._declaration
        return f"<Study {self.name!r}: {len(declared.controllers)} controller(s) on {len(declared.arms):,} arm(s)>"

    @classmethod
    def _from_keys(
        cls, keys: Table, changes: Mapping[str, Any], file: str | None, folder: Path, original: Self | None = None
    ) -> Self:
        study = cls.__new__(cls)
        study._build(keys, changes, file, folder, original)
        return study

    def _build(
        self, keys: Table, changes: Mapping[str, Any], file: str | None, folder: Path, original: Self | None = None
    ) -> None:
        """Apply the `changes` to the `keys`, and validate. `original` is the study that has those keys, if one has."""
        self._file = file
        self._folder = folder
        with prefix_errors(file):
            keys = expand_shorthands(keys)
            self._as_written: Table = keys if original is None else original._as_written
            complete = files.with_stack_files(keys, folder)
            self._keys, stack_files = apply_overrides_with_files(complete, expand_shorthands(changes), folder)
            self._stack_files: list[Path] = stack_files if original is None else original._stack_files + stack_files
            provenance = provenance_of(self._keys, folder, self._as_written, self._stack_files)
            self._declaration = Declaration(self._keys, file, folder, provenance)


def declaration_of(study: Study) -> Declaration:
    """Give a study's validated components, which are not public."""
    return study._declaration


def expand_shorthands(keys: Mapping[str, Any]) -> Table:
    """Spell out the shorthands that Python allows in a study's keys, or in changes to them."""
    if not isinstance(keys, Mapping):
        raise InputError('changes must be a dict from dotted path to value, such as {"seeds": 3}.')
    keys = dict(keys)
    seeds = keys.get("seeds")
    if isinstance(seeds, range) and seeds.step == 1:
        keys["seeds"] = {"start": seeds.start, "count": seeds.stop - seeds.start}
    if "world" in keys:
        keys["world"] = _world_as_table(keys["world"])
    if isinstance(keys.get("success"), str):
        keys["success"] = {"kind": keys["success"]}
    for key in ("controller", "success"):
        if key in keys:
            keys[key] = _code_as_table(keys[key])
    if isinstance(keys.get("controllers"), Mapping):
        keys["controllers"] = {name: _code_as_table(value) for name, value in keys["controllers"].items()}
    table: Table = to_plain(keys)
    return table


def _world_as_table(world: Any) -> Any:
    """Give the table for a world that is a name or a Python object. Anything else is left for validation."""
    if hasattr(world, "unwrapped") and not isinstance(world, type):
        raise InputError("world is one environment, and episodes run side by side. Pass a function that makes one.")
    if isinstance(world, str):
        if world in WORLDS:
            return {"kind": world}
        return {"kind": "gymnasium", "id": world}
    if is_system(world):
        raise InputError('a system needs a period too. Pass world={"kind": "plant", "system": ..., "dt": ...}.')
    if has_explicit_state(world):
        return {"kind": "python", "entry": world}
    if callable(world):
        return {"kind": "gymnasium", "entry": world}
    return world


def _code_as_table(value: Any) -> Any:
    """Give the table for a controller or a rule that is a Python object. Anything else is left for validation."""
    if is_system(value):
        return {"kind": "lti", "system": value}
    if has_explicit_state(value):
        return {"kind": "python", "entry": value, "batched": True}
    if callable(value):
        return {"kind": "python", "entry": value}
    if hasattr(value, "predict"):
        raise InputError("the controller cannot be called. Pass a function, such as lambda x: model.predict(x)[0].")
    return value
