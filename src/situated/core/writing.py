"""Writing users' files and scratch files, on a disk that may be full."""

import errno
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import format_path

_CHOOSE_A_FOLDER = "Choose a file in a folder that exists"
_MAKE_ROOM = "Make room, or write to another disk"
_REMEDIES = {
    errno.ENOENT: _CHOOSE_A_FOLDER,
    errno.ENOTDIR: _CHOOSE_A_FOLDER,
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EFBIG: "Raise the limit on a file's size, or write to another disk",
    errno.EPIPE: "Read it to its end, or write it to a file",
}


def write_error(what: object, error: OSError, remedy: str = "") -> InputError:
    """Make the error for a failure to write `what`. By default the remedy follows from the system's error."""
    if not remedy:
        remedy = _REMEDIES.get(error.errno or 0, "Choose a place that you may write to")
    return InputError(f"cannot write {what}: {error.strerror or error}. {remedy}.")


@contextmanager
def writing_evidence(folder: Path) -> Iterator[None]:
    """Turn a failure to write to an evidence folder, inside the block, into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write to {format_path(folder)}: {error.strerror or error}. Mend that and repeat the command, or "
            "choose another folder. What was committed is kept."
        ) from None


@contextmanager
def writing_scratch() -> Iterator[None]:
    """Turn a failure to write temporary files, inside the block, into an `InputError`."""
    try:
        yield
    except OSError as error:
        place = f" in {tempfile.tempdir}" if tempfile.tempdir else ""
        raise write_error(f"scratch files{place}", error, "Make room, or name another folder in TMPDIR") from None


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Make a temporary folder, which is removed at the end of its `with` block."""
    with writing_scratch():
        return tempfile.TemporaryDirectory(prefix="situated-")


def check_ordinary_file(path: Path) -> None:
    """Refuse to write to a folder, a device or a pipe. `drafting` would replace it, and not write into it."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder. Name a file, not a folder.")
    remedy = "Name a file, or for export leave -o out"
    if path.name == "-":
        raise InputError(f'"-" is not taken for standard output. {remedy}.')
    is_device = path.parent in (Path("/dev"), Path("/dev/fd"))
    if is_device or (path.exists() and not path.is_file()):
        raise InputError(f"{path} is not an ordinary file. {remedy}.")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a temporary file to write to, which takes the place of `path` only if the block ends without an error."""
    draft = path.with_name(f".draft-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise write_error(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()
