"""The commands that take something out of stored evidence, or check it."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import situated
from situated.cli.options import (
    Changes,
    Controller,
    Everything,
    Folder,
    Json,
    loaded,
)
from situated.cli.output import answering, command, present, print_line
from situated.core.errors import InputError
from situated.core.paths import format_path

if TYPE_CHECKING:
    from situated.study.model import Study

Moved = Annotated[str | None, Option("--study", metavar="STUDY", help="The study file, if it has moved.")]


def _moved(study: str | None, changes: list[str] | None) -> "Study | None":
    if changes and study is None:
        raise InputError("--set changes the file given with --study. The evidence already holds the run's changes.")
    return None if study is None else loaded(study, changes)


def report(
    folder: Folder,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Default: DIR/report.html.")] = None,
    controller: Controller = None,
    json: Json = False,
) -> None:
    """Write one HTML page that works offline."""
    with command(json=json):
        page = format_path(situated.report(folder, output, controller=controller))
        print_line(dumps({"report": page})) if json else print_line(f"Wrote {page}")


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
        with answering() as out:
            if (format or "").lower() == "parquet" and out.isatty():
                raise InputError("Parquet is not text. Name a file with -o.")
            situated.export(result, out.buffer, format=format, steps=steps, controller=controller)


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
        present(situated.verify(folder, rerun=rerun, study=_moved(study, changes)), json=json)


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
        result, moved = situated.load(folder), _moved(study, changes)
        answer = situated.replay(
            result, arm, seed, task=task, controller=controller, study=moved, video=video
        )._answer()
        present(answer, json=json, everything=everything)
