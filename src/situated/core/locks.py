"""Locks on folders. A lock leaves no file, and ends with its process however that ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.core.writing import writing_evidence

_keeper: ContextVar[ExitStack | None] = ContextVar("keeper", default=None)
"""What holds the locks inside `keeping_locks`."""


@contextmanager
def keeping_locks() -> Iterator[None]:
    """Keep each lock that is taken inside until the block ends, so that a command's page is written under it too."""
    with ExitStack() as keeper:
        token = _keeper.set(keeper)
        try:
            yield
        finally:
            _keeper.reset(token)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Hold a folder against any other writer. If it has to be made and then stays empty, it is removed again.

    On Windows, and on a file system that has no locks, the folder is made and no lock is taken.

    Raises:
        InputError: If another run holds the folder, or it cannot be made.
    """
    with ExitStack() as cleanup:
        keeper = _keeper.get()
        if keeper is None:
            keeper = cleanup
        keeper.enter_context(_make_and_lock(folder))
        yield


@contextmanager
def _make_and_lock(folder: Path) -> Iterator[None]:
    with ExitStack() as cleanup:
        with writing_evidence(folder):
            new_folders = [place for place in (folder, *folder.parents) if not place.exists()]
            folder.mkdir(parents=True, exist_ok=True)
            if sys.platform != "win32":
                cleanup.enter_context(_flock(folder))
        try:
            yield
        finally:
            with suppress(OSError):  # It is not empty.
                for place in new_folders:
                    place.rmdir()


@contextmanager
def _flock(folder: Path) -> Iterator[None]:
    """Hold the operating system's lock on the folder itself, without waiting for it."""
    import fcntl

    busy = InputError(f"another run is writing to {format_path(folder)}. Wait for it, or choose another folder.")
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise busy from None
        is_still_there = folder.exists() and os.path.samestat(os.fstat(handle), folder.stat())
        if not is_still_there:  # Its last holder removed it.
            raise busy
        yield
    finally:
        # Closing would not do, while a child that users' code has forked has the handle too.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_UN)
        os.close(handle)
