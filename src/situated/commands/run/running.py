"""`run`: a study into a folder, and its result."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from situated.analysis.requirements import warn_of_too_few_seeds
from situated.commands.arguments import declared_study, place_for, run_options
from situated.commands.result import Result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.runs.declaring import declaration_in
from situated.runs.reuse import check_kind
from situated.runs.running import run_study
from situated.study.declaration import Declaration
from situated.study.files import bundled_names
from situated.study.model import Study


def names_a_run(study: str | Path) -> bool:
    """A bundled study keeps its name. A folder of that name is written with a slash."""
    return study not in bundled_names() and holds_evidence(resolve_user_path(study))


def _stored_study(evidence: Evidence, changes: Mapping[str, Any] | None) -> Declaration:
    if changes:
        raise InputError("--set cannot change the study in an evidence folder. Name the study's file.")
    if command := evidence.unanswered_command or (evidence.stored_answer and evidence.stored_answer[0]):
        raise InputError(f"{format_path(evidence.folder)} belongs to `situated {command}`. Repeat that command.")
    check_kind(evidence, None)
    return declaration_in(evidence)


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
    """Run a study, and score it. Without a `folder`, the evidence lasts as long as the result does.

    If `study` is the folder of a run that was stopped, that run is finished.
    """
    if isinstance(study, str | Path) and names_a_run(study):
        declaration, folder = _stored_study(Evidence(resolve_user_path(study)), set), folder or study
    else:
        declaration = declared_study(study, set)
    with place_for(folder) as (place, tied), run_options(workers, cluster, time_limit, overwrite) as options:
        ran = run_study(declaration, place, options, retry_errors=retry_errors)
        evidence, summary = ran.evidence, ran.summary
        tied(evidence)
    result = Result(evidence, summary, declaration)
    early = [
        warn_of_too_few_seeds(wanted, evidence.tasks, len(evidence.seeds), stops_early=evidence.stops_early)
        for wanted in declaration.requirements
    ]
    given = {*chain.from_iterable(early)}  # before the run
    warn([warning for warning in result.warnings if warning not in given])
    return result
