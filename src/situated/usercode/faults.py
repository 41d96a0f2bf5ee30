"""Catching the exceptions that users' code raises, which are called its faults, and describing them."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from situated.core.flattening import SignalMismatch
from situated.core.interrupts import raise_if_interrupted
from situated.core.paths import is_library
from situated.core.text import truncate
from situated.usercode.imports import PACKAGE


class _Frame(NamedTuple):
    """A place in a traceback."""

    file: Path
    line: int


def user_faults() -> tuple[type[BaseException], ...]:
    """Give the classes for `except user_faults():`, which catches all that user code may raise, except Ctrl-C."""
    raise_if_interrupted()  # The code may have turned it into another exception.
    error = sys.exception()
    if isinstance(error, BaseExceptionGroup) and error.subgroup(KeyboardInterrupt):
        raise KeyboardInterrupt from error
    if isinstance(error, KeyboardInterrupt):
        return ()
    return (BaseException,)


@contextmanager
def ignoring_user_faults() -> Iterator[None]:
    """Leave the block quietly if user code raises in it."""
    try:
        yield
    except user_faults():
        return


def is_users_error(error: BaseException) -> bool:
    """Whether an error came through a file of the user's own, or is a `SystemExit`, which this package never raises."""
    frames = _foreign_frames(error)
    is_from_users_file = any(frame.file.is_file() and not is_library(frame.file) for frame in frames)
    return is_from_users_file or isinstance(error, SystemExit)


def describe_error(error: BaseException) -> str:
    """Describe an exception in one line, with the innermost place outside this package and installed libraries."""
    message = _message_of(error)
    if isinstance(error, BaseExceptionGroup):
        first = _first_member(error)
        message += f", first {type(first).__name__}: {_message_of(first)}".removesuffix(": ")
    description = type(error).__name__
    if message:
        description += f": {message}"
    if frame := _innermost_frame(error):
        description += f" ({frame.file.name}, line {frame.line})"
    return description


def describe_fault(who: str, error: BaseException) -> str:
    """Say why an episode ended in error. `who` is what to call the code, such as "the controller"."""
    if isinstance(error, SignalMismatch):
        return f"{who} gave {error}"
    return f"{who} raised {describe_error(error)}"


def _foreign_frames(error: BaseException) -> list[_Frame]:
    """List the places that an error came through, outside this package and Python's frozen modules."""
    return [
        _Frame(Path(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<frozen", str(PACKAGE)))
    ]


def _innermost_frame(error: BaseException) -> _Frame | None:
    """Find the last place in the user's own files that an error came through, or else the last in a library."""
    frames = _foreign_frames(error)
    for frame in reversed(frames):
        if not is_library(frame.file):
            return frame
    return frames[-1] if frames else None


def _first_member(error: BaseException) -> BaseException:
    """Find the first exception in a group that is not a group itself."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _message_of(error: BaseException) -> str:
    """Give an error's message, short and fit to be stored. Its `__str__` is user code too."""
    try:
        return truncate(str(error).encode(errors="replace").decode(), 300)
    except user_faults():
        return "(its message cannot be read)"
