"""The arguments and options that the commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import situated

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
Page = Annotated[Path | None, Option("--report", metavar="FILE", help="Also write the answer as an HTML page.")]
NoReport = Annotated[bool, Option("--no-report", help="Do not write report.html.")]
Confidence = Annotated[float, Option(metavar="C", help="The confidence level.")]


def assigned(changes: list[str] | None) -> dict[str, Any]:
    from situated.study.files import parse_assignment

    return dict(map(parse_assignment, changes or []))


def loaded(source: str, changes: list[str] | None) -> "situated.Study":
    return situated.Study.load(source, assigned(changes))


def default_folder(name: str, purpose: str = "") -> Path:
    """`runs/` plus the study's name, without the characters that would make the name a path."""
    name = "-".join([name[:60], *purpose[:60].split()])
    return Path("runs", re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]', "-", name).strip(". ") or "study")
