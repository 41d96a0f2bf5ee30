"""`show` and `report`: stored evidence, in the terminal and as a page."""

from pathlib import Path

from situated.commands.arguments import TEMPORARY
from situated.commands.result import Result, as_result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import PAGE_FILE
from situated.reporting.answer import Charted, StoredAnswer


def show(evidence: Result | str | Path) -> None:
    """Print the report of a result or of an evidence folder."""
    result = as_result(evidence)
    print(result)
    warn(result.warnings)


def report(
    evidence: Result | Charted | str | Path, file: str | Path | None = None, *, controller: str | None = None
) -> Path:
    """Write the HTML report, by default as report.html in the evidence folder, and return its path."""
    if isinstance(evidence, Charted) and not isinstance(evidence, StoredAnswer):
        if file is None:
            raise InputError('this answer has no evidence folder. Name a file, as in report(answer, "report.html").')
        path = resolve_user_path(file)
        with drafting_output(path, PAGE_FILE) as draft:
            draft.write_text(evidence.page(), encoding="utf-8", errors="replace")
        return path
    result = as_result(evidence)
    if file is None and result._evidence in TEMPORARY:
        raise InputError('this result has no folder of its own. Name a file, as in report(result, "report.html").')
    return result._write_report(file, None if controller is None else result._overview(controller))
