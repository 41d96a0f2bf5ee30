"""`run`: a study into a folder, and its result."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from situated.analysis.requirements import too_few_seeds
from situated.commands.arguments import declared_study, place_for, run_options
from situated.commands.result import Result
from situated.core.notices import warn
from situated.runs.running import run_study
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
    """Run a study, and score it. Without a `folder`, the evidence lasts as long as the result does."""
    declaration = declared_study(study, set)
    with place_for(folder) as (place, tied), run_options(workers, cluster, time_limit, overwrite) as options:
        ran = run_study(declaration, place, options, retry_errors=retry_errors)
        evidence, summary = ran.evidence, ran.summary
        tied(evidence)
    result = Result(evidence, summary, declaration)
    early = [
        too_few_seeds(wanted, evidence.tasks, len(evidence.seeds), stops_early=evidence.stops_early)
        for wanted in declaration.requirements
    ]
    given = {*chain.from_iterable(early)}  # before the run
    warn([warning for warning in result.warnings if warning not in given])
    return result
