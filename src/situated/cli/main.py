"""The `situated` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from situated.cli import questions
from situated.cli.options import (
    Changes,
    Cluster,
    Controller,
    Everything,
    Folder,
    Json,
    Junit,
    Output,
    Overwrite,
    Source,
    Workers,
    app,
    loaded,
)
from situated.cli.output import (
    FAILED,
    INCONCLUSIVE,
    UNDECIDED_EPISODES,
    command,
    print_json,
    print_report,
    stdout_reserved,
)
from situated.core.errors import InputError
from situated.core.paths import shown

if TYPE_CHECKING:
    from situated.results import Result
    from situated.study.model import Study

Moved = Annotated[str | None, Option("--study", metavar="STUDY", help="The study file, if it has moved.")]

_FAILURES_LISTED = 20


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"situated {version('situated')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def _moved(study: str | None, changes: list[str] | None) -> "Study | None":
    if changes and study is None:
        raise InputError("--set changes the file given with --study. The evidence already holds the run's changes.")
    return None if study is None else loaded(study, changes)


def _forget(junit: Path | None) -> None:
    """An earlier run's verdicts must not outlive a run that fails."""
    with suppress(OSError):
        if junit and b"<testsuites" in junit.read_bytes()[:200]:
            junit.unlink()


def _present(result: "Result", controller: str | None, junit: Path | None, *, json: bool, everything: bool) -> None:
    from situated.reporting.console import sections, text
    from situated.reporting.overview import overview_report

    answer = result.to_dict(controller)
    if junit:
        result.write_junit(junit)
    if json:
        print_json(answer)
    else:
        more = " (show --failures reports every failed episode)" if answer["failures"] else ""
        report = overview_report(answer, result._signals, every_arm=everything)
        print_report(sections(report, text(f"Evidence: {answer['folder']}{more}")))
    if any(arm["error"] or arm["unscored"] for arm in answer["arms"]):
        raise typer.Exit(UNDECIDED_EPISODES)
    verdicts = {each["verdict"] for each in answer["requirements"]}
    raise typer.Exit(FAILED if "fail" in verdicts else INCONCLUSIVE if "inconclusive" in verdicts else 0)


@app.command()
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
        _present(result, None, junit, json=json, everything=everything)


@app.command()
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


@app.command()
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


@app.command()
def export(
    folder: Folder,
    format: Annotated[str | None, Option(metavar="jsonl|csv|parquet", help="Default: FILE's ending, or jsonl.")] = None,
    steps: Annotated[bool, Option("--steps", help="Step rows in place of episode rows.")] = False,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Default: standard output.")] = None,
    controller: Controller = None,
) -> None:
    """Write the episode or step rows."""
    with command():
        from situated import api

        if format == "parquet" and output is None and sys.stdout.isatty():
            raise InputError("Parquet is not text. Name a file with -o.")
        api.export(folder, output or sys.stdout.buffer, format=format, steps=steps, controller=controller)


@app.command()
def score(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="Log files, a folder of them, or an evidence folder.")],
    study: Annotated[
        str | None, Option("--study", metavar="STUDY", help="With [success], and [log] for a log.")
    ] = None,
    output: Output = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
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
        _present(result, None, junit, json=json, everything=everything)


@app.command()
def verify(
    folder: Folder,
    rerun: Annotated[
        float | None, Option(metavar="SHARE", help="Also simulate this share, such as 0.1, again.")
    ] = None,
    study: Moved = None,
    changes: Changes = None,
    json: Json = False,
) -> None:
    """Check that evidence is whole and consistent.

    Nothing that it names is imported, unless --rerun is given.
    """
    with command(json=json):
        from situated import records
        from situated.reporting.verification import verification_report

        with stdout_reserved():
            answer = records.verify(folder, rerun=rerun, study=_moved(study, changes))
        print_json(answer) if json else print_report(verification_report(answer))
        raise typer.Exit(0 if answer["ok"] else FAILED)


for question in (
    questions.compare,
    questions.margin,
    questions.blame,
    questions.calibrate,
    questions.transfer,
    questions.predict,
):
    app.command()(question)


@app.command()
def replay(
    folder: Folder,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="Default: the reference.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the first.")] = None,
    task: Annotated[int | None, Option(metavar="N", help="Default: 0.")] = None,
    controller: Controller = None,
    study: Moved = None,
    video: Annotated[Path | None, Option(metavar="FILE", help="Draw it into an .mp4 or .gif file.")] = None,
    changes: Changes = None,
    everything: Everything = False,
    json: Json = False,
) -> None:
    """Show one episode step by step.

    For a video, or if its steps are not stored, it is run again, which imports the code that the evidence names.
    """
    with command(json=json):
        from situated import api
        from situated.reporting.episode import episode_report

        result, moved = api.load(folder), _moved(study, changes)
        with stdout_reserved():
            answer = api.replay(result, arm, seed, task=task, controller=controller, study=moved, video=video).to_dict()
        print_json(answer) if json else print_report(episode_report(answer, result._signals, every_step=everything))


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write them.")] = Path(),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a starter study and controller that run as they are."""
    with command(json=json):
        import shlex

        from situated import api

        study, controller = map(shown, api.init(folder, overwrite=overwrite))
        if json:
            print_json({"study": study, "controller": controller})
        else:
            print(f"Wrote {study} and {controller}. Next:\n\n    situated run {shlex.quote(study)}")


@app.command()
def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Holds a folder per study.")] = Path(
        "runs/demo"
    ),
    json: Json = False,
) -> None:
    """Reproduce the two published experiments, and more."""
    with command(json=json):
        from situated.demonstration import demonstrate

        answer, report = demonstrate(output)
        print_json(answer) if json else print_report(report)
        if not answer["reproduced"]:
            raise typer.Exit(FAILED)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    # Imports and large studies make many objects that last, and looking through them again is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="situated")
