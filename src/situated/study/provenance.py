"""What is known of where a study's keys came from: the files that gave them, and which of them are private.

A stand-in is the placeholder, such as `<hidden token>`, that evidence holds in place of a secret or a private path.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from situated.core.component import Table
from situated.core.errors import InputError
from situated.core.privacy import Privacy, refuse_stand_ins, strings_in
from situated.study import files

_NAME_KEYS = ("name", "reference")
"""The top-level keys whose values are names."""
_NAMED_SECTIONS = ("arms", "controllers", "tasks")
"""The sections whose keys are names."""
_NAME_KEYS_OF_A_REQUIREMENT = ("arm", "controller", "task")


@dataclass(frozen=True)
class Provenance:
    """A study's private values and input files. Its variants share it, so all their evidence has the same stand-ins."""

    privacy: Privacy
    inputs: frozenset[Path] = frozenset()
    """The files of stacks and monitors that the study names."""


def provenance_of(
    table: Table, folder: Path, as_written: Table | None = None, set_files: Sequence[Path] = ()
) -> Provenance:
    """Find a study's provenance.

    Args:
        table: The study's keys.
        folder: What paths in them are relative to.
        as_written: The keys before any `--set`, if they differ.
        set_files: The files of stacks that `--set` has read into the keys.

    Raises:
        InputError: If the keys hold a stand-in in place of a value.
    """
    if as_written is None:
        as_written = table
    complete = files.with_stack_files(table, folder)
    refuse_stand_ins(without_names(complete))
    privacy = find_private_values(complete, folder)
    if privacy.secrets and as_written is not table:
        on_file = find_private_values(as_written, folder).secrets
        privacy.has_secrets_on_file = all(
            repr(on_file.get(name)) == repr(secret) for name, secret in privacy.secrets.items()
        )
    stacks = [*files.stack_files(as_written, folder), *files.stack_files(table, folder), *set_files]
    return Provenance(privacy, frozenset([*stacks, *_monitor_files(complete, folder)]))


def find_private_values(table: Table, folder: Path) -> Privacy:
    """Find the private values in a study's keys, and in the files that those name."""
    table = files.with_stack_files(table, folder)
    privacy = Privacy() if folder == files.BUNDLED else Privacy(folder)
    privacy.learn(table)
    for file in _monitor_files(table, folder):
        with suppress(InputError):  # The arm that names it will say what is wrong with it.
            privacy.learn({"monitor": files.read_toml(file)})
    return privacy


def _monitor_files(table: Mapping[str, Any], folder: Path) -> list[Path]:
    """List the monitors' files that a study names, and that exist."""
    names = dict.fromkeys(name for path, name in strings_in(table) if path.endswith("monitor.file"))
    paths = (files.find_nearby_file(name, folder) for name in names)
    return [path for path in paths if path is not None]


def without_names(table: Table) -> Table:
    """Leave out the keys of a study that only give or cite names. A name keeps its stand-ins for good."""
    return {key: value for key, value in table.items() if key not in (*_NAME_KEYS, "require")}


def with_private_values(table: Table, privacy: Privacy) -> Table:
    """Put back into a stored study's keys each private value that `privacy` knows. Names stay public."""
    restored = dict(table)
    for key, section in without_names(table).items():
        if key in _NAMED_SECTIONS:
            restored[key] = {name: privacy.restore(keys) for name, keys in section.items()}
        else:
            restored[key] = privacy.restore(section)
    return restored


def with_public_names(table: Table, privacy: Privacy) -> Table:
    """Put stand-ins in a study's names. Those go into every row and sentence, so they never hold anything private."""
    if not privacy.originals:
        return table
    changes = {key: privacy.hide(table[key]) for key in _NAME_KEYS if key in table}
    for key in _NAMED_SECTIONS:
        if isinstance(table.get(key), dict):
            changes[key] = {privacy.hide(name): keys for name, keys in table[key].items()}
    if "require" in table:
        changes["require"] = _with_public_citations(table["require"], privacy)
    return table | changes


def _with_public_citations(requirement: Any, privacy: Privacy) -> Any:
    """Put stand-ins in the names that a requirement, or each of a list of them, cites."""
    if isinstance(requirement, list):
        return [_with_public_citations(item, privacy) for item in requirement]
    if not isinstance(requirement, dict):
        return requirement
    names = {key: privacy.hide(requirement[key]) for key in _NAME_KEYS_OF_A_REQUIREMENT if key in requirement}
    return requirement | names
