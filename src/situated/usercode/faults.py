"""Catching what users' code raises, and wording it."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from situated.core.interrupts import heed_interrupts
from situated.core.paths import is_library
from situated.core.signals import Misshapen
from situated.core.text import brief
from situated.usercode.imports import PACKAGE


def user_faults() -> tuple[type[BaseException], ...]:
    """For `except user_faults():`, which catches all that user code may raise, of any class, except Ctrl-C."""
    heed_interrupts()  # the code may have turned it into another exception
    error = sys.exception()
    grouped = isinstance(error, BaseExceptionGroup) and error.subgroup(KeyboardInterrupt)
    if grouped:
        raise KeyboardInterrupt from error
    return () if isinstance(error, KeyboardInterrupt) else (BaseException,)


@contextmanager
def ignoring_user_faults() -> Iterator[None]:
    try:
        yield
    except user_faults():
        return


def _foreign_frames(error: BaseException) -> list[tuple[Path, int]]:
    return [
        (Path(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<frozen", str(PACKAGE)))
    ]


def is_users(error: BaseException) -> bool:
    """Whether it came through a file of the user's own, or is of a class that this package never raises."""
    is_own = any(file.is_file() and not is_library(file) for file, _ in _foreign_frames(error))
    return is_own or isinstance(error, SystemExit)


def _words(error: BaseException) -> str:
    try:
        return brief(str(error).encode(errors="replace").decode(), 300)
    except user_faults():
        return "(its message cannot be read)"


def describe(error: BaseException) -> str:
    """An exception in one line, with the innermost place outside this package and installed libraries."""
    frames = _foreign_frames(error)
    own = [(file, line) for file, line in frames if not is_library(file)] or frames
    place = f" ({own[-1][0].name}, line {own[-1][1]})" if own else ""
    message, first = _words(error), error
    while isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    if first is not error:
        message += f", first {type(first).__name__}: {_words(first)}".removesuffix(": ")
    return f"{type(error).__name__}{': ' if message else ''}{message}{place}"


def fault(who: str, error: BaseException) -> str:
    return f"{who} gave {error}" if isinstance(error, Misshapen) else f"{who} raised {describe(error)}"
