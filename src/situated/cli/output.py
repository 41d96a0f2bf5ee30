"""What every command does around its work: streams, warnings, errors and exit codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from situated.core.errors import BAD_INPUT, FAILED, INTERRUPTED, DamagedEvidence, InputError
from situated.core.locks import keeping_locks
from situated.core.notices import Message, diverted, send_warning
from situated.core.paths import format_path
from situated.core.writing import write_error
from situated.reporting.elements import Element, Paragraph, Spans, Verdict
from situated.reporting.streams import message_stream, stdout_reserved

if TYPE_CHECKING:
    from situated.reporting.answer import Answer


owns_process = False
"""Whether the process ends with the command, so that its streams need never be restored."""

_answer_streams: list[TextIO] = []
"""The real standard output of each command that is running, with the innermost last."""


@contextmanager
def command(*, json: bool = False) -> Iterator[None]:
    """Run a command's body, with standard output kept for its answer.

    Bad input becomes one message and an exit code. Warnings come last, where they are seen.

    Args:
        json: Whether an error is also printed to standard output, as JSON.
    """
    with stdout_reserved(for_good=owns_process) as answer_stream, _printing_messages_last():
        _answer_streams.append(answer_stream)
        try:
            with _wording_unexpected_errors(), keeping_locks():
                yield
        except InputError as error:
            print_error(error)
            if json:
                with suppress(InputError):
                    print_line(dumps({"error": str(error)}))
            code = FAILED if isinstance(error, DamagedEvidence) else BAD_INPUT
            raise typer.Exit(code) from None
        except KeyboardInterrupt:
            advice = "what was committed is kept. Repeat the command, without --overwrite, to go on."
            _print_labelled("interrupted: ", advice, verdict="")
            raise typer.Exit(INTERRUPTED) from None
        finally:
            _answer_streams.pop()


@contextmanager
def _printing_messages_last() -> Iterator[None]:
    """Print each distinct warning and note when the block ends, apart from those that are wanted at once."""
    waiting: dict[str, Message] = {}

    def receive(message: Message) -> None:
        if message.at_once:
            _print_message(message)
        else:
            waiting[message.text] = message

    try:
        with diverted(receive):
            yield
    finally:
        for message in waiting.values():
            _print_message(message)


@contextmanager
def _wording_unexpected_errors() -> Iterator[None]:
    """Turn an unhandled `OSError`, or an unhandled exception from users' code, into an `InputError`.

    Otherwise Python would exit with 1, which is the code of a failed requirement.
    """
    try:
        yield
    except (InputError, KeyboardInterrupt, typer.Exit):
        raise
    except BaseException as error:
        from situated.usercode.faults import describe_error, is_users_error, user_faults

        user_faults()  # This raises KeyboardInterrupt if Ctrl-C lies behind the error.
        if is_users_error(error):
            raise InputError(f"the study's code raised {describe_error(error)}. Mend it and run again.") from None
        if isinstance(error, OSError):
            raise _word_os_error(error) from None
        raise


def _word_os_error(error: OSError) -> InputError:
    cause = str(error.strerror or error)
    if error.filename:
        cause = f"{error.filename}: {cause}"
    remedy = "Check the free space and the permissions, here and in the folder for scratch files (TMPDIR)"
    return InputError(f"{cause}. {remedy}.")


def print_error(error: InputError) -> None:
    """Print an error to standard error."""
    _print_labelled("error: ", str(error), verdict="fail")


def _print_message(message: Message) -> None:
    label = "warning: " if message.is_warning else "note: "
    _print_labelled(label, message.text, verdict="inconclusive")


def _print_labelled(label: str, text: str, *, verdict: str) -> None:
    """Print a text to standard error, after a label in the colour of a verdict."""
    from situated.reporting.terminal import print_message

    print_message(Spans([Verdict(label, verdict), Paragraph(text)]), message_stream())


@contextmanager
def answering() -> Iterator[TextIO]:
    """Give the real standard output, for the command's answer. A failure to write to it is bad input."""
    stream = _answer_streams[-1]
    try:
        yield stream
        stream.flush()
    except OSError as error:
        raise write_error("the whole answer to standard output", error) from None


def print_line(line: str) -> None:
    """Print a line of the command's answer."""
    with answering() as stream:
        print(line, file=stream)


def print_answer(answer: "Answer", *, json: bool, everything: bool = False, closing: Element = None) -> None:
    """Print an answer to standard output.

    Args:
        answer: What the command found.
        json: Whether to print its JSON in place of its report.
        everything: Whether the report lists everything, however long.
        closing: What follows the report.
    """
    from situated.reporting.export import format_strict_json
    from situated.reporting.terminal import print_report

    with answering() as stream:
        if json:
            print(format_strict_json(answer), file=stream)
        else:
            print_report([*answer.report(everything), closing], stream)


def present(answer: "Answer", *, json: bool, everything: bool = False, closing: Element = None) -> None:
    """Print an answer as `print_answer` does, and end the command with the answer's exit code."""
    print_answer(answer, json=json, everything=everything, closing=closing)
    raise typer.Exit(answer.exit_code())


def describe_evidence(folder: str, hint: str = "") -> Element:
    """Give the closing line that says where the evidence is."""
    return Paragraph(f"Evidence: {folder}{hint}")


def describe_page(page: Path) -> Element:
    """Give the closing line that says where the HTML report is."""
    return Paragraph(f"Report: {format_path(page)}")


def try_writing_page(write_page: Callable[[], Path]) -> list[Element]:
    """Write the HTML report, and give the closing line that says where it is.

    A page that cannot be written must not cost the answer, so it gives a warning and no line.
    """
    try:
        return [describe_page(write_page())]
    except InputError as error:
        send_warning(f"There is no report: {error}")
        return []
