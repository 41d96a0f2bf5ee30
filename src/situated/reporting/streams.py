"""A command's own copies of standard output and error, which users' code can neither write to nor close."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_messages: list[TextIO] = []
_kept: list[object] = []


class _Lenient(io.FileIO):
    """Standard error, on which nothing fails: there would be nowhere to say so."""

    def write(self, data: Any, /) -> int:
        left = memoryview(data).cast("B")
        size = len(left)
        with suppress(OSError):
            while left and (count := super().write(left)):
                left = left[count:]
        return size

    def close(self) -> None:
        pass


def _lenient(descriptor: int, like: Any) -> TextIO:
    raw = _Lenient(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, getattr(like, "encoding", None), "backslashreplace", line_buffering=True)


def messages() -> TextIO:
    """Where progress, warnings and errors go."""
    return _messages[-1] if _messages else sys.stderr


def _fill_closed_descriptors() -> None:
    """Or the next file to be opened would become a standard stream. Writing to them still fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _close(stream: TextIO) -> None:
    with suppress(OSError):  # whoever wrote to it has reported that
        stream.close()


@contextmanager
def stdout_reserved(*, for_good: bool) -> Iterator[TextIO]:
    """Gives the only way to standard output. All that others print, from Python or C, goes to standard error.

    C's buffers, threads and exit handlers print after a command has ended, so a process reserves it `for_good`.
    """
    _fill_closed_descriptors()
    with ExitStack() as cleanup, ExitStack() as undoing:
        out, err = os.dup(1), os.dup(2)
        cleanup.callback(os.close, err)
        encoding = getattr(sys.stdout, "encoding", None)
        answers = os.fdopen(out, "w", encoding=encoding, errors="backslashreplace")
        cleanup.callback(_close, answers)
        _messages.append(_lenient(err, sys.stderr))
        cleanup.callback(_messages.pop)
        os.dup2(2, 1)
        undoing.callback(os.dup2, out, 1)
        undoing.enter_context(redirect_stdout(_lenient(1, sys.stdout)))
        undoing.enter_context(redirect_stderr(_lenient(2, sys.stderr)))
        if for_good:
            _kept.append(undoing.pop_all())
        yield answers
