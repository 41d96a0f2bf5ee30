"""A command's own copies of standard output and error, which users' code can neither write to nor close."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_STDOUT = 1
_STDERR = 2

_message_streams: list[TextIO] = []
"""The copy of standard error of each `stdout_reserved` that is open, with the innermost last."""
_lasting_redirections: list[ExitStack] = []
"""The redirections that are never undone, which are held here so that they are never garbage-collected."""


class _LenientFile(io.FileIO):
    """A file for standard error that ignores write errors, since there is nowhere to report them.

    It cannot be closed.
    """

    def write(self, data: Any, /) -> int:
        unwritten = memoryview(data).cast("B")
        size = len(unwritten)
        with suppress(OSError):
            while unwritten:
                count = super().write(unwritten)
                if not count:
                    break
                unwritten = unwritten[count:]
        return size

    def close(self) -> None:
        pass


def _open_leniently(descriptor: int, like: TextIO | None) -> TextIO:
    """Open a descriptor as a stream that never fails, with the encoding of the stream that it stands in for."""
    file = _LenientFile(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, getattr(like, "encoding", None), "backslashreplace", line_buffering=True)


def message_stream() -> TextIO:
    """Give the stream to which progress, warnings and errors go."""
    if _message_streams:
        return _message_streams[-1]
    return sys.stderr


def _fill_closed_descriptors() -> None:
    """Occupy each closed standard descriptor, or the next file to be opened would become a standard stream.

    Writing to those descriptors still fails.
    """
    descriptor = os.open(os.devnull, os.O_RDONLY)
    while descriptor <= _STDERR:
        os.set_inheritable(descriptor, True)
        descriptor = os.open(os.devnull, os.O_RDONLY)
    os.close(descriptor)


def _close_quietly(stream: TextIO) -> None:
    with suppress(OSError):  # The code that wrote to the stream has already reported the failure.
        stream.close()


@contextmanager
def stdout_reserved(*, for_good: bool) -> Iterator[TextIO]:
    """Give the only way to standard output. All that others print, from Python or C, goes to standard error.

    Args:
        for_good: Whether the redirection outlasts the block. A process needs that, since C's buffers, threads and exit
            handlers print after a command has ended.
    """
    _fill_closed_descriptors()
    with ExitStack() as cleanup, ExitStack() as redirections:
        stdout_copy = os.dup(_STDOUT)
        stderr_copy = os.dup(_STDERR)
        cleanup.callback(os.close, stderr_copy)
        encoding = getattr(sys.stdout, "encoding", None)
        answers = os.fdopen(stdout_copy, "w", encoding=encoding, errors="backslashreplace")
        cleanup.callback(_close_quietly, answers)
        _message_streams.append(_open_leniently(stderr_copy, sys.stderr))
        cleanup.callback(_message_streams.pop)

        os.dup2(_STDERR, _STDOUT)
        redirections.callback(os.dup2, stdout_copy, _STDOUT)
        redirections.enter_context(redirect_stdout(_open_leniently(_STDOUT, sys.stdout)))
        redirections.enter_context(redirect_stderr(_open_leniently(_STDERR, sys.stderr)))
        if for_good:
            _lasting_redirections.append(redirections.pop_all())
        yield answers
