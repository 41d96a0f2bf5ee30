"""Ctrl-C stops a run, even where users' code catches it, or installs a handler of its own."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any


class _Watch:
    """The handler of SIGINT. It remembers a Ctrl-C, since what it raises may be swallowed."""

    def __init__(self) -> None:
        self.was_pressed = False
        self.users_handler: Any = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        is_first_press = not self.was_pressed
        self.was_pressed = True
        if is_first_press and callable(self.users_handler):  # It may be what parks a robot.
            with suppress(BaseException):
                self.users_handler(number, frame)
        raise KeyboardInterrupt


_watch: _Watch | None = None


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def watching_for_interrupts() -> Iterator[None]:
    """Remember any Ctrl-C inside the block, and raise it at the block's end at the latest.

    It does nothing outside the main thread, within another such block, or if the caller handles or ignores SIGINT.
    """
    global _watch
    if _watch or not _is_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        _watch = _Watch()
        signal.signal(signal.SIGINT, _watch)
        yield
        raise_if_interrupted()
    finally:
        _watch = None
        signal.signal(signal.SIGINT, signal.default_int_handler)


def raise_if_interrupted() -> None:
    """Raise a Ctrl-C that users' code has swallowed, and take SIGINT back if that code has claimed it."""
    if _watch is None or not _is_main_thread():
        return
    if _watch.was_pressed:
        raise KeyboardInterrupt
    handler = signal.getsignal(signal.SIGINT)
    if handler is not _watch:
        _watch.users_handler = handler
        signal.signal(signal.SIGINT, _watch)
