"""`run`: a study into a folder, and its result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from situated.analysis.requirements import warn_of_too_few_seeds
from situated.commands.arguments import evidence_folder, resolve_study, run_options
from situated.commands.result import Result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.runs.declaring import declare_stored_study
from situated.runs.reuse import check_reusable
from situated.runs.running import run_study
from situated.study.declaration import Declaration
from situated.study.files import bundled_names
from situated.study.model import Study


def run(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    time_limit: float | None = None,
    overwrite: bool = False,
    retry_errors: bool = False,
) -> Result:
    """Run a study's arms, store the evidence and score it.

    If the folder already holds episodes of the same study, they are kept and only the missing ones are run. If
    `study` is itself the folder of a run that was stopped, that run is finished.

    Args:
        study: A `Study`, a study's file or a bundled study's name.
        folder: Where to keep the evidence. Without one, it is temporary.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`.
        workers: How many worker processes to use, or 0 for none. By default a long run starts them by itself.
        cluster: The address of a Dask scheduler to run on, or a client.
        time_limit: The seconds that one step may take before its episode ends in error. It is 60 by default where
            `workers` or a `cluster` is given, and setting it starts at least one worker.
        overwrite: Whether to replace what the folder holds.
        retry_errors: Whether to run again the stored episodes that ended in error.

    Returns:
        A `Result`, with the outcome of every arm and episode. Temporary evidence lasts as long as the result does.

    Raises:
        InputError: If the study cannot be run, or the folder holds another study and `overwrite` is false.

    Example:
        >>> import situated
        >>> result = situated.run("line")
        >>> result.arms.select("arm", "episodes", "autonomous").row(0)
        ('canonical', 12, 12)
        >>> situated.run("tracker", "runs/tracker", set={"seeds": 100}).episodes.height
        400
    """
    if isinstance(study, str | Path) and names_a_run(study):
        declaration = _read_stored_study(Evidence(resolve_user_path(study)), set)
        folder = folder or study
    else:
        declaration = resolve_study(study, set)
    with (
        evidence_folder(folder) as (place, remove_with),
        run_options(workers, cluster, time_limit, overwrite) as options,
    ):
        ran = run_study(declaration, place, options, retry_errors=retry_errors)
        summary = ran.summary
        remove_with(ran.evidence)
    result = Result(ran.evidence, summary, declaration)
    already_sent = _list_early_warnings(declaration, ran.evidence)
    warn([warning for warning in result.warnings if warning not in already_sent])
    return result


def names_a_run(study: str | Path) -> bool:
    """Tell whether a `study` argument is an evidence folder.

    A bundled study's name takes precedence, so a folder of the same name must be written with a slash.
    """
    return study not in bundled_names() and holds_evidence(resolve_user_path(study))


def _read_stored_study(evidence: Evidence, changes: Mapping[str, Any] | None) -> Declaration:
    """Give the study of a run that is to be finished. Changes are refused, and so is an experiment's evidence."""
    if changes:
        raise InputError("--set cannot change the study in an evidence folder. Name the study's file.")
    command = evidence.unanswered_command
    if not command and evidence.stored_answer:
        command, _ = evidence.stored_answer
    if command:
        raise InputError(f"{format_path(evidence.folder)} belongs to `situated {command}`. Repeat that command.")
    check_reusable(evidence, question=None)
    return declare_stored_study(evidence)


def _list_early_warnings(study: Declaration, evidence: Evidence) -> list[str]:
    """List the warnings of too few seeds, which were sent before the first episode was run."""
    warnings: list[str] = []
    for requirement in study.requirements:
        warnings += warn_of_too_few_seeds(
            requirement, evidence.tasks, len(evidence.seeds), stops_early=evidence.stops_early
        )
    return warnings
