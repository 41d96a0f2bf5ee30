"""What every command does around its work: streams, warnings, errors and exit codes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from situated.core.errors import BAD_INPUT, FAILED, INTERRUPTED, DamagedEvidence, InputError
from situated.core.locks import keeping_locks
from situated.core.notices import diverted
from situated.core.paths import format_path
from situated.core.writing import write_error
from situated.reporting.elements import Element, Paragraph, Spans, Verdict
from situated.reporting.streams import messages, stdout_reserved

if TYPE_CHECKING:
    from situated.reporting.answer import Answer


owns_process = False
"""Whether the process ends with the command, so that its streams need never be given back."""

_answers: list[TextIO] = []


def say(label: str, words: str, verdict: str = "inconclusive") -> None:
    from situated.reporting.terminal import print_message

    print_message(Spans([Verdict(label, verdict), Paragraph(words)]), messages())


@contextmanager
def _notices_last() -> Iterator[None]:
    labels: dict[str, str] = {}

    def collect(record: logging.LogRecord) -> None:
        if getattr(record, "at_once", False):
            say("warning: ", record.getMessage())
        else:
            labels[record.getMessage()] = "warning: " if record.levelno >= logging.WARNING else "note: "

    try:
        with diverted(collect):
            yield
    finally:
        for message, label in labels.items():
            say(label, message)


@contextmanager
def _faults_worded() -> Iterator[None]:
    """What the machine or users' code raises where nothing expects it is no verdict, and must not exit as one."""
    try:
        yield
    except (InputError, KeyboardInterrupt, typer.Exit):
        raise
    except BaseException as error:
        from situated.usercode.faults import describe_error, is_users_error, user_faults

        user_faults()
        if is_users_error(error):
            raise InputError(f"the study's code raised {describe_error(error)}. Mend it and run again.") from None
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
            with _faults_worded(), keeping_locks():
                yield
        except InputError as error:
            say("error: ", str(error), "fail")
            if json:
                with suppress(InputError):
                    print_line(dumps({"error": str(error)}))
            raise typer.Exit(FAILED if isinstance(error, DamagedEvidence) else BAD_INPUT) from None
        except KeyboardInterrupt:
            say("interrupted: ", "what was committed is kept. Repeat the command, without --overwrite, to go on.", "")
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
        raise write_error("the whole answer to standard output", error) from None


def print_line(line: str) -> None:
    with answering() as out:
        print(line, file=out)


def note(words: str) -> None:
    logging.getLogger("situated").info("%s", words)


def show_answer(answer: "Answer", *, json: bool, everything: bool = False, closing: Element = None) -> None:
    from situated.reporting.export import strict_json
    from situated.reporting.terminal import print_report

    with answering() as out:
        print(strict_json(answer), file=out) if json else print_report([*answer.report(everything), closing], out)


def present(answer: "Answer", *, json: bool, everything: bool = False, closing: Element = None) -> None:
    """Print the answer, and end the command with its exit code."""
    show_answer(answer, json=json, everything=everything, closing=closing)
    raise typer.Exit(answer.exit_code())


def whereabouts(folder: str, write_page: Callable[[], Path] | None, hint: str = "") -> Element:
    """Write the page, and say where it and the evidence are. One that cannot be written must not cost the answer."""
    lines: list[Element] = [Paragraph(f"Evidence: {folder}{hint}")]
    try:
        return [*lines, Paragraph(f"Report: {format_path(write_page())}")] if write_page else lines
    except InputError as error:
        logging.getLogger("situated").warning("There is no report: %s", error)
        return lines
