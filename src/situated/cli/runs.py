"""The commands that give the outcomes of a run."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    page_from,
    print_json,
    print_report,
    stdout_reserved,
    whereabouts,
)
from situated.core.errors import InputError

if TYPE_CHECKING:
    from situated.results import Result


_FAILURES_LISTED = 20


def _forget(junit: Path | None) -> None:
    """An earlier run's verdicts must not outlive a run that fails."""
    with suppress(OSError):
        if junit and b"<testsuites" in junit.read_bytes()[:200]:
            junit.unlink()


def _present(
    result: "Result",
    controller: str | None,
    junit: Path | None,
    *,
    json: bool,
    everything: bool,
    with_page: bool = False,
) -> None:
    from situated.reporting.console import sections
    from situated.reporting.overview import overview_report

    answer = result.to_dict(controller)
    page = page_from(lambda: result._write_report(answer=answer)) if with_page else None
    if junit:
        result.write_junit(junit)
    if json:
        print_json(answer)
    else:
        more = " (show --failures reports every failed episode)" if answer["failures"] else ""
        report = overview_report(answer, result._signals, every_arm=everything)
        print_report(sections(report, whereabouts(answer["folder"], page, more)))
    if any(arm["error"] or arm["unscored"] for arm in answer["arms"]):
        raise typer.Exit(UNDECIDED_EPISODES)
    verdicts = {each["verdict"] for each in answer["requirements"]}
    raise typer.Exit(FAILED if "fail" in verdicts else INCONCLUSIVE if "inconclusive" in verdicts else 0)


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
        from situated import api

        _forget(junit)
        declared = loaded(study, changes)
        with stdout_reserved():
            result = api.run(
                declared,
                output or api.default_folder(declared.name),
                workers=workers,
                cluster=cluster,
                time_limit=time_limit,
                overwrite=overwrite,
                retry_errors=retry_errors,
            )
        _present(result, None, junit, json=json, everything=everything, with_page=not no_report)


def check(study: Source, changes: Changes = None, json: Json = False) -> None:
    """Try a few episodes before a long run."""
    with command(json=json):
        from situated import api
        from situated.reporting.check import check_report

        declared = loaded(study, changes)
        with stdout_reserved():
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
        from situated import api
        from situated.analysis.overview import failure_listing
        from situated.reporting.overview import failure_listing_report

        _forget(junit)
        result = api.load(folder)
        api.warn(result.warnings)
        if not failures:
            if arm is not None:
                raise InputError("--arm goes with --failures. Add that, or leave --arm out.")
            _present(result, controller, junit, json=json, everything=everything)
        if junit:
            result.write_junit(junit)
        answer = failure_listing(result._evidence, controller, arm, None if everything or json else _FAILURES_LISTED)
        print_json(answer) if json else print_report(failure_listing_report(answer, result._signals))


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
        from situated import api, records
        from situated.study.files import assignment

        _forget(junit)
        folder = output or api.default_folder(logs[0].absolute().stem, "scored")
        with stdout_reserved():
            result = records.score(logs, study, folder, set=dict(map(assignment, changes or [])), overwrite=overwrite)
        _present(result, None, junit, json=json, everything=everything, with_page=not no_report)
