"""`show` and `report`: stored evidence, in the terminal and as a page."""

from pathlib import Path

from situated.commands.arguments import is_temporary
from situated.commands.result import Result, as_result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.core.paths import resolve_user_path
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import PAGE_FILE
from situated.reporting.answer import Charted, StoredAnswer


def show(evidence: Result | str | Path) -> None:
    """Print the report of some evidence, as `situated show` does, and log its warnings.

    For the evidence of an experiment, such as a scan, the report is that of its answer. Nothing is run, and no code
    that the evidence names is imported.

    Args:
        evidence: A `Result`, an evidence folder or an answer that has one.

    Returns:
        Nothing.

    Raises:
        InputError: If the folder holds no evidence, or the evidence is damaged.

    Example:
        >>> import situated
        >>> result = situated.run("line", "runs/line")
        >>> situated.show("runs/line")  # doctest: +ELLIPSIS
        line: 108 episodes
        ...
    """
    result = as_result(evidence)
    print(result)
    warn(result.warnings)


def report(
    evidence: Result | Charted | str | Path, file: str | Path | None = None, *, controller: str | None = None
) -> Path:
    """Write a report as one HTML page that works offline.

    Args:
        evidence: A `Result`, an evidence folder or an answer that has one. A comparison, a prediction or an
            identification will also do.
        file: Where to write the page. By default it is report.html in the evidence folder, so temporary evidence
            and an answer without evidence need one.
        controller: The only controller whose outcomes to report. By default all are reported.

    Returns:
        The page's path.

    Raises:
        InputError: If a `file` is needed and none is given, or if it names a file that is not an earlier report.

    Example:
        >>> import situated
        >>> result = situated.run("line", "runs/line")
        >>> situated.report(result).name
        'report.html'
        >>> comparison = result.compare("canonical", "goal-mirror")
        >>> situated.report(comparison, "mirror.html").exists()
        True
    """
    if isinstance(evidence, Charted) and not isinstance(evidence, StoredAnswer):
        return _write_answer_page(evidence, file)
    result = as_result(evidence)
    if file is None and is_temporary(result._evidence):
        raise InputError('this result has no folder of its own. Name a file, as in report(result, "report.html").')
    overview = None if controller is None else result._overview(controller)
    return result._write_report(file, overview)


def _write_answer_page(answer: Charted, file: str | Path | None) -> Path:
    """Write the page of an answer that has no evidence of its own, and give its path."""
    if file is None:
        raise InputError('this answer has no evidence folder. Name a file, as in report(answer, "report.html").')
    path = resolve_user_path(file)
    with drafting_output(path, PAGE_FILE) as draft:
        draft.write_text(answer.page(), encoding="utf-8", errors="replace")
    return path
