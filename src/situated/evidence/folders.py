"""Whose a folder is, and who may write to it now."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import shown
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, TABLES, checksum

_LEDGER_START = b'{"part": "manifest"'
_OWN_NAMES = (MANIFEST, LEDGER, *TABLES)
DRAFT = ".draft"
STAGED = f".evidence{DRAFT}"


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to {shown(folder)}: {error.strerror or error}. Mend that and repeat the command, or choose "
            "another folder. What was committed is kept."
        ) from None


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(400)


def _was_only_begun(folder: Path) -> bool:
    """Whether a run wrote the ledger's first line, and was stopped before it had written the manifest to match."""
    ledger, manifest = _head(folder / LEDGER), folder / MANIFEST
    if not (ledger.startswith(_LEDGER_START) and ledger.find(b"\n") == len(ledger) - 1):
        return False
    return not manifest.is_file() or checksum(manifest.read_bytes()).encode() not in ledger


def holds_evidence(folder: Path) -> bool:
    """Whether the folder's manifest or ledger is one of ours, damaged or not."""
    is_ours = f'"{FORMAT}"'.encode() in _head(folder / MANIFEST) or _head(folder / LEDGER).startswith(_LEDGER_START)
    return is_ours and not _was_only_begun(folder)


def check_outside(path: Path) -> None:
    """Refuse to write where some evidence keeps its own files."""
    whole = Path(os.path.realpath(path))
    with suppress(OSError):  # what cannot be looked at cannot be written to, and that has its own message
        if any(ancestor.name in _OWN_NAMES and holds_evidence(ancestor.parent) for ancestor in (whole, *whole.parents)):
            raise InputError(f"{shown(path)} is part of the evidence itself. Write to another place.")


def check_folder(folder: Path) -> None:
    """Refuse a place that holds anything but evidence."""
    check_outside(folder)
    with writing(folder):
        if not folder.exists() or holds_evidence(folder) or _was_only_begun(folder):
            return
        if not folder.is_dir() or any(path.name not in (f".{LEDGER}{DRAFT}", STAGED) for path in folder.iterdir()):
            raise InputError(
                f"{shown(folder)} already holds something that is not evidence. Choose a new or empty folder."
            )


@contextmanager
def locked(folder: Path, *, must_be_new: bool = False) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file, and ends with its process however that ends."""
    busy = InputError(f"another run is writing to {shown(folder)}. Wait for it, or choose another folder.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with writing(folder):
        handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise busy from None
        if must_be_new and any(folder.iterdir()):
            raise busy
        yield
    finally:
        os.close(handle)
