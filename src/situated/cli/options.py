"""The application, and the arguments and options that its commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from situated.study.model import Study

app = typer.Typer(
    help="Hold a controller fixed, change the stack around it, and score only what was recorded.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Folder = Annotated[Path, Argument(metavar="DIR", help="An evidence folder.")]
Source = Annotated[str, Argument(metavar="STUDY", help="A study file, or a bundled study such as line or cartpole.")]
Output = Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="Default: a folder under runs/.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Controller = Annotated[str | None, Option(metavar="NAME", help="Pick one of several controllers.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="PATH=VALUE", help="Change the study.")]
Everything = Annotated[bool, Option("--all", help="List everything, however long.")]
Workers = Annotated[int | None, Option(metavar="N", help="Worker processes. Default: as many as gain; 0 for none.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run the episodes on this Dask scheduler.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write the requirements as JUnit XML.")]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Confidence = Annotated[float, Option(metavar="C", help="The confidence level.")]


def loaded(source: str, changes: list[str] | None) -> "Study":
    from situated.study.files import assignment
    from situated.study.model import Study

    return Study.load(source, dict(map(assignment, changes or [])))
