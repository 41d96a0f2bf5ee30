"""The one way in which a file is written for the user. It replaces nothing but an earlier output of its kind."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from situated.core.errors import InputError
from situated.core.fingerprint import file_hash
from situated.core.paths import format_path
from situated.core.writing import check_ordinary_file, drafting, write_error
from situated.evidence.folders import check_outside
from situated.evidence.own_files import UNEDITED_TOML_FILE, Kind, with_checksum


def is_input(path: Path, inputs: Collection[Path]) -> bool:
    """Whether `path` is one of the `inputs`, once links are followed."""
    return path.resolve() in {file.resolve() for file in inputs}


def check_output(path: Path, kind: Kind, *, of: Path | None = None, read: Collection[str] = ()) -> None:
    """Refuse a place at which an output of this `kind` would overwrite evidence or a user's file.

    Args:
        path: Where the output is to go.
        kind: Its kind. Only an empty file, or an earlier output of this kind, may be replaced.
        of: The evidence folder that it is made from, whose own page or answer it may be.
        read: The hashes of the files from which that evidence was made.
    """
    try:
        check_ordinary_file(path)
        check_outside(path, owner=of)
        if not path.exists() or not path.stat().st_size:
            return
        if not kind.is_at(path):
            raise InputError(
                f"{format_path(path)} is not {kind.name} that situated wrote, so it is left as it is. Write to another "
                "place, or move it away."
            )
        if read and file_hash(path) in read:
            raise InputError(
                f"{format_path(path)} is a file from which this evidence was made. Write to another place."
            )
    except OSError as error:
        raise write_error(path, error) from None


@contextmanager
def drafting_output(path: Path, kind: Kind, *, of: Path | None = None, read: Collection[str] = ()) -> Iterator[Path]:
    """Give a draft to write to, which takes the place of `path` once it is whole. See `check_output` for the rest."""
    check_output(path, kind, of=of, read=read)
    if path.is_symlink():  # It is followed, and so stays a link.
        path = Path(os.path.realpath(path))
    with drafting(path) as draft:
        yield draft


def write_toml(path: Path, text: str, inputs: Collection[Path], *, of: Path | None = None) -> None:
    """Write a file that studies can name. If the study itself names it among its `inputs`, it must not change."""
    if is_input(path, inputs) and path.read_text("utf-8") not in (text, with_checksum(text)):
        raise lost_input_error(path)
    with drafting_output(path, UNEDITED_TOML_FILE, of=of) as draft:
        draft.write_text(with_checksum(text), encoding="utf-8")


def lost_input_error(path: Path) -> InputError:
    """Make the error for a file that a command would both read and replace."""
    return InputError(
        f"{format_path(path)} is read by this very command, and would be lost. Choose another folder with -o, or name "
        "a copy of it."
    )


def move_to_backup(path: Path) -> Path:
    """Rename a file to the first free name of the form NAME.1.bak, and give that path."""
    candidates = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    try:
        return path.rename(backup)
    except OSError as error:
        raise write_error(backup, error) from None
