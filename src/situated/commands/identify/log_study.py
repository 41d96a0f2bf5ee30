"""The study that `identify` is given: how to read the log, and perhaps a world to replay it through."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from situated.core.component import Table, parse
from situated.core.errors import InputError, prefix_errors
from situated.core.times import ProvisionalClock
from situated.logs.layout import Layout
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.model import expand_shorthands
from situated.study.overrides import apply_overrides
from situated.study.provenance import Provenance, provenance_of

_MOST_PATHS = 16
_REPLAYED_SECTIONS = ("world", "stack", "tasks")
_PLACEHOLDERS = {"controller": {"kind": "python", "entry": len}, "success": {"kind": "survive"}, "horizon": 10**6}
"""What any study must have, and a replay does not use."""


class LogStudy(NamedTuple):
    """The parts of a study that `identify` uses."""

    name: str
    layout: Layout
    """Its `[log]`."""
    replayed_sections: Table
    """Its world, with its stack and its tasks. This is empty if it has no world."""
    file: str | None
    """Its file or bundled name as the user gave it, or None if it came from Python."""
    folder: Path
    """What its paths are relative to."""
    provenance: Provenance

    @property
    def has_world(self) -> bool:
        return "world" in self.replayed_sections

    def declare(self) -> Declaration:
        """Validate its world and its stack, as a study that can be planned."""
        return Declaration(self.replayed_sections | _PLACEHOLDERS, self.file, self.folder, self.provenance)


def _select_parts(declared: Any, changes: Mapping[str, Any], file: str | None, folder: Path) -> LogStudy:
    """Apply the changes to a study's keys, and take from them what `identify` uses."""
    table = apply_overrides(expand_shorthands(declared), expand_shorthands(changes))
    if not isinstance(table.get("log"), dict):
        raise InputError("[log] is missing. `situated inspect LOG` prints one to start from.")
    sections: Table = {}
    if "world" in table:
        sections = {key: table[key] for key in _REPLAYED_SECTIONS if key in table}
    provenance = provenance_of(sections, folder)
    log_table = ProvisionalClock().convert_to_steps(Layout, table["log"], "log")
    return LogStudy(
        name=str(table.get("name", "log")),
        layout=parse(Layout, log_table, "log"),
        replayed_sections=sections,
        file=file,
        folder=folder,
        provenance=provenance,
    )


def read_log_study(
    study: str | Path | Mapping[str, Any], path: Path | None, changes: Mapping[str, Any], fit_paths: Sequence[str]
) -> LogStudy:
    """Read a study, and check that it has what the fit needs.

    Args:
        study: The study as the user gave it.
        path: The file that it names, or None if it is a table.
        changes: The changes that `--set` gives.
        fit_paths: The paths that `--fit` names.
    """
    file = None if path is None else str(study)
    with prefix_errors(file):
        if path is None:
            log_study = _select_parts(study, changes, file, Path.cwd())
        else:
            declared = {"name": path.stem} | files.read_toml(path)
            log_study = _select_parts(declared, changes, file, path.absolute().parent)
        if (fit_paths and not log_study.has_world) or len(fit_paths) > _MOST_PATHS:
            raise InputError(
                f"--fit takes up to {_MOST_PATHS} paths, and needs a [world] to replay the commands through."
            )
    return log_study
