"""Progress on standard error, shown only once a run has proved to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from situated.reporting.console import console, text
from situated.reporting.layout import fitted
from situated.reporting.streams import messages

_BAR = 28
_SECONDS_BEFORE_A_BAR = 2.0
_SECONDS_BETWEEN_DRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 30.0


@contextmanager
def progress_bar() -> Iterator[Callable[[float, int], None]]:
    """Gives a function of (episodes done, episodes planned). A log gets occasional lines in place of a bar."""
    from rich.console import Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    screen = console(messages())
    started = due = first_done = 0.0
    size = 0
    live: Live | None = None

    def update(done: float, planned: int) -> None:
        nonlocal started, due, first_done, size, live
        now = time.monotonic()
        if not started or planned != size or done < first_done:  # a resumed run starts with episodes that took no time
            started, first_done, size = now, done, planned
            due = now + (_SECONDS_BEFORE_A_BAR if screen.is_terminal else _SECONDS_BETWEEN_LOG_LINES)
        if now < due or done <= first_done:
            return
        left = timedelta(seconds=round((now - started) * (planned - done) / (done - first_done)))
        words = f"{done / planned:4.0%} of {planned:,} episodes, {left} remaining"
        if not screen.is_terminal:
            screen.print(words, soft_wrap=True)
            due = now + _SECONDS_BETWEEN_LOG_LINES
            return
        live = live or cleanup.enter_context(Live(console=screen, auto_refresh=False, transient=True))
        if screen.width > _BAR + len(words):
            line = Table.grid(padding=(0, 1))
            line.add_row(ProgressBar(planned, done, width=_BAR), words)
            live.update(line, refresh=True)
        else:
            live.update(Group(*fitted(text(words), screen.width)), refresh=True)
        due = now + _SECONDS_BETWEEN_DRAWS

    with ExitStack() as cleanup:
        yield update
