"""Writing users' files and scratch files, on a disk that may be full."""

import errno
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import shown

_FOLDER = "Choose a file in a folder that exists"
_ROOM = "Make room, or write to another disk"
_REMEDIES = {
    errno.ENOENT: _FOLDER,
    errno.ENOTDIR: _FOLDER,
    errno.ENOSPC: _ROOM,
    errno.EDQUOT: _ROOM,
    errno.EFBIG: "Raise the limit on a file's size, or write to another disk",
    errno.EPIPE: "Read it to its end, or write it to a file",
}


def unwritten(what: object, error: OSError, remedy: str = "") -> InputError:
    remedy = remedy or _REMEDIES.get(error.errno or 0, "Choose a place that you may write to")
    return InputError(f"cannot write {what}: {error.strerror or error}. {remedy}.")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Word a failure to write to an evidence folder."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to {shown(folder)}: {error.strerror or error}. Mend that and repeat the command, or choose "
            "another folder. What was committed is kept."
        ) from None


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" in {tempfile.tempdir}" if tempfile.tempdir else ""
        raise unwritten(f"scratch files{place}", error, "Make room, or name another folder in TMPDIR") from None


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    with writing_scratch():
        return tempfile.TemporaryDirectory(prefix="situated-")


def check_ordinary(path: Path) -> None:
    """A draft would take the place of a device or a pipe, and not be written into it."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder. Name a file, not a folder.")
    if path.name == "-" or path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file()):
        what = '"-" is not taken for standard output' if path.name == "-" else f"{path} is not an ordinary file"
        raise InputError(f"{what}. Name a file, or for export leave -o out.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A place to write a user's file, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise unwritten(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()
