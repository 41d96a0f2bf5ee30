"""Whether a folder holds evidence, which commands own it, and whether it may be written to.

A side folder is a subfolder in which a command keeps further evidence, such as a confirmation on fresh seeds.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.locks import lock_folder
from situated.core.paths import format_path
from situated.core.writing import writing_evidence
from situated.evidence.format import FORMAT, LEDGER, MANIFEST, PAGE, TABLES, checksum
from situated.evidence.layout import ANSWER_FILES, DRAFT, SIDE_FOLDERS, STAGED, commands_in, commands_replaced

_LEDGER_START = b'{"part": "manifest"'
_RECORDS = (MANIFEST, LEDGER, *TABLES)
_LEFTOVERS = (f".{LEDGER}{DRAFT}", STAGED)
"""What a writer that was killed may leave in a folder that is otherwise empty."""
_HEAD_BYTES = 400


def _read_head(path: Path) -> bytes:
    """Read the start of a file, or nothing if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def was_only_begun(folder: Path) -> bool:
    """Whether a run wrote the ledger's first line, and was stopped before it had written the manifest to match."""
    ledger = _read_head(folder / LEDGER)
    is_one_line = ledger.find(b"\n") == len(ledger) - 1
    if not (ledger.startswith(_LEDGER_START) and is_one_line):
        return False
    manifest = folder / MANIFEST
    return not manifest.is_file() or checksum(manifest.read_bytes()).encode() not in ledger


def holds_evidence(folder: Path) -> bool:
    """Whether the folder's manifest or ledger is one of ours, damaged or not."""
    has_our_manifest = f'"{FORMAT}"'.encode() in _read_head(folder / MANIFEST)
    is_ours = has_our_manifest or _read_head(folder / LEDGER).startswith(_LEDGER_START)
    return is_ours and not was_only_begun(folder)


def owners_of(folder: Path) -> list[str]:
    """List the commands whose side folders and files the folder may hold."""
    if was_only_begun(folder):  # An overwrite was stopped, and may have left some.
        return commands_replaced(folder)
    return commands_in(folder)


def _answer_names(folder: Path) -> set[str]:
    """Give the names that the folder's page and answers take in it."""
    names = {PAGE}
    for command in owners_of(folder):
        names.update(SIDE_FOLDERS.get(command, ()))
        names.update(ANSWER_FILES.get(command, ()))
    return names


def _is_part_of_evidence(path: Path, owner: Path | None) -> bool:
    """Whether a path is in some evidence's records, or is the page or answer of evidence other than the `owner`."""
    if any(ancestor.name in _RECORDS and holds_evidence(ancestor.parent) for ancestor in (path, *path.parents)):
        return True
    if not holds_evidence(path.parent):
        return False
    if owner and owner.resolve() == path.parent.resolve():
        return False
    return path.name in _answer_names(path.parent)


def check_outside(path: Path, owner: Path | None = None) -> None:
    """Refuse to write where some evidence keeps its records. Only its `owner` may write a page or an answer's file."""
    with suppress(OSError):  # What cannot be looked at cannot be written to, and that has its own message.
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            if _is_part_of_evidence(Path(spelling), owner):
                raise InputError(f"{format_path(path)} is part of the evidence itself. Write to another place.")


def check_folder(folder: Path) -> None:
    """Refuse a place for evidence unless it is new, is empty, or holds evidence already."""
    check_outside(folder)
    with writing_evidence(folder):
        if not folder.exists() or holds_evidence(folder) or was_only_begun(folder):
            return
        if not folder.is_dir() or any(path.name not in _LEFTOVERS for path in folder.iterdir()):
            raise InputError(
                f"{format_path(folder)} already holds something that is not evidence. Choose a new or empty folder."
            )


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Check a place for evidence, and lock it and its side folders against any other writer."""
    check_folder(folder)
    with lock_folder(folder):
        yield
