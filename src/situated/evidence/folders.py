"""Whose a folder is, and who may write to it now."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.locks import locked
from situated.core.paths import shown
from situated.core.writing import writing
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, PAGE, TABLES, checksum
from situated.evidence.layout import ANSWER_FILES, DRAFT, SIDE_FOLDERS, STAGED, commands_in, commands_replaced

_LEDGER_START = b'{"part": "manifest"'
_RECORDS = (MANIFEST, LEDGER, *TABLES)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(400)


def was_only_begun(folder: Path) -> bool:
    """Whether a run wrote the ledger's first line, and was stopped before it had written the manifest to match."""
    ledger, manifest = _head(folder / LEDGER), folder / MANIFEST
    if not (ledger.startswith(_LEDGER_START) and ledger.find(b"\n") == len(ledger) - 1):
        return False
    return not manifest.is_file() or checksum(manifest.read_bytes()).encode() not in ledger


def holds_evidence(folder: Path) -> bool:
    """Whether the folder's manifest or ledger is one of ours, damaged or not."""
    is_ours = f'"{FORMAT}"'.encode() in _head(folder / MANIFEST) or _head(folder / LEDGER).startswith(_LEDGER_START)
    return is_ours and not was_only_begun(folder)


def owners_of(folder: Path) -> list[str]:
    """The commands whose side folders and files the folder may hold. An overwrite that was stopped may leave some."""
    return commands_replaced(folder) if was_only_begun(folder) else commands_in(folder)


def _answer_names(folder: Path) -> set[str]:
    tables = (table.get(command, ()) for command in owners_of(folder) for table in (SIDE_FOLDERS, ANSWER_FILES))
    return {PAGE}.union(*tables)


def _is_part_of_evidence(path: Path, owner: Path | None) -> bool:
    if any(ancestor.name in _RECORDS and holds_evidence(ancestor.parent) for ancestor in (path, *path.parents)):
        return True
    if not holds_evidence(path.parent) or (owner and owner.resolve() == path.parent.resolve()):
        return False
    return path.name in _answer_names(path.parent)


def check_outside(path: Path, owner: Path | None = None) -> None:
    """Refuse to write where some evidence keeps its records. Only its `owner` may write a page or an answer's file."""
    with suppress(OSError):  # what cannot be looked at cannot be written to, and that has its own message
        if any(_is_part_of_evidence(Path(whole), owner) for whole in (os.path.normpath(path), os.path.realpath(path))):
            raise InputError(f"{shown(path)} is part of the evidence itself. Write to another place.")


def check_folder(folder: Path) -> None:
    """Refuse a place that holds anything but evidence."""
    check_outside(folder)
    with writing(folder):
        if not folder.exists() or holds_evidence(folder) or was_only_begun(folder):
            return
        if not folder.is_dir() or any(path.name not in (f".{LEDGER}{DRAFT}", STAGED) for path in folder.iterdir()):
            raise InputError(
                f"{shown(folder)} already holds something that is not evidence. Choose a new or empty folder."
            )


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep a place for evidence, and with it its side folders, against any other writer."""
    check_folder(folder)
    with locked(folder):
        yield
