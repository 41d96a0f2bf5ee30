"""Writing evidence part by part. A part counts only once its line is in the ledger."""

import io
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.evidence.folders import DRAFT, check_folder, locked, writing
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, PAGE, TABLES, VERSION, checksum, encode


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


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place to write a user's file, which takes the place of `path` only once it is whole."""
    if path.name == "-":
        raise InputError('"-" is not taken for standard output. Name a file, or for export leave -o out.')
    draft = path.with_name(f".draft.{path.name}")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        remedy = "Name a file, not a folder" if path.is_dir() else "Choose a file in a folder that exists"
        raise InputError(f"cannot write {path}: {error.strerror}. {remedy}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def _manifest(manifest: Mapping[str, Any]) -> tuple[bytes, dict[str, Any]]:
    text = json.dumps(encode({"format": FORMAT, "version": VERSION, **manifest}), allow_nan=False).encode()
    return text, {"part": "manifest", "files": {MANIFEST: checksum(text)}}


def begin(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Start new evidence, in place of any that is there. Other files in the folder stay."""
    check_folder(folder)
    text, entry = _manifest(manifest)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / PAGE).unlink(missing_ok=True)
        _replace(folder / LEDGER, _line(entry))
        for table in TABLES:
            if (folder / table).exists():
                shutil.rmtree(folder / table)
        _replace(folder / MANIFEST, text)


def extend(folder: Path, manifest: Mapping[str, Any]) -> None:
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
        (folder / PAGE).unlink(missing_ok=True)
        _replace(folder / LEDGER, lines[: lines.index(b"\n") + 1])
        (folder / MANIFEST).unlink(missing_ok=True)
        for table in TABLES:
            shutil.rmtree(folder / table, ignore_errors=True)
            if (finished / table).exists():
                shutil.move(finished / table, folder / table)
        _replace(folder / MANIFEST, (finished / MANIFEST).read_bytes())
        _replace(folder / LEDGER, lines)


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
        ledger.seek(-1, io.SEEK_END)
        if ledger.read(1) != b"\n":  # a line that a crash cut short
            ledger.seek(0)
            ledger.seek(ledger.truncate(ledger.read().rfind(b"\n") + 1))
        ledger.write(_line(entry))


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(encode(entry), allow_nan=False).encode() + b"\n"
