"""Writing evidence part by part. A part counts only once its line is in the ledger."""

import io
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, TABLES, VERSION, checksum, encode


def holds_evidence(folder: Path) -> bool:
    """Whether the folder's manifest is one of ours, damaged or not."""
    manifest = folder / MANIFEST
    if not manifest.is_file():
        return False
    with manifest.open("rb") as file:
        return f'"{FORMAT}"'.encode() in file.read(200)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Mend that, or choose another folder.") from None


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(data)
    draft.replace(path)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place to write a user's file, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".draft.{path.name}")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose a file in a folder that exists.") from None
    finally:
        if draft.exists():
            draft.unlink()


def check_folder(folder: Path) -> None:
    """Refuse a place that holds anything but evidence."""
    with _writing(folder):
        if folder.exists() and not holds_evidence(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already holds something that is not evidence. Choose a new or empty folder.")


def begin(folder: Path, manifest: dict[str, Any]) -> None:
    """Start new evidence, in place of any that is there. Other files in the folder stay."""
    check_folder(folder)
    text = json.dumps(encode({"format": FORMAT, "version": VERSION, **manifest}), allow_nan=False).encode()
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _replace(folder / MANIFEST, text)
        _replace(folder / LEDGER, _line({"part": "manifest", "files": {MANIFEST: checksum(text)}}))
        for table in TABLES:
            if (folder / table).exists():
                shutil.rmtree(folder / table)
            (folder / table).mkdir()


def commit(
    folder: Path,
    part: str,
    *,
    episodes: pl.DataFrame | None = None,
    steps: pl.DataFrame | None = None,
    **notes: Any,
) -> None:
    files = {}
    with _writing(folder):
        for table, frame in zip(TABLES, (episodes, steps), strict=True):
            if frame is not None and frame.height:
                buffer = io.BytesIO()
                frame.write_parquet(buffer, compression="lz4")
                _replace(folder / table / f"{part}.parquet", buffer.getvalue())
                files[f"{table}/{part}.parquet"] = checksum(buffer.getvalue())
        entry = {"part": part, "episodes": 0 if episodes is None else episodes.height, "files": files}
        with (folder / LEDGER).open("r+b") as ledger:
            _drop_unfinished_line(ledger)
            ledger.write(_line(entry | notes))


def _drop_unfinished_line(ledger: io.BufferedRandom) -> None:
    ledger.seek(-1, io.SEEK_END)
    if ledger.read(1) != b"\n":
        ledger.seek(0)
        ledger.seek(ledger.truncate(ledger.read().rfind(b"\n") + 1))


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"
