"""The study that evidence was run from, with the private values that the evidence leaves out."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.privacy import Privacy, find_stand_ins
from situated.evidence.format import holds_objects
from situated.evidence.manifest import StudySource
from situated.evidence.public import resolve_routes
from situated.evidence.reader import Evidence
from situated.study import files
from situated.study.declaration import Declaration
from situated.study.provenance import Provenance, find_private_values, with_private_values, without_names


def _folder_of(source: StudySource) -> Path:
    return files.BUNDLED if source.folder is None else Path(source.folder)


def _privacy_on_the_spot(evidence: Evidence, source: StudySource) -> Privacy:
    """The folders to which its routes lead, and whatever else its study's file holds now."""
    folder = _folder_of(source)
    originals: dict[str, Any] = {}
    if source.file and source.has_secrets_on_file and find_stand_ins(evidence.study.stored()):
        with suppress(InputError):  # what it would have given is named as missing
            originals = find_private_values(files.read_toml(folder / source.file), folder).originals
    originals |= source.folders
    if evidence.privacy:  # an earlier release stored them
        originals |= evidence.privacy.originals
    privacy = Privacy(None if source.folder is None else folder, originals)
    privacy.is_on_file = source.has_secrets_on_file
    return privacy


def restored_keys(evidence: Evidence) -> dict[str, Any]:
    """Its study's keys, with as many of their private values as can be found."""
    keys = evidence.study.stored()
    if evidence.manifest.source is None:
        return keys
    privacy = _privacy_on_the_spot(evidence, resolve_routes(evidence.manifest.source, evidence.folder))
    return with_private_values(keys, privacy)


def _declared(evidence: Evidence, file: str | None, folder: Path, privacy: Privacy) -> Declaration:
    keys = with_private_values(evidence.study.stored(), privacy)
    if missing := find_stand_ins(without_names(keys)):
        raise InputError(
            f"evidence holds no secret and no private path, and the study's file was not found to give "
            f"{format_list(missing, 4)}. Name the study with --study, or to `run` in place of the folder, and repeat "
            "any --set that it was run with."
        )
    privacy.learn(keys)
    with prefix_errors(evidence.folder):
        return Declaration(keys, file, folder, Provenance(privacy))


def declaration_beside(evidence: Evidence, study: Declaration) -> Declaration:
    """The evidence's own study, with the folder and the private values of the `study` from which that was made."""
    return _declared(evidence, study.file, study.folder, study.privacy)


def declaration_in(evidence: Evidence, given: Declaration | None = None) -> Declaration:
    """The study with which to run the evidence's episodes again. Nothing that it names is imported yet.

    A study that is `given` is used as it is, unless a command such as `scan` made arms of its own from it. It then
    gives only its folder and its private values.
    """
    has_objects = holds_objects(evidence.study.stored())
    if given and (has_objects or not evidence.is_of_a_question):
        return given
    if evidence.manifest.source is None:
        raise InputError("this evidence was scored from a log, so there is nothing to run again.")
    if has_objects:
        raise InputError(
            "the study was given Python objects, which evidence cannot hold, so its episodes cannot be run again "
            "from the folder alone. Pass the study again, as in study=study from Python. For their steps alone, run "
            'it with record = "steps".'
        )
    if given:
        return declaration_beside(evidence, given)
    source = resolve_routes(evidence.manifest.source, evidence.folder)
    return _declared(evidence, source.file, _folder_of(source), _privacy_on_the_spot(evidence, source))
