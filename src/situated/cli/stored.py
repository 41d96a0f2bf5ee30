"""The commands that take something out of stored evidence, or check it."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import situated
from situated.cli.options import Changes, Controller, Everything, Folder, Json, load_study
from situated.cli.output import answering, command, present, print_line
from situated.core.errors import InputError
from situated.core.paths import format_path

if TYPE_CHECKING:
    from situated.study.model import Study

Moved = Annotated[str | None, Option("--study", metavar="STUDY", help="The study file, if it has moved.")]


def _load_moved_study(study: str | None, changes: list[str] | None) -> "Study | None":
    """Load the file that `--study` names, if it names one, with the changes that `--set` gives."""
    if study is not None:
        return load_study(study, changes)
    if changes:
        raise InputError("--set changes the file given with --study. The evidence already holds the run's changes.")
    return None


def report(
    folder: Folder,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Default: DIR/report.html.")] = None,
    controller: Controller = None,
    json: Json = False,
) -> None:
    """Write one HTML page that works offline."""
    with command(json=json):
        page = format_path(situated.report(folder, output, controller=controller))
        if json:
            print_line(dumps({"report": page}))
        else:
            print_line(f"Wrote {page}")


def export(
    folder: Folder,
    format: Annotated[str | None, Option(metavar="jsonl|csv|parquet", help="Default: FILE's ending, or jsonl.")] = None,
    steps: Annotated[bool, Option("--steps", help="Step rows in place of episode rows.")] = False,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Default: standard output.")] = None,
    controller: Controller = None,
) -> None:
    """Write the episode or step rows."""
    with command():
        if output is not None:
            situated.export(folder, output, format=format, steps=steps, controller=controller)
            return
        result = situated.load(folder)
        is_parquet = format is not None and format.lower() == "parquet"
        with answering() as stream:
            if is_parquet and stream.isatty():
                raise InputError("Parquet is not text. Name a file with -o.")
            situated.export(result, stream.buffer, format=format, steps=steps, controller=controller)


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
        moved_study = _load_moved_study(study, changes)
        answer = situated.verify(folder, rerun=rerun, study=moved_study)
        present(answer, json=json)


def replay(
    folder: Folder,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="Default: the reference.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the first.")] = None,
    task: Annotated[str | None, Option(metavar="N", help="Its number or name. Default: 0.")] = None,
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
        result = situated.load(folder)
        moved_study = _load_moved_study(study, changes)
        episode = situated.replay(result, arm, seed, task=task, controller=controller, study=moved_study, video=video)
        present(episode._answer(), json=json, everything=everything)
