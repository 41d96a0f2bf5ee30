"""What every command does around its work: streams, warnings, errors and exit codes."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from situated.core.errors import DamagedEvidence, InputError
from situated.core.notices import diverted
from situated.core.paths import shown
from situated.core.writing import unwritten
from situated.reporting.streams import messages, stdout_reserved

if TYPE_CHECKING:
    from rich.console import RenderableType

FAILED, BAD_INPUT, INCONCLUSIVE, UNDECIDED_EPISODES, INTERRUPTED = 1, 2, 3, 4, 130

owns_process = False
"""Whether the process ends with the command, so that its streams need never be given back."""

_answers: list[TextIO] = []


def say(label: str, words: str, style: str = "") -> None:
    from situated.reporting.console import console, print_fitted, text

    screen, message = console(messages()), text("") + text(label, style) + text(words)
    print_fitted(screen, message) if screen.is_terminal else screen.print(message, soft_wrap=True)


@contextmanager
def _notices_last() -> Iterator[None]:
    labels: dict[str, str] = {}

    def collect(record: logging.LogRecord) -> None:
        if getattr(record, "at_once", False):
            say("warning: ", record.getMessage(), "bold yellow")
        else:
            labels[record.getMessage()] = "warning: " if record.levelno >= logging.WARNING else "note: "

    try:
        with diverted(collect):
            yield
    finally:
        for message, label in labels.items():
            say(label, message, "bold yellow")


@contextmanager
def _faults_worded() -> Iterator[None]:
    """What the machine or users' code raises where nothing expects it is no verdict, and must not exit as one."""
    try:
        yield
    except (InputError, KeyboardInterrupt, typer.Exit):
        raise
    except BaseException as error:
        from situated.usercode.faults import describe, is_users, user_faults

        user_faults()
        if is_users(error):
            raise InputError(f"the study's code raised {describe(error)}. Mend it and run again.") from None
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            remedy = "Check the free space and the permissions, here and in the folder for scratch files (TMPDIR)"
            raise InputError(f"{place}{error.strerror or error}. {remedy}.") from None
        raise


@contextmanager
def command(*, json: bool = False) -> Iterator[None]:
    """Bad input becomes one message and an exit code. Warnings come last, where they are seen."""
    with stdout_reserved(for_good=owns_process) as answers, _notices_last():
        _answers.append(answers)
        try:
            with _faults_worded():
                yield
        except InputError as error:
            say("error: ", str(error), "bold red")
            if json:
                with suppress(InputError):
                    print_line(dumps({"error": str(error)}))
            raise typer.Exit(FAILED if isinstance(error, DamagedEvidence) else BAD_INPUT) from None
        except KeyboardInterrupt:
            say("interrupted: ", "what was committed is kept. Repeat the command, without --overwrite, to go on.")
            raise typer.Exit(INTERRUPTED) from None
        finally:
            _answers.pop()


@contextmanager
def answering() -> Iterator[TextIO]:
    """Standard output, for the command's answer."""
    try:
        yield _answers[-1]
        _answers[-1].flush()
    except OSError as error:
        raise unwritten("the whole answer to standard output", error) from None


def print_line(line: str) -> None:
    with answering() as out:
        print(line, file=out)


def print_json(answer: Mapping[str, Any]) -> None:
    from situated.reporting.export import strict_json

    print_line(strict_json(answer))


def print_report(report: "RenderableType") -> None:
    from situated.reporting.console import as_text, console, print_fitted

    with answering() as out:
        screen = console(out)
        print_fitted(screen, report) if screen.is_terminal else print(as_text(report), file=out)


def note(words: str) -> None:
    logging.getLogger("situated").info("%s", words)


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
