"""The commands that look into a real robot's log."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import situated
from situated.cli.options import Changes, Everything, Json, Output, Overwrite, default_folder, parse_changes
from situated.cli.output import command, present


def inspect(
    log: Annotated[Path, Argument(metavar="LOG", help="A log's file, or its folder.")],
    everything: Everything = False,
    json: Json = False,
) -> None:
    """List what a log holds, and print a [log] table for it."""
    with command(json=json):
        present(situated.inspect(log), json=json, everything=everything)


def identify(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="Log files, or a folder of them.")],
    study: Annotated[str, Option("--study", metavar="STUDY", help="With [log], and perhaps a [world] to fit.")],
    fit: Annotated[
        list[str] | None, Option(metavar="PATH", help="A number of the stack. Default: actuator.delay.ms.")
    ] = None,
    against: Annotated[Path | None, Option(metavar="DIR", help="The folder of a scan or a margin.")] = None,
    output: Output = None,
    changes: Changes = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure a real robot's delay, lag, gain and noise."""
    with command(json=json):
        folder = output or default_folder(logs[0].absolute().stem, "identified")
        answer = situated.identify(
            logs,
            study,
            folder,
            fit=fit,
            against=against,
            set=parse_changes(changes),
            overwrite=overwrite,
        )
        present(answer, json=json)
