"""The `situated` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from situated.cli import output, questions, runs, stored
from situated.cli.options import Json, Overwrite, app
from situated.cli.output import BAD_INPUT, FAILED, command, print_json, print_line, print_report, say
from situated.core.paths import shown
from situated.core.writing import unwritten
from situated.reporting.streams import stdout_reserved


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        with command():
            print_line(f"situated {version('situated')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write them.")] = Path(),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a starter study and controller that run as they are."""
    with command(json=json):
        import shlex

        from situated.commands import arguments as api

        study, controller = map(shown, api.init(folder, overwrite=overwrite))
        if json:
            print_json({"study": study, "controller": controller})
        else:
            print_line(f"Wrote {study} and {controller}. Next:\n\n    situated run {shlex.quote(study)}")


def demo(
    folder: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Holds a folder per study.")] = Path(
        "runs/demo"
    ),
    json: Json = False,
) -> None:
    """Reproduce the two published experiments, and more."""
    with command(json=json):
        from situated.commands.demo import demonstrate

        answer, report = demonstrate(folder)
        print_json(answer) if json else print_report(report)
        if not answer["reproduced"]:
            raise typer.Exit(FAILED)


for each in (
    *(init, runs.check, runs.run, runs.show, stored.report, questions.compare, questions.margin, questions.blame),
    *(questions.calibrate, questions.transfer, questions.predict, runs.score, stored.verify, stored.replay),
    *(stored.export, demo),
):
    app.command()(each)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    # Imports and large studies make many objects that last, and looking through them again is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    output.owns_process = True
    try:
        app(prog_name="situated")
    except OSError as error:  # from the help, which is printed outside any command
        with stdout_reserved(for_good=True):
            say("error: ", str(unwritten("the help", error)), "bold red")
        os._exit(BAD_INPUT)  # or Python would try to write it once more
