"""Writing evidence part by part. A part counts only once its line is in the ledger."""

import io
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from situated.core.component import Table
from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.core.privacy import Privacy
from situated.core.writing import writing_evidence
from situated.evidence.clearing import OldEvidence, remove_page, remove_paths
from situated.evidence.folders import holds_evidence, was_only_begun
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, TABLES, VERSION, checksum
from situated.evidence.layout import DRAFT, STAGED, table_files
from situated.evidence.ledger import TAIL_BYTES, compute_seals, read_seal, seal_line
from situated.evidence.lines import MANIFEST_PART, LedgerLine
from situated.evidence.manifest import Manifest
from situated.evidence.manifest_text import GrowingText, to_json_text
from situated.evidence.public import encode_routes, privacy_of, public_manifest, public_rows
from situated.evidence.table_cache import TableCache

_CHECKSUM_DIGITS_IN_A_NAME = 8


class Writer:
    """The writer of one folder's evidence, which lets nothing private into it. The caller must hold the folder's lock.

    Args:
        folder: The folder to write.
        privacy: The study's private values. By default they are found in the manifest.
        kept_in: The folder to which the evidence will be moved, if it is only built here. Routes start from there.
        tables: Where to keep the episodes that it writes, so that a reader need not parse their files.
    """

    def __init__(
        self,
        folder: Path,
        privacy: Privacy | None = None,
        *,
        kept_in: Path | None = None,
        tables: TableCache | None = None,
    ) -> None:
        self.folder = folder
        self.privacy = Privacy() if privacy is None else privacy
        self._knows_study = privacy is not None
        self._kept_in = folder if kept_in is None else kept_in
        self._ledger_end = _read_end_of_ledger(folder)
        self._tables = tables
        self._growing_text = GrowingText(self.privacy, self._make_public)

    def begin(self, manifest: Manifest, inputs: Collection[Path] = (), *, keeps_sides: bool = False) -> None:
        """Start new evidence in place of any that is there.

        Args:
            manifest: What is planned.
            inputs: The files that the study reads. If clearing the folder would remove one, it is refused.
            keeps_sides: Whether the side folders and the files of an earlier answer are to stay.
        """
        text, line = self._encode_manifest(manifest)
        with self._as_only_writer():
            self.folder.mkdir(parents=True, exist_ok=True)
            _retire(self.folder, line, OldEvidence(self.folder, inputs, keeps_sides=keeps_sides))
            _write_atomically(self.folder / MANIFEST, text)

    def extend(self, manifest: Manifest) -> None:
        """Replace the manifest. Until the file follows its line in the ledger, readers go by the old one."""
        text, line = self._encode_manifest(manifest)
        with self._as_only_writer():
            _append_line(self.folder, line)
            _write_atomically(self.folder / MANIFEST, text)

    def commit(
        self,
        part: str,
        *,
        episodes: pl.DataFrame | None = None,
        steps: pl.DataFrame | None = None,
        probes: pl.DataFrame | None = None,
        **notes: Any,
    ) -> None:
        """Add a part, in place of any earlier one of that name.

        Args:
            part: Its name.
            episodes: Its rows of the table `episodes`. A table without rows gets no file.
            steps: Its rows of the table `steps`.
            probes: Its rows of the table `probes`.
            notes: Further keys for its `LedgerLine`.
        """
        files = {}
        with self._as_only_writer():
            for table, rows in zip(TABLES, (episodes, steps, probes), strict=True):
                if rows is not None and rows.height:
                    name, digest = self._write_table(table, part, rows)
                    files[name] = digest
            count = 0 if episodes is None else episodes.height
            line: LedgerLine = {"part": part, "episodes": count, "files": files}
            _append_line(self.folder, {**line, **self.privacy.hide_in_answer(notes)})

    def remove_uncounted(self, counted: Collection[str]) -> None:
        """Remove the table files that are not `counted` by the ledger: drafts, and those of replaced parts."""
        with self._as_only_writer():
            for table in TABLES:
                if not (self.folder / table).is_symlink():
                    files = table_files(self.folder / table)
                    remove_paths(path for path in files if f"{table}/{path.name}" not in counted)

    @contextmanager
    def _as_only_writer(self) -> Iterator[None]:
        """Refuse to write if the ledger has changed since this writer's last write, which would mix two runs' records.

        Where folders have no locks, that is how a second writer shows.
        """
        with writing_evidence(self.folder):
            if _read_end_of_ledger(self.folder) != self._ledger_end:
                raise InputError(
                    f"another run has written to {format_path(self.folder)} during this one. Give each a folder of its "
                    "own."
                )
            yield
            self._ledger_end = _read_end_of_ledger(self.folder)

    def _encode_manifest(self, manifest: Manifest) -> tuple[bytes, LedgerLine]:
        """Give the bytes of the public manifest's file, and its line for the ledger."""
        if not self._knows_study:
            self.privacy = privacy_of(manifest)
        if self._knows_study and manifest.is_grown:
            text = self._growing_text.encode(manifest).encode()
        else:
            text = to_json_text(self._make_public(manifest)).encode()
        return text, {"part": MANIFEST_PART, "files": {MANIFEST: checksum(text)}, "public": True}

    def _make_public(self, manifest: Manifest) -> Table:
        """Give the keys of the manifest's file."""
        manifest = public_manifest(manifest, self.privacy)
        if manifest.source:
            manifest = manifest.model_copy(
                update={"source": encode_routes(manifest.source, self.privacy, self._kept_in)}
            )
        return {"format": FORMAT, "version": VERSION, "sealed": True, **manifest.stored()}

    def _write_table(self, table: str, part: str, rows: pl.DataFrame) -> tuple[str, str]:
        """Write a part's rows of one table, and give the file's name and checksum."""
        buffer = io.BytesIO()
        rows = public_rows(rows, self.privacy)
        rows.write_parquet(buffer, compression="lz4")
        data = buffer.getvalue()
        digest = checksum(data)
        if self._tables and table == "episodes":
            self._tables.add(digest, rows)
        # With the checksum in its name, it leaves an earlier file of the part whole until this one counts.
        name = f"{table}/{part}.{digest[:_CHECKSUM_DIGITS_IN_A_NAME]}.parquet"
        (self.folder / table).mkdir(exist_ok=True)
        _write_atomically(self.folder / name, data)
        return name, digest


