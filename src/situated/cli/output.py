"""What every command does around its work: streams, warnings, errors and exit codes."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from situated.core.errors import DamagedEvidence, InputError
from situated.core.paths import shown

if TYPE_CHECKING:
    from rich.console import RenderableType

FAILED, BAD_INPUT, INCONCLUSIVE, UNDECIDED_EPISODES, INTERRUPTED = 1, 2, 3, 4, 130


def say(label: str, words: str, style: str = "") -> None:
    from situated.reporting.console import console, text

    screen = console(stderr=True)
    screen.print(text("") + text(label, style) + text(words), soft_wrap=not screen.is_terminal)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: dict[str, str] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "at_once", False):
            say("warning: ", record.getMessage(), "bold yellow")
            return
        self.messages[record.getMessage()] = "warning: " if record.levelno >= logging.WARNING else "note: "


@contextmanager
def command(*, json: bool = False) -> Iterator[None]:
    """Bad input becomes one message and an exit code. Warnings come last, where they are seen."""
    log, collector = logging.getLogger("situated"), _Collector()
    log.addHandler(collector)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except InputError as error:
        say("error: ", str(error), "bold red")
        if json:
            print(dumps({"error": str(error)}))
        raise typer.Exit(FAILED if isinstance(error, DamagedEvidence) else BAD_INPUT) from None
    except KeyboardInterrupt:
        say("interrupted: ", "what was committed is kept. Repeat the command, without --overwrite, to go on.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        log.removeHandler(collector)
        log.setLevel(logging.NOTSET)
        log.propagate = True
        for message, label in collector.messages.items():
            say(label, message, "bold yellow")


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send whatever user code prints, from Python or from C, to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def print_json(answer: Mapping[str, Any]) -> None:
    from situated.reporting.export import strict_json

    print(strict_json(answer))


def print_report(report: "RenderableType") -> None:
    from situated.reporting.console import as_text, console

    screen = console()
    screen.print(report) if screen.is_terminal else print(as_text(report))


def page_from(write: Callable[[], Path]) -> Path | None:
    """A report that cannot be written must not cost the answer."""
    try:
        return write()
    except InputError as error:
        logging.getLogger("situated").warning(f"There is no report: {error}")
        return None


def whereabouts(folder: str, page: Path | None, hint: str = "") -> "RenderableType":
    from rich.console import Group

    from situated.reporting.console import text

    return Group(text(f"Evidence: {folder}{hint}"), *([text(f"Report: {shown(page)}")] if page else []))
