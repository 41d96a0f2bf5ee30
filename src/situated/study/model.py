"""The study as Python callers give it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from situated.core.errors import InputError, located
from situated.core.systems import is_system
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.overrides import overridden
from situated.study.provenance import provenance_of
from situated.study.values import plain
from situated.usercode.batched import has_explicit_state
from situated.worlds import WORLDS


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
        return self._from_keys(self._keys, changes, self._file, self._folder, self._as_written)

    @classmethod
    def _from_keys(
        cls,
        keys: dict[str, Any],
        changes: Mapping[str, Any],
        file: str | None,
        folder: Path,
        as_written: dict[str, Any] | None = None,
    ) -> Self:
        study = cls.__new__(cls)
        study._build(keys, changes, file, folder, as_written)
        return study

    def _build(
        self,
        keys: dict[str, Any],
        changes: Mapping[str, Any],
        file: str | None,
        folder: Path,
        as_written: dict[str, Any] | None = None,
    ) -> None:
        """`as_written` holds the keys from before any earlier changes."""
        self._file, self._folder = file, folder
        with located(file):
            keys = as_in_a_file(keys)
            self._as_written = as_written or keys
            self._keys = overridden(files.with_stack_files(keys, folder), as_in_a_file(changes))
            self._declaration = Declaration(
                self._keys, file, folder, provenance_of(self._keys, folder, self._as_written)
            )

    @property
    def name(self) -> str:
        return self._declaration.name

    def __repr__(self) -> str:
        declared = self._declaration
        return f"<Study {self.name!r}: {len(declared.controllers)} controller(s) on {len(declared.arms):,} arm(s)>"


def declaration_of(study: Study) -> Declaration:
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
        raise InputError('a system needs a period too. Pass world={"kind": "plant", "system": ..., "dt": ...}.')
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
        return {"kind": "lti", "system": value}
    if has_explicit_state(value):
        return {"kind": "python", "entry": value, "batched": True}
    if hasattr(value, "predict") and not callable(value):
        raise InputError("the controller cannot be called. Pass a function, such as lambda x: model.predict(x)[0].")
    return {"kind": "python", "entry": value} if callable(value) else value
