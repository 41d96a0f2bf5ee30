"""The study that evidence was run from, with the private values that the evidence leaves out.

A stand-in is the placeholder, such as `<hidden token>`, that evidence holds in place of a secret or a private path.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from situated.analysis.older.reusing import list_stored_private_values
from situated.core.component import Table
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.privacy import Privacy, find_stand_ins
from situated.evidence.format import holds_objects
from situated.evidence.manifest import StudySource
from situated.evidence.public import resolve_routes
from situated.evidence.reader import Evidence
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.provenance import Provenance, find_private_values, with_private_values, without_names
from situated.study.seeds import DEFAULT_SEEDS

_MOST_MISSING_NAMED = 4


def declare_trial_seeds(first_seed: int) -> Table:
    """Give the `seeds` with which a grown run's study is planned. Only trials use them, since blocks have their own."""
    return {"start": first_seed, "count": len(DEFAULT_SEEDS)}


def restore_study_keys(evidence: Evidence) -> Table:
    """Give the keys of the evidence's study, with as many of their private values as can be found."""
    keys = evidence.study.stored()
    if evidence.manifest.source is None:
        return keys
    source = resolve_routes(evidence.manifest.source, evidence.folder)
    return with_private_values(keys, _recover_privacy(evidence, source))


def declare_stored_study(evidence: Evidence, study: Declaration | None = None) -> Declaration:
    """Give the study with which to run the evidence's episodes again. Nothing that it names is imported yet.

    Args:
        evidence: The evidence.
        study: The study that the user has named, if any. It is used as it is, unless a command such as `scan` made
            arms of its own from it. It then gives only its folder and its private values.

    Raises:
        InputError: If the evidence is of a log, or its study lacks a Python object or a private value.
    """
    has_objects = holds_objects(evidence.study.stored())
    if study and (has_objects or not evidence.is_of_a_question):
        return study
    if evidence.manifest.source is None:
        raise InputError("this evidence was scored from a log, so there is nothing to run again.")
    if has_objects:
        raise InputError(
            "the study was given Python objects, which evidence cannot hold, so its episodes cannot be run again "
            "from the folder alone. Pass the study again, as in study=study from Python. For their steps alone, run "
            'it with record = "steps".'
        )
    if study:
        return declare_side_study(evidence, study)
    source = resolve_routes(evidence.manifest.source, evidence.folder)
    return _declare(evidence, source.file, _find_folder(source), _recover_privacy(evidence, source))


def declare_side_study(evidence: Evidence, study: Declaration) -> Declaration:
    """Give the evidence's own study, with the folder and the private values of the `study` from which it was made."""
    return _declare(evidence, study.file, study.folder, study.privacy)


def _find_folder(source: StudySource) -> Path:
    if source.folder is None:
        return files.BUNDLED
    return Path(source.folder)


def _recover_privacy(evidence: Evidence, source: StudySource) -> Privacy:
    """Gather the private values that can be found from here: in the study's file, and where the routes lead."""
    folder = _find_folder(source)
    originals: dict[str, Any] = {}
    if source.file and source.has_secrets_on_file and find_stand_ins(evidence.study.stored()):
        with suppress(InputError):  # What the file would have given is named as missing when it is needed.
            originals = find_private_values(files.read_toml(folder / source.file), folder).originals
    originals |= source.folders
    originals |= list_stored_private_values(evidence)

    private_folder = None if source.folder is None else folder
    privacy = Privacy(private_folder, originals)
    privacy.has_secrets_on_file = source.has_secrets_on_file
    return privacy


def _declare(evidence: Evidence, file: str | None, folder: Path, privacy: Privacy) -> Declaration:
    """Validate the evidence's study, which must have all of its private values back."""
    keys = with_private_values(evidence.study.stored(), privacy)
    if missing := find_stand_ins(without_names(keys)):
        raise InputError(
            "evidence holds no secret and no private path, and the study's file was not found to give "
            f"{format_list(missing, _MOST_MISSING_NAMED)}. Name the study with --study, or to `run` in place of the "
            "folder, and repeat any --set that it was run with."
        )
    privacy.learn(keys)
    if evidence.is_grown:
        keys["seeds"] = declare_trial_seeds(evidence.seeds[0])
    with prefix_errors(evidence.folder):
        return Declaration(keys, file, folder, Provenance(privacy))
