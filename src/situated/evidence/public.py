"""A manifest and rows as they may be sent to others: with no secret, absolute path or user name.

The study's `Privacy` (core/privacy.py) knows the private values, and puts a placeholder, or stand-in, for each. It has
a method for a bare value, for a sentence, for an error's text, and for a table with sentences among its values. A
route is the way from the evidence to another folder, in the form that `routes.py` defines.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.credentials import is_secret_file
from situated.core.privacy import Privacy
from situated.core.private_paths import is_private_path, shorten_path
from situated.evidence.format import ARM_COLUMNS
from situated.evidence.manifest import CodeRecord, Fingerprint, LogSource, Manifest, StudyRecord, StudySource
from situated.evidence.routes import find_route, follow_route

_ERROR_COLUMNS = ("reason", "first_reason", "twin_reason")
"""The columns that hold what users' code has raised."""
_LABEL_COLUMNS = ("episode", "claimed", "undecided")
"""The columns that may quote a log: a trial's name, the outcome that it claims, and why it could not be scored."""
_TEXT_COLUMNS = {*_ERROR_COLUMNS, *_LABEL_COLUMNS, *ARM_COLUMNS}
_PATH_MARKS = r"[/\\=]"
"""What such a text must have to be private: a slash of a path or a URL, or the sign in `token=...`."""
_UNHASHED = "hidden"
"""What a fingerprint holds in place of the hash of a file with a secret."""


def privacy_of(manifest: Manifest) -> Privacy:
    """Find the private values in a manifest."""
    privacy = _privacy_of_source(manifest.source)
    privacy.learn(manifest.study.stored())
    # The user names the arms of `[arms]`. Other arms are named from the study's values, so only those can leak.
    has_private_values = bool(privacy.originals)
    arm_names = [arm["name"] for arm in manifest.arms if has_private_values or arm["section"] == "arms"]
    names = [*manifest.controllers, *arm_names]
    privacy.has_hidden_names = privacy.hide(names) != names
    return privacy


def _privacy_of_source(source: StudySource | None) -> Privacy:
    """Start from the folders of a study's source. Only those count that are given by an absolute path."""
    if source is None:
        return Privacy()
    study_folder = None
    if source.folder and Path(source.folder).is_absolute():
        study_folder = Path(source.folder)
    folders = {stand_in: folder for stand_in, folder in source.folders.items() if Path(folder).is_absolute()}
    privacy = Privacy(study_folder, folders)
    privacy.has_secrets_on_file = source.has_secrets_on_file
    return privacy


def public_fingerprint(fingerprint: Fingerprint) -> Fingerprint:
    """Make a fingerprint public.

    A key is a file, or an owner and a file, as in "sensor.shake: /home/me/stages.py". A private path is cut to its base
    name. A file that holds a secret gets no hash, against which a guess at the secret could be checked.
    """
    public: Fingerprint = {}
    for key, digest in fingerprint.items():
        owner, separator, file = key.rpartition(": ")
        public_file = shorten_path(file) if is_private_path(file) else file
        name = owner + separator + public_file
        # Two files may have the same base name, and each must keep an entry.
        while name in public:
            name += "'"
        public[name] = _UNHASHED if is_secret_file(file) else digest
    return public


def _public_code(record: CodeRecord) -> CodeRecord:
    return record.model_copy(update={"fingerprint": public_fingerprint(record.fingerprint)})


