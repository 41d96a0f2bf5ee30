"""The commands that give the outcomes of a run."""

from collections.abc import Callable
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
    assigned,
    default_folder,
    loaded,
)
from situated.cli.output import command, note, present, show_answer, whereabouts
from situated.core.errors import FAILED, INCONCLUSIVE, UNDECIDED_EPISODES, InputError
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.reporting.elements import Element

if TYPE_CHECKING:
    from situated.commands.result import Result
    from situated.commands.run.answer import Overview


_FAILURES_LISTED = 20
_GROUNDS = {
    FAILED: "a requirement failed",
    INCONCLUSIVE: "a requirement is inconclusive",
    UNDECIDED_EPISODES: "some episodes ended in error or could not be scored",
}


def _forget(junit: Path | None) -> None:
    """An earlier run's verdicts must not outlive a run that fails. Any other file is refused before the run."""
    from situated.evidence.outputs import check_output
    from situated.evidence.own_files import JUNIT_FILE

    if junit:
        check_output(path := resolve_user_path(junit), JUNIT_FILE)
        with suppress(OSError):
            path.resolve().unlink()


def _closing(answer: "Overview", write_page: Callable[[], Path] | None = None) -> Element:
    hint = " (show --failures reports every failed episode)" if answer.findings.failures else ""
    return whereabouts(answer.findings.folder, write_page, hint)


def _present(result: "Result", junit: Path | None, *, json: bool, everything: bool, with_page: bool) -> None:
    answer = result._answer()
    closing = _closing(answer, partial(result._write_report, overview=answer.findings) if with_page else None)
    if junit:
        result.write_junit(junit)
    present(answer, json=json, everything=everything, closing=closing)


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

        _forget(junit)
        declared = None if names_a_run(study) else loaded(study, changes)
        result = situated.run(
            declared or study,
            output or (default_folder(declared.name) if declared else None),
            set=None if declared else assigned(changes),
            workers=workers,
            cluster=cluster,
            time_limit=time_limit,
            overwrite=overwrite,
            retry_errors=retry_errors,
        )
        _present(result, junit, json=json, everything=everything, with_page=not no_report)


def check(study: Source, changes: Changes = None, json: Json = False) -> None:
    """Try a few episodes before a long run."""
    with command(json=json):
        present(situated.check(loaded(study, changes)), json=json)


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
        from situated.analysis.overview import list_failures
        from situated.commands.run.answer import Failures

        _forget(junit)
        result = situated.load(folder)
        warn(result.warnings)
        if arm is not None and not failures:
            raise InputError("--arm goes with --failures. Add that, or leave --arm out.")
        whole = result._answer()
        answer: Failures | Overview
        closing: Element = None
        if failures:
            most = None if everything or json else _FAILURES_LISTED
            answer = Failures.of(list_failures(result._evidence, controller, arm, most), result._evidence)
        else:
            answer = whole if controller is None else result._answer(controller)
            closing = _closing(answer)
        if junit:
            result.write_junit(junit)
        show_answer(answer, json=json, everything=everything, closing=closing)
        if (code := whole.exit_code()) and (failures or code != answer.exit_code()):
            note(f"The exit code is that of the whole run, in which {_GROUNDS[code]}.")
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
        _forget(junit)
        folder = output or default_folder(logs[0].absolute().stem, "scored")
        result = situated.score(logs, study, folder, set=assigned(changes), overwrite=overwrite)
        _present(result, junit, json=json, everything=everything, with_page=not no_report)
