"""The commands that give the outcomes of a run."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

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
    loaded,
)
from situated.cli.output import (
    FAILED,
    INCONCLUSIVE,
    UNDECIDED_EPISODES,
    command,
    note,
    page_from,
    print_json,
    print_report,
    whereabouts,
)
from situated.core.errors import InputError

if TYPE_CHECKING:
    from situated.commands.result import Result


_FAILURES_LISTED = 20
_GROUNDS = {
    FAILED: "a requirement failed",
    INCONCLUSIVE: "a requirement is inconclusive",
    UNDECIDED_EPISODES: "some episodes ended in error or could not be scored",
}


def _forget(junit: Path | None) -> None:
    """An earlier run's verdicts must not outlive a run that fails."""
    with suppress(OSError):
        if junit and junit.is_file() and b"<testsuites" in junit.read_bytes()[:200]:
            junit.unlink()


def _exit_code(answer: Mapping[str, Any]) -> int:
    if any(arm["error"] or arm["unscored"] for arm in answer["arms"]):
        return UNDECIDED_EPISODES
    verdicts = {each["verdict"] for each in answer["requirements"]}
    return FAILED if "fail" in verdicts else INCONCLUSIVE if "inconclusive" in verdicts else 0


def _print_overview(
    result: "Result", answer: Mapping[str, Any], page: Path | None, *, json: bool, everything: bool
) -> None:
    from situated.reporting.console import sections
    from situated.reporting.overview import overview_report

    if json:
        print_json(answer)
    else:
        more = " (show --failures reports every failed episode)" if answer["failures"] else ""
        report = overview_report(answer, result._signals, every_arm=everything)
        print_report(sections(report, whereabouts(answer["folder"], page, more)))


def _present(result: "Result", junit: Path | None, *, json: bool, everything: bool, with_page: bool) -> None:
    answer = result.to_dict()
    page = page_from(lambda: result._write_report(answer=answer)) if with_page else None
    if junit:
        result.write_junit(junit)
    _print_overview(result, answer, page, json=json, everything=everything)
    raise typer.Exit(_exit_code(answer))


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
    """Run a study, keep the evidence and report on it."""
    with command(json=json):
        from situated.commands import arguments as api

        _forget(junit)
        declared = loaded(study, changes)
        result = api.run(
            declared,
            output or api.default_folder(declared.name),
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
        from situated.commands import arguments as api
        from situated.commands.check.answer import check_report

        declared = loaded(study, changes)
        answer = api.check(declared)
        print_json(answer) if json else print_report(check_report(answer))
        if not answer["ok"]:
            raise typer.Exit(UNDECIDED_EPISODES)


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
        from situated.analysis.overview import failure_listing
        from situated.commands import arguments as api
        from situated.reporting.overview import failure_listing_report

        _forget(junit)
        result = api.load(folder)
        api.warn(result.warnings)
        if arm is not None and not failures:
            raise InputError("--arm goes with --failures. Add that, or leave --arm out.")
        whole = answer = result.to_dict()
        if failures:
            most = None if everything or json else _FAILURES_LISTED
            answer = failure_listing(result._evidence, controller, arm, most)
        elif controller is not None:
            answer = result.to_dict(controller)
        if junit:
            result.write_junit(junit)
        if failures:
            print_json(answer) if json else print_report(failure_listing_report(answer, result._signals))
        else:
            _print_overview(result, answer, None, json=json, everything=everything)
        if (code := _exit_code(whole)) and (failures or code != _exit_code(answer)):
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
        from situated.commands import arguments as api
        from situated.commands.score import scoring as records
        from situated.study.files import assignment

        _forget(junit)
        folder = output or api.default_folder(logs[0].absolute().stem, "scored")
        result = records.score(logs, study, folder, set=dict(map(assignment, changes or [])), overwrite=overwrite)
        _present(result, junit, json=json, everything=everything, with_page=not no_report)
