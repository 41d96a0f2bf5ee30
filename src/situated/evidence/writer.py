"""Writing evidence part by part. A part counts only once its line is in the ledger."""

import io
import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from situated.evidence.folders import DRAFT, STAGED, check_folder, locked, writing
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, PAGE, TABLES, VERSION, checksum, encode
from situated.evidence.ledger import TAIL_BYTES, due_seals, sealed_line, written_seal
from situated.evidence.manifest import Manifest


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}{DRAFT}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # so that a power cut cannot leave the ledger ahead of its files
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _manifest(manifest: Manifest) -> tuple[bytes, dict[str, Any]]:
    keys = {"format": FORMAT, "version": VERSION, "sealed": True, **manifest.stored()}
    text = json.dumps(encode(keys, {}), allow_nan=False).encode()
    return text, {"part": "manifest", "files": {MANIFEST: checksum(text)}}


def begin(folder: Path, manifest: Manifest) -> None:
    """Start new evidence, in place of any that is there. Other files in the folder stay."""
    check_folder(folder)
    text, entry = _manifest(manifest)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGE).unlink(missing_ok=True)
        _replace(folder / LEDGER, sealed_line(entry))
        for table in TABLES:
            if (folder / table).exists():
                shutil.rmtree(folder / table)
        _replace(folder / MANIFEST, text)


def extend(folder: Path, manifest: Manifest) -> None:
    """Replace the manifest. Until the file follows its line in the ledger, readers go by the old one."""
    text, entry = _manifest(manifest)
    with writing(folder):
        _append(folder, entry)
        _replace(folder / MANIFEST, text)


def commit(
    folder: Path,
    part: str,
    *,
    episodes: pl.DataFrame | None = None,
    steps: pl.DataFrame | None = None,
    probes: pl.DataFrame | None = None,
    **notes: Any,
) -> None:
    """Add a part, in place of any earlier one of that name."""
    files = {}
    with writing(folder):
        for table, frame in zip(TABLES, (episodes, steps, probes), strict=True):
            if frame is not None and frame.height:
                frame.write_parquet(buffer := io.BytesIO(), compression="lz4")
                digest = checksum(buffer.getvalue())
                name = f"{table}/{part}.{digest[:8]}.parquet"  # so that an earlier file lasts until this one counts
                (folder / table).mkdir(exist_ok=True)
                _replace(folder / name, buffer.getvalue())
                files[name] = digest
        _append(folder, {"part": part, "episodes": 0 if episodes is None else episodes.height, "files": files, **notes})


def adopt(folder: Path, finished: Path) -> None:
    """Put the evidence that was built in the folder `finished` in place of any in `folder`."""
    check_folder(folder)
    lines = (finished / LEDGER).read_bytes()
    with locked(folder), writing(folder):
        staged = folder / STAGED
        shutil.rmtree(staged, ignore_errors=True)
        try:
            # All of it is on this disk before the old evidence is touched, so a full disk costs nothing.
            for path in (MANIFEST, LEDGER, *(file for table in TABLES for file in _files(finished, table))):
                (staged / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(finished / path, staged / path)
            (folder / PAGE).unlink(missing_ok=True)
            _replace(folder / LEDGER, lines[: lines.index(b"\n") + 1])
            (folder / MANIFEST).unlink(missing_ok=True)
            for table in TABLES:
                shutil.rmtree(folder / table, ignore_errors=True)
            for name in (*TABLES, MANIFEST, LEDGER):
                if (staged / name).exists():
                    (staged / name).replace(folder / name)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def _files(folder: Path, table: str) -> list[str]:
    return [f"{table}/{path.name}" for path in (folder / table).glob("*")]


def tidy(folder: Path, counted: Collection[str]) -> None:
    """Remove the table files that the ledger does not count: drafts, and those of parts that were replaced."""
    with writing(folder):
        for table in TABLES:
            for path in (folder / table).glob("*"):
                if f"{table}/{path.name}" not in counted and path.name.endswith((".parquet", f".parquet{DRAFT}")):
                    path.unlink()


def _append(folder: Path, entry: dict[str, Any]) -> None:
    (folder / PAGE).unlink(missing_ok=True)  # a report must not outlive the evidence that it is of
    with (folder / LEDGER).open("r+b") as ledger:
        ledger.seek(max(0, ledger.seek(0, io.SEEK_END) - TAIL_BYTES))
        previous = written_seal(tail) if (tail := ledger.read()).endswith(b"\n") else None
        if previous is None:  # a crash cut the last line short, or it is from before there were seals
            ledger.seek(0)
            written = ledger.read()
            ledger.seek(ledger.truncate(written.rfind(b"\n") + 1))
            previous = due_seals(written.split(b"\n")[:-1])[-1]
        ledger.write(sealed_line(entry, previous))
