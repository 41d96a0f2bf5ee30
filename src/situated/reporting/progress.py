"""Progress on standard error, shown only once a run has proved to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from rich.console import Console

from situated.reporting.streams import message_stream
from situated.reporting.terminal import make_console

_SECONDS_BEFORE_A_BAR = 2.0
_SECONDS_BETWEEN_DRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 30.0
_BAR_WIDTH = 28
_LEAST_ROOM_FOR_A_BAR = 4
"""A bar needs more spare columns than this beside its text, or Rich would cut the text's digits."""


class _Start(NamedTuple):
    """The report of progress from which the pace is measured."""

    time: float
    done: float
    planned: int


class _Bar:
    """A bar in a terminal, which is shown from when it is made until it is closed."""

    def __init__(self, console: Console) -> None:
        from rich.progress import BarColumn, Progress, TextColumn  # A short run never needs it.

        self._progress = Progress(
            BarColumn(_BAR_WIDTH),
            TextColumn("{task.description}"),
            console=console,
            auto_refresh=False,
            transient=True,
        )
        self._task = self._progress.add_task("")
        self._progress.start()

    def draw(self, done: float, planned: int, words: str) -> None:
        self._progress.update(self._task, total=planned, completed=done, description=words, refresh=True)

    def close(self) -> None:
        self._progress.live.stop()


class _ProgressDisplay:
    """A bar in a terminal, or occasional lines in a log."""

    def __init__(self) -> None:
        self._console = make_console(message_stream())
        self._bar: _Bar | None = None
        self._start: _Start | None = None
        self._next_showing = 0.0

    def update(self, done: float, planned: int, what: str = "") -> None:
        """Show how far the work is and how long is left, if it is time to.

        Args:
            done: How many episodes have run.
            planned: How many there are in all.
            what: Words to show in place of the share that is done.
        """
        now = time.monotonic()
        start = self._start
        # A resumed run starts with episodes that took no time, so the pace is measured from its first report.
        if start is None or planned != start.planned or done < start.done:
            self._start = _Start(now, done, planned)
            wait = _SECONDS_BEFORE_A_BAR if self._console.is_terminal else _SECONDS_BETWEEN_LOG_LINES
            self._next_showing = now + wait
            return
        if now < self._next_showing or done <= start.done:
            return

        seconds_left = round((now - start.time) * (planned - done) / (done - start.done))
        if not what:
            what = f"{done / planned:4.0%} of {planned:,} episodes"
        words = f"{what}, {timedelta(seconds=seconds_left)} remaining"
        if self._console.is_terminal and self._console.width > len(words) + _LEAST_ROOM_FOR_A_BAR:
            if self._bar is None:
                self._bar = _Bar(self._console)
            self._bar.draw(done, planned, words)
            self._next_showing = now + _SECONDS_BETWEEN_DRAWS
        else:
            self._console.print(words, soft_wrap=True)
            self._next_showing = now + _SECONDS_BETWEEN_LOG_LINES

    def close(self) -> None:
        if self._bar:
            self._bar.close()


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Give a function that shows progress, from the episodes done, the episodes planned and any words for the work."""
    display = _ProgressDisplay()
    try:
        yield display.update
    finally:
        display.close()