def public_manifest(manifest: Manifest, privacy: Privacy) -> Manifest:
    """Make all of a manifest public but its source, for which there is `encode_routes`."""
    world_changes = {
        "implementation": privacy.hide_in_text(manifest.world.implementation),
        "task_family": privacy.hide_in_text(manifest.world.task_family),
        "fingerprint": public_fingerprint(manifest.world.fingerprint),
    }
    changes: dict[str, Any] = {
        "world": manifest.world.model_copy(update=world_changes),
        "controllers": {privacy.hide(name): _public_code(record) for name, record in manifest.controllers.items()},
        "success": _public_code(manifest.success),
    }
    changes |= privacy.hide_in_answer({"conditions": manifest.conditions, "warnings": manifest.warnings})
    if manifest.stack:
        changes["stack"] = _public_code(manifest.stack)
    if manifest.imported:
        changes["imported"] = LogSource(**privacy.hide(manifest.imported.stored()))
    if manifest.rescored:
        rule = privacy.hide_in_text(manifest.rescored.success)
        changes["rescored"] = manifest.rescored.model_copy(update={"success": rule})
    if privacy.originals:  # Most studies have none, and some have very many arms.
        changes["study"] = StudyRecord(**privacy.hide(manifest.study.stored()))
        changes |= privacy.hide({"arms": manifest.arms, "blocks": manifest.blocks})
    return manifest.model_copy(update=changes)


def encode_routes(source: StudySource, privacy: Privacy, evidence: Path) -> StudySource:
    """Turn a source's absolute paths into routes from the folder `evidence`, and its file into a bare name."""
    fields: dict[str, Any] = {"file": source.file, "folder": source.folder}
    if source.file:
        file_name = source.file.replace("\\", "/").rpartition("/")[2]
        fields["file"] = privacy.hide(file_name)
    if source.folder:
        route = find_route(evidence, Path(source.folder))
        # If no route can be made, "." sends the search to the evidence's folder, and then to the working directory.
        fields["folder"] = "." if route is None else route
    routes = {}
    for stand_in, folder in privacy.folders.items():
        if route := find_route(evidence, Path(source.folder or ".", folder)):
            routes[stand_in] = route
    if routes:
        fields["folders"] = routes
    if not privacy.has_secrets_on_file:  # A field that is left at its default is not stored.
        fields["has_secrets_on_file"] = False
    return StudySource(**fields)


def resolve_routes(source: StudySource, evidence: Path) -> StudySource:
    """Turn a stored source's routes back into absolute paths. A hidden folder that cannot be found is left out."""
    folders = {}
    for stand_in, route in source.folders.items():
        if folder := follow_route(evidence, route):
            folders[stand_in] = str(folder)
    file = source.file
    if file:
        file = Path(file).name
    changes: dict[str, Any] = {"folders": folders, "file": file}
    if source.folder is not None:
        changes["folder"] = str(_find_study_folder(evidence, source.folder, file))
    return source.model_copy(update=changes)


def _find_study_folder(evidence: Path, route: str, file: str | None) -> Path:
    """Follow the route to a study's folder. A study that is not where it was is looked for in the working directory."""
    folder = follow_route(evidence, route)
    if folder is None:
        return Path.cwd()
    if file and not (folder / file).exists() and Path(file).is_file():
        return Path.cwd()
    return folder


def public_rows(rows: pl.DataFrame, privacy: Privacy) -> pl.DataFrame:
    """Make public the texts in a table of episodes or steps."""
    for column in filter(_TEXT_COLUMNS.__contains__, rows.columns):
        texts = rows[column]
        if texts.dtype != pl.String or texts.null_count() == rows.height:
            continue
        if column in _ERROR_COLUMNS:
            rows = _replace_texts(rows, texts.drop_nulls(), privacy.hide_in_error)
        elif column in _LABEL_COLUMNS:
            rows = _replace_texts(rows, texts.filter(texts.str.contains(_PATH_MARKS)), privacy.hide)
        elif column in ARM_COLUMNS and privacy.originals:
            rows = _replace_texts(rows, texts, privacy.hide)
    return rows


def _replace_texts(rows: pl.DataFrame, texts: pl.Series, make_public: Callable[[str], str]) -> pl.DataFrame:
    """Make each of the `texts` public, in the column of `rows` that they are from."""
    public_forms = {text: make_public(text) for text in texts.unique(maintain_order=True)}
    changes = {text: form for text, form in public_forms.items() if form != text}
    if not changes:
        return rows
    return rows.with_columns(pl.col(texts.name).replace(changes))
