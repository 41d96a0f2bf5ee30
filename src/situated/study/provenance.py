"""What is known of where a study's keys came from: the files that gave them, and which of them are private."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from situated.core.errors import InputError
from situated.core.privacy import Privacy, refuse_stand_ins, strings_in
from situated.study import files

_NAMES = ("name", "reference")
_BY_NAME = ("arms", "controllers", "tasks")
_NAMES_IN_A_REQUIREMENT = ("arm", "controller", "task")


@dataclass(frozen=True)
class Provenance:
    """A study's variants share it, so that all of their evidence has the same stand-ins."""

    privacy: Privacy
    inputs: frozenset[Path] = frozenset()
    """The files of stacks and monitors that the study names."""


def _monitor_files(table: Mapping[str, Any], folder: Path) -> list[Path]:
    names = (name for path, name in strings_in(table) if path.endswith("monitor.file"))
    return [file for name in dict.fromkeys(names) if (file := files.monitor_file(name, folder))]


def without_names(table: dict[str, Any]) -> dict[str, Any]:
    """A study's keys, but for those that only give or cite names. A name keeps its stand-ins for good."""
    return {key: value for key, value in table.items() if key not in (*_NAMES, "require")}


def with_private_values(table: dict[str, Any], privacy: Privacy) -> dict[str, Any]:
    """A stored study's keys, with the original of each value for which `privacy` knows it."""
    restored = dict(table)
    for key, section in without_names(table).items():
        if key in _BY_NAME:
            restored[key] = {name: privacy.restored(keys) for name, keys in section.items()}
        else:
            restored[key] = privacy.restored(section)
    return restored


def privacy_in(table: dict[str, Any], folder: Path) -> Privacy:
    """The private values in a study's keys, and in the files that those name."""
    table = files.with_stack_files(table, folder)
    privacy = Privacy(None if folder == files.BUNDLED else folder)
    privacy.learn(table)
    for file in _monitor_files(table, folder):
        with suppress(InputError):  # the arm that names it will say what is wrong with it
            privacy.learn({"monitor": files.read(file)})
    return privacy


def provenance_of(table: dict[str, Any], folder: Path, as_written: dict[str, Any] | None = None) -> Provenance:
    """`as_written` holds the keys before any `--set`."""
    as_written = table if as_written is None else as_written
    whole = files.with_stack_files(table, folder)
    refuse_stand_ins(without_names(whole))
    privacy = privacy_in(whole, folder)
    if privacy.secrets and as_written is not table:
        on_file = privacy_in(as_written, folder).secrets
        privacy.is_on_file = all(repr(on_file.get(name)) == repr(secret) for name, secret in privacy.secrets.items())
    stacks = [*files.stack_files(as_written, folder), *files.stack_files(table, folder)]
    return Provenance(privacy, frozenset([*stacks, *_monitor_files(whole, folder)]))


def with_public_names(table: dict[str, Any], privacy: Privacy) -> dict[str, Any]:
    """Names go into every row and sentence, so they never hold anything private, not even while the study runs."""
    if not privacy.originals:
        return table

    def public_requirement(keys: Any) -> Any:
        if isinstance(keys, list):
            return [public_requirement(item) for item in keys]
        if not isinstance(keys, dict):
            return keys
        return keys | {key: privacy.public(keys[key]) for key in _NAMES_IN_A_REQUIREMENT if key in keys}

    public = {key: privacy.public(table[key]) for key in _NAMES if key in table}
    for key in _BY_NAME:
        if isinstance(table.get(key), dict):
            public[key] = {privacy.public(name): keys for name, keys in table[key].items()}
    if "require" in table:
        public["require"] = public_requirement(table["require"])
    return table | public