def move_evidence_into(folder: Path, finished: Path, inputs: Collection[Path] = ()) -> None:
    """Move finished evidence into a folder, in place of any that is there.

    Args:
        folder: Where it is to go. The caller holds that folder.
        finished: The folder in which it was built.
        inputs: The files that it was made from. If clearing the folder would remove one, it is refused.
    """
    first_line = json.loads((finished / LEDGER).read_bytes().partition(b"\n")[0])
    del first_line["seal"]
    names = [f"{table}/{path.name}" for table in TABLES for path in (finished / table).glob("*")]
    # The ledger moves last, since it is what commits the other files.
    names += [MANIFEST, LEDGER]
    with writing_evidence(folder):
        old = OldEvidence(folder, inputs)
        staged = folder / STAGED
        shutil.rmtree(staged, ignore_errors=True)
        try:
            # All of it is on this disk before the old evidence is touched, so a full disk costs nothing.
            _move_files(names, finished, staged)
            _retire(folder, first_line, old)
            _move_files(names, staged, folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _retire(folder: Path, first_line: LedgerLine, old: OldEvidence) -> None:
    """End the old evidence in one step, by beginning a new ledger, and then remove its files.

    The new ledger's first line says what is left to remove, in case this is killed.
    """
    is_taken = any(os.path.lexists(folder / name) for name in (MANIFEST, LEDGER))
    if is_taken and not (holds_evidence(folder) or was_only_begun(folder)):
        raise InputError(f"{format_path(folder)} holds a {MANIFEST} or {LEDGER} that is not evidence. Move it away.")
    remove_page(folder)
    if old.commands:
        first_line = {**first_line, "replaces": old.commands}
    _write_atomically(folder / LEDGER, seal_line(first_line))
    try:
        remove_paths(old.paths)
    except KeyboardInterrupt:  # Finish the removal, so that Ctrl-C leaves no half of the old evidence.
        remove_paths(old.paths)
        raise


def _move_files(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)


def _write_atomically(path: Path, data: bytes) -> None:
    """Replace a file by way of a draft, so that it is never seen half written."""
    draft = path.with_name(f".{path.name}{DRAFT}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # A power cut must not leave the ledger ahead of its files.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _append_line(folder: Path, line: Mapping[str, Any]) -> None:
    """Seal a line and add it to the ledger, which commits its part."""
    remove_page(folder)  # A report must not outlive the evidence that it is of.
    path = folder / LEDGER
    if path.is_symlink() or path.stat().st_nlink > 1:  # A linked copy must not change too.
        _write_atomically(path, path.read_bytes())
    with path.open("r+b") as ledger:
        previous_seal = _seek_end_of_last_line(ledger)
        ledger.write(seal_line(line, previous_seal))


def _seek_end_of_last_line(ledger: BinaryIO) -> str:
    """Move to where the next line goes, and give the seal that it follows. A line that a crash cut short is dropped."""
    tail = _read_tail(ledger)
    if tail.endswith(b"\n"):
        seal = read_seal(tail)
        if seal is not None:
            return seal
    ledger.seek(0)
    text = ledger.read()
    end = text.rfind(b"\n") + 1
    ledger.truncate(end)
    ledger.seek(end)
    whole_lines = text.split(b"\n")[:-1]
    return compute_seals(whole_lines)[-1]


def _read_end_of_ledger(folder: Path) -> bytes:
    """Read enough of the ledger to have its last seal, which covers all that was committed. Empty if unreadable."""
    try:
        with (folder / LEDGER).open("rb") as ledger:
            return _read_tail(ledger)
    except OSError:
        return b""


def _read_tail(ledger: BinaryIO) -> bytes:
    size = ledger.seek(0, io.SEEK_END)
    ledger.seek(max(0, size - TAIL_BYTES))
    return ledger.read()
