"""`show` and `report`: stored evidence, in the terminal and as a page."""

from pathlib import Path

from situated.commands.arguments import TEMPORARY
from situated.commands.result import Result, as_result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.reporting.answer import StoredAnswer


def show(evidence: Result | str | Path) -> None:
    """Print the report of a result or of an evidence folder."""
    result = as_result(evidence)
    print(result)
    warn(result.warnings)


def report(evidence: Result | StoredAnswer | str | Path, file: str | Path | None = None) -> Path:
    """Write the HTML report, by default as report.html in the evidence folder, and return its path."""
    result = as_result(evidence)
    if file is None and result._evidence in TEMPORARY:
        raise InputError('this result has no folder of its own. Name a file, as in report(result, "report.html").')
    return result._write_report(file)
