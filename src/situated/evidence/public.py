"""A manifest and rows as they may be sent to others: with no secret, absolute path or user name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.credentials import is_secret_file
from situated.core.privacy import Privacy
from situated.core.private_paths import is_private_path, shortened
from situated.evidence.format import ARM
from situated.evidence.manifest import CodeRecord, Fingerprint, LogSource, Manifest, StudyRecord, StudySource
from situated.evidence.routes import destination, route

_ERRORS = ("reason", "first_reason", "twin_reason")
_LABELS = ("episode", "claimed", "undecided")
"""A log's own words, which are private only if they have one of the marks of a path or a URL."""
_MARKS = r"[/\\=]"
_UNHASHED = "hidden"


def privacy_of(manifest: Manifest) -> Privacy:
    """The private values in a manifest. Of its source, only what is given by an absolute path counts."""
    source = manifest.source
    folder = Path(source.folder) if source and source.folder and Path(source.folder).is_absolute() else None
    places = source.folders if source else {}
    privacy = Privacy(folder, {stand_in: place for stand_in, place in places.items() if Path(place).is_absolute()})
    privacy.is_on_file = source is None or source.has_secrets_on_file
    privacy.learn(manifest.study.stored())
    names = [
        *manifest.controllers,
        *(arm["name"] for arm in manifest.arms if privacy.originals or arm["section"] == "arms"),
    ]
    privacy.has_hidden_names = privacy.public(names) != names
    return privacy


def public_fingerprint(fingerprint: Fingerprint) -> Fingerprint:
    """A file with a private path goes by its last name. One that holds a secret has no hash for a guess to match."""
    public: Fingerprint = {}
    for key, digest in fingerprint.items():
        owner, separator, file = key.rpartition(": ")
        name = owner + separator + (shortened(file) if is_private_path(file) else file)
        while name in public:
            name += "'"
        public[name] = _UNHASHED if is_secret_file(file) else digest
    return public


def public_manifest(manifest: Manifest, privacy: Privacy) -> Manifest:
    """All but its source, which `routed` makes public."""

    def public_code(record: CodeRecord) -> CodeRecord:
        return record.model_copy(update={"fingerprint": public_fingerprint(record.fingerprint)})

    world = {
        "implementation": privacy.public_text(manifest.world.implementation),
        "task_family": privacy.public_text(manifest.world.task_family),
        "fingerprint": public_fingerprint(manifest.world.fingerprint),
    }
    changes: dict[str, Any] = {
        "world": manifest.world.model_copy(update=world),
        "controllers": {privacy.public(name): public_code(record) for name, record in manifest.controllers.items()},
        "success": public_code(manifest.success),
        **privacy.public_answer({"conditions": manifest.conditions, "warnings": manifest.warnings}),
    }
    if manifest.stack:
        changes["stack"] = public_code(manifest.stack)
    if manifest.imported:
        changes["imported"] = LogSource(**privacy.public(manifest.imported.stored()))
    if manifest.rescored:
        rule = privacy.public_text(manifest.rescored.success)
        changes["rescored"] = manifest.rescored.model_copy(update={"success": rule})
    if privacy.originals:  # most studies have none, and some have very many arms
        changes["study"] = StudyRecord(**privacy.public(manifest.study.stored()))
        changes |= privacy.public({"arms": manifest.arms, "blocks": manifest.blocks})
    return manifest.model_copy(update=changes)


def routed(source: StudySource, privacy: Privacy, evidence: Path) -> StudySource:
    """A source with absolute paths, as the evidence in the folder `evidence` keeps it."""
    file = source.file and privacy.public(source.file.replace("\\", "/").rpartition("/")[2])
    keys: dict[str, Any] = {"file": file, "folder": source.folder and (route(evidence, Path(source.folder)) or ".")}
    routes = {
        stand_in: route(evidence, Path(source.folder or ".", folder)) for stand_in, folder in privacy.folders.items()
    }
    if any(routes.values()):
        keys["folders"] = {stand_in: way for stand_in, way in routes.items() if way}
    if not privacy.is_on_file:
        keys["has_secrets_on_file"] = False
    return StudySource(**keys)


def followed(source: StudySource, evidence: Path) -> StudySource:
    """A stored source with absolute paths. A study that is not where it was is looked for in the working directory."""
    places = {stand_in: destination(evidence, way) for stand_in, way in source.folders.items()}
    changes: dict[str, Any] = {"folders": {stand_in: str(place) for stand_in, place in places.items() if place}}
    changes["file"] = file = source.file and Path(source.file).name
    if source.folder is not None:
        folder = destination(evidence, source.folder)
        if folder is None or (file and not (folder / file).exists() and Path(file).is_file()):
            folder = Path.cwd()
        changes["folder"] = str(folder)
    return source.model_copy(update=changes)


def public_rows(rows: pl.DataFrame, privacy: Privacy) -> pl.DataFrame:
    for column in (name for name, dtype in rows.schema.items() if dtype == pl.String):
        texts = rows[column]
        if column in _ERRORS:
            rows = _replaced(rows, texts.drop_nulls(), privacy.public_error)
        elif column in _LABELS:
            rows = _replaced(rows, texts.filter(texts.str.contains(_MARKS)), privacy.public)
        elif column in ARM and privacy.originals:
            rows = _replaced(rows, texts, privacy.public)
    return rows


def _replaced(rows: pl.DataFrame, texts: pl.Series, public: Callable[[str], str]) -> pl.DataFrame:
    """`rows`, with each of the `texts` made public in its column."""
    forms = {text: public(text) for text in texts.unique(maintain_order=True)}
    changes = {text: form for text, form in forms.items() if form != text}
    return rows.with_columns(pl.col(texts.name).replace(changes)) if changes else rows
