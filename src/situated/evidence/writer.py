"""Writing evidence part by part. A part counts only once its line is in the ledger."""

import io
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.core.paths import shown
from situated.core.privacy import Privacy
from situated.core.writing import writing
from situated.evidence.clearing import OldEvidence, remove, remove_page
from situated.evidence.folders import holds_evidence, was_only_begun
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, TABLES, VERSION, checksum, encode
from situated.evidence.layout import DRAFT, REPLACES, STAGED, table_files
from situated.evidence.ledger import TAIL_BYTES, due_seals, sealed_line, written_seal
from situated.evidence.manifest import Manifest
from situated.evidence.public import privacy_of, public_manifest, public_rows, routed


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}{DRAFT}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # so that a power cut cannot leave the ledger ahead of its files
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _end_of_ledger(folder: Path) -> bytes:
    """It has the last seal, which follows from all that was committed."""
    try:
        with (folder / LEDGER).open("rb") as ledger:
            ledger.seek(max(0, ledger.seek(0, io.SEEK_END) - TAIL_BYTES))
            return ledger.read()
    except OSError:
        return b""


class Writer:
    """It writes one folder's evidence, and lets nothing private into it. Whoever uses it holds the folder."""

    def __init__(self, folder: Path, privacy: Privacy | None = None, *, kept_in: Path | None = None) -> None:
        """By default the `privacy` is that of the first manifest. Evidence may be built here, and `kept_in` another."""
        self.folder = folder
        self.privacy = privacy or Privacy()
        self._knows_study = privacy is not None
        self._kept_in = kept_in or folder
        self._ledger_end = _end_of_ledger(folder)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Where folders have no locks, a second writer shows in the ledger. Going on would mix two runs' records."""
        with writing(self.folder):
            if _end_of_ledger(self.folder) != self._ledger_end:
                raise InputError(
                    f"another run has written to {shown(self.folder)} during this one. Give each a folder of its own."
                )
            yield
            self._ledger_end = _end_of_ledger(self.folder)

    def _encoded(self, manifest: Manifest) -> tuple[bytes, dict[str, Any]]:
        """The manifest's file, and its line in the ledger."""
        if not self._knows_study:
            self.privacy = privacy_of(manifest)
        manifest = public_manifest(manifest, self.privacy)
        if manifest.source:
            manifest = manifest.model_copy(update={"source": routed(manifest.source, self.privacy, self._kept_in)})
        keys = {"format": FORMAT, "version": VERSION, "sealed": True, **manifest.stored()}
        text = json.dumps(encode(keys, {}), allow_nan=False).encode()
        return text, {"part": "manifest", "files": {MANIFEST: checksum(text)}, "public": True}

    def begin(self, manifest: Manifest, inputs: Collection[Path] = (), *, keeps_sides: bool = False) -> None:
        """Start new evidence in place of any that is there, unless that would cost one of its `inputs`."""
        text, entry = self._encoded(manifest)
        with self._alone():
            self.folder.mkdir(parents=True, exist_ok=True)
            _retire(self.folder, entry, OldEvidence(self.folder, inputs, keeps_sides=keeps_sides))
            _replace(self.folder / MANIFEST, text)

    def extend(self, manifest: Manifest) -> None:
        """Replace the manifest. Until the file follows its line in the ledger, readers go by the old one."""
        text, entry = self._encoded(manifest)
        with self._alone():
            _append(self.folder, entry)
            _replace(self.folder / MANIFEST, text)

    def commit(
        self,
        part: str,
        *,
        episodes: pl.DataFrame | None = None,
        steps: pl.DataFrame | None = None,
        probes: pl.DataFrame | None = None,
        **notes: Any,
    ) -> None:
        """Add a part, in place of any earlier one of that name."""
        files = {}
        with self._alone():
            for table, frame in zip(TABLES, (episodes, steps, probes), strict=True):
                if frame is not None and frame.height:
                    public_rows(frame, self.privacy).write_parquet(buffer := io.BytesIO(), compression="lz4")
                    digest = checksum(buffer.getvalue())
                    name = f"{table}/{part}.{digest[:8]}.parquet"  # so that an earlier file lasts until this counts
                    (self.folder / table).mkdir(exist_ok=True)
                    _replace(self.folder / name, buffer.getvalue())
                    files[name] = digest
            count = 0 if episodes is None else episodes.height
            _append(self.folder, {"part": part, "episodes": count, "files": files, **self.privacy.public_answer(notes)})

    def tidy(self, counted: Collection[str]) -> None:
        """Remove the table files that the ledger does not count: drafts, and those of parts that were replaced."""
        with self._alone():
            for table in (name for name in TABLES if not (self.folder / name).is_symlink()):
                remove(path for path in table_files(self.folder / table) if f"{table}/{path.name}" not in counted)


def _retire(folder: Path, first_line: dict[str, Any], old: OldEvidence) -> None:
    """One step ends the old evidence: a new ledger. That line says what is left to remove, should this be killed."""
    is_taken = any(os.path.lexists(folder / name) for name in (MANIFEST, LEDGER))
    if is_taken and not (holds_evidence(folder) or was_only_begun(folder)):
        raise InputError(f"{shown(folder)} holds a {MANIFEST} or {LEDGER} that is not evidence. Move it away.")
    remove_page(folder)
    _replace(folder / LEDGER, sealed_line(first_line | ({REPLACES: old.commands} if old.commands else {})))
    try:
        remove(old.paths)
    except KeyboardInterrupt:
        remove(old.paths)
        raise


def adopt(folder: Path, finished: Path, inputs: Collection[Path] = ()) -> None:
    """Put the evidence that was built in the folder `finished` in place of any in `folder`, which the caller holds."""
    first_line = json.loads((finished / LEDGER).read_bytes().partition(b"\n")[0])
    del first_line["seal"]
    names = [*(file for table in TABLES for file in _files(finished, table)), MANIFEST, LEDGER]
    with writing(folder):
        old = OldEvidence(folder, inputs)
        staged = folder / STAGED
        shutil.rmtree(staged, ignore_errors=True)
        try:
            # All of it is on this disk before the old evidence is touched, so a full disk costs nothing.
            _move(names, finished, staged)
            _retire(folder, first_line, old)
            _move(names, staged, folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)


def _files(folder: Path, table: str) -> list[str]:
    return [f"{table}/{path.name}" for path in (folder / table).glob("*")]


def _append(folder: Path, entry: dict[str, Any]) -> None:
    remove_page(folder)  # a report must not outlive the evidence that it is of
    if (folder / LEDGER).is_symlink() or (folder / LEDGER).stat().st_nlink > 1:  # a linked copy must not change too
        _replace(folder / LEDGER, (folder / LEDGER).read_bytes())
    with (folder / LEDGER).open("r+b") as ledger:
        ledger.seek(max(0, ledger.seek(0, io.SEEK_END) - TAIL_BYTES))
        previous = written_seal(tail) if (tail := ledger.read()).endswith(b"\n") else None
        if previous is None:  # a crash cut the last line short, or it is from before there were seals
            ledger.seek(0)
            written = ledger.read()
            ledger.seek(ledger.truncate(written.rfind(b"\n") + 1))
            previous = due_seals(written.split(b"\n")[:-1])[-1]
        ledger.write(sealed_line(entry, previous))
