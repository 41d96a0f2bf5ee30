"""The arguments and options that the commands share, and how their values are read."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import situated

if TYPE_CHECKING:
    from situated.core.component import Table

_LONGEST_NAME = 60
"""The most characters that a default folder takes from the study's name, and again from its purpose."""
_UNSAFE_IN_A_NAME = r'[\x00-\x1f\x7f/\\:*?"<>|]'
"""The characters that would make a name a path, or that some file system refuses."""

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


def parse_changes(changes: list[str] | None) -> "Table":
    """Read each `--set PATH=VALUE`, and give the values by path."""
    from situated.study.files import parse_assignment

    return dict(map(parse_assignment, changes or []))


def load_study(source: str, changes: list[str] | None) -> "situated.Study":
    """Load a study's file or a bundled study, with the changes that `--set` gives."""
    return situated.Study.load(source, parse_changes(changes))


def default_folder(name: str, purpose: str = "") -> Path:
    """Give the folder for a command without `-o`, such as runs/cartpole-scan.

    Args:
        name: The name of the study or the log.
        purpose: Words that tell this command's folder from that of a plain run.
    """
    words = [name[:_LONGEST_NAME], *purpose[:_LONGEST_NAME].split()]
    safe_name = re.sub(_UNSAFE_IN_A_NAME, "-", "-".join(words)).strip(". ")
    return Path("runs", safe_name or "study")
