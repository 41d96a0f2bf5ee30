"""Progress on standard error, shown only once a run has proved to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from situated.reporting.streams import messages
from situated.reporting.terminal import console

_SECONDS_BEFORE_A_BAR = 2.0
_SECONDS_BETWEEN_DRAWS = 0.2
_SECONDS_BETWEEN_LOG_LINES = 30.0


@contextmanager
def progress_bar() -> Iterator[Callable[..., None]]:
    """Gives a function of (episodes done, episodes planned). A log gets occasional lines in place of a bar."""
    from rich.progress import BarColumn, Progress, TextColumn

    screen = console(messages())
    bar = Progress(BarColumn(28), TextColumn("{task.description}"), console=screen, auto_refresh=False, transient=True)
    task, started, due, first_done, size = bar.add_task(""), 0.0, 0.0, 0.0, 0

    def update(done: float, planned: int, what: str = "") -> None:
        nonlocal started, due, first_done, size
        now = time.monotonic()
        if not started or planned != size or done < first_done:  # a resumed run starts with episodes that took no time
            started, first_done, size = now, done, planned
            due = now + (_SECONDS_BEFORE_A_BAR if screen.is_terminal else _SECONDS_BETWEEN_LOG_LINES)
        if now < due or done <= first_done:
            return
        left = timedelta(seconds=round((now - started) * (planned - done) / (done - first_done)))
        words = f"{what or f'{done / planned:4.0%} of {planned:,} episodes'}, {left} remaining"
        if screen.is_terminal and screen.width > len(words) + 4:  # or Rich would cut its digits
            bar.start()
            bar.update(task, total=planned, completed=done, description=words, refresh=True)
            due = now + _SECONDS_BETWEEN_DRAWS
        else:
            screen.print(words, soft_wrap=True)
            due = now + _SECONDS_BETWEEN_LOG_LINES

    try:
        yield update
    finally:
        bar.live.stop()
