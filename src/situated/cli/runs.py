"""The commands that give the outcomes of a run."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import situated
from situated.cli.options import (
    Changes,
    Cluster,
    Controller,
    Everything,
    Folder,
    Json,
    Junit,
    NoReport,
    Output,
    Overwrite,
    Source,
    Workers,
    default_folder,
    load_study,
    parse_changes,
)
from situated.cli.output import command, describe_evidence, present, print_answer, try_writing_page
from situated.core.errors import FAILED, INCONCLUSIVE, UNDECIDED_EPISODES, InputError
from situated.core.notices import send_note, warn
from situated.core.paths import resolve_user_path
from situated.reporting.elements import Element

if TYPE_CHECKING:
    from situated.commands.result import Result
    from situated.commands.run.answer import Failures, Overview


_FAILURES_LISTED = 20
"""How many episodes `show --failures` lists, without `--all` or `--json`."""
_MEANING_OF_EXIT_CODE = {
    FAILED: "a requirement failed",
    INCONCLUSIVE: "a requirement is inconclusive",
    UNDECIDED_EPISODES: "some episodes ended in error or could not be scored",
}


def _remove_earlier_junit(junit: Path | None) -> None:
    """Remove an earlier run's JUnit file, whose verdicts must not outlive a run that fails.

    Any other kind of file in its place is refused, before the run.
    """
    from situated.evidence.outputs import check_output
    from situated.evidence.own_files import JUNIT_FILE

    if junit is None:
        return
    path = resolve_user_path(junit)
    check_output(path, JUNIT_FILE)
    with suppress(OSError):
        path.resolve().unlink()


def _describe_run_evidence(answer: "Overview") -> Element:
    """Give the closing line that says where a run's evidence is, and how to see any failures."""
    hint = ""
    if answer.findings.failures:
        hint = " (show --failures reports every failed episode)"
    return describe_evidence(answer.findings.folder, hint)


def _present_result(result: "Result", junit: Path | None, *, json: bool, everything: bool, no_report: bool) -> None:
    """Write a new result's page and JUnit file, if they are wanted, and present its answer."""
    answer = result._answer()
    closing = [_describe_run_evidence(answer)]
    if not no_report:
        closing += try_writing_page(partial(result._write_report, overview=answer.findings))
    if junit:
        result.write_junit(junit)
    present(answer, json=json, everything=everything, closing=closing)


def _report_failures(result: "Result", controller: str | None, arm: str | None, *, lists_all: bool) -> "Failures":
    """Give the answer of `show --failures`."""
    from situated.analysis.overview import list_failures
    from situated.commands.run.answer import Failures

    most = None if lists_all else _FAILURES_LISTED
    listing = list_failures(result._evidence, controller, arm, most)
    return Failures.of(listing, result._evidence)


def run(
    study: Source,
    output: Output = None,
    changes: Changes = None,
    workers: Workers = None,
    cluster: Cluster = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For one step in a worker. Default: 60.")
    ] = None,
    retry_errors: Annotated[bool, Option("--retry-errors", help="Run again what ended in error.")] = False,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    junit: Junit = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Run a study, keep the evidence and report on it.

    Given the folder of a run that was stopped, it finishes that run.
    """
    with command(json=json):
        from situated.commands.run.running import names_a_run

        _remove_earlier_junit(junit)
        source: str | situated.Study
        if names_a_run(study):
            source = study
            folder = output
            further_changes = parse_changes(changes)  # `situated.run` refuses any, and says why.
        else:
            source = load_study(study, changes)
            folder = output or default_folder(source.name)
            further_changes = None
        result = situated.run(
            source,
            folder,
            set=further_changes,
            workers=workers,
            cluster=cluster,
            time_limit=time_limit,
            overwrite=overwrite,
            retry_errors=retry_errors,
        )
        _present_result(result, junit, json=json, everything=everything, no_report=no_report)


def check(study: Source, changes: Changes = None, json: Json = False) -> None:
    """Try a few episodes before a long run."""
    with command(json=json):
        answer = situated.check(load_study(study, changes))
        present(answer, json=json)


def show(
    folder: Folder,
    failures: Annotated[bool, Option("--failures", help="Report the failed, aborted and error episodes.")] = False,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="With --failures, only this arm's.")] = None,
    junit: Junit = None,
    controller: Controller = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Report on stored evidence."""
    with command(json=json):
        _remove_earlier_junit(junit)
        result = situated.load(folder)
        warn(result.warnings)
        if arm is not None and not failures:
            raise InputError("--arm goes with --failures. Add that, or leave --arm out.")

        whole_run = result._answer()
        answer: Failures | Overview
        if failures:
            answer = _report_failures(result, controller, arm, lists_all=everything or json)
            closing = None
        else:
            answer = whole_run if controller is None else result._answer(controller)
            closing = _describe_run_evidence(answer)
        if junit:
            result.write_junit(junit)
        print_answer(answer, json=json, everything=everything, closing=closing)

        # What is displayed never changes the exit code, so a code that the display does not explain gets a note.
        code = whole_run.exit_code()
        if code != 0 and (failures or code != answer.exit_code()):
            send_note(f"The exit code is that of the whole run, in which {_MEANING_OF_EXIT_CODE[code]}.")
        raise typer.Exit(code)


def score(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="Log files, a folder of them, or an evidence folder.")],
    study: Annotated[
        str | None, Option("--study", metavar="STUDY", help="With [success], and [log] for a log.")
    ] = None,
    output: Output = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    no_report: NoReport = False,
    junit: Junit = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Score your own log, or evidence by another rule."""
    with command(json=json):
        _remove_earlier_junit(junit)
        folder = output or default_folder(logs[0].absolute().stem, "scored")
        result = situated.score(logs, study, folder, set=parse_changes(changes), overwrite=overwrite)
        _present_result(result, junit, json=json, everything=everything, no_report=no_report)
