"""The signature of `score`. Its methods are in `logs/importing.py` and `runs/rescoring.py`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from situated.commands.arguments import evidence_folder
from situated.commands.result import Result
from situated.core.errors import InputError
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.core.writing import scratch_folder
from situated.evidence.folders import check_folder, hold_folder, holds_evidence
from situated.evidence.format import LEDGER
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer, move_evidence_into
from situated.logs.finding import Logs, find_logs
from situated.logs.importing import import_log
from situated.runs.declaring import restore_study_keys
from situated.runs.rescoring import rescore
from situated.runs.reuse import REMEDY
from situated.study.scoring import Scoring
from situated.usercode.loading import UserCode
from situated.usercode.rule import load_rule

Source = str | Path | Result | pl.DataFrame
"""One thing that can be scored."""
ScoringStudy = str | Path | Mapping[str, Any] | None
"""A study's file, a bundled study's name or a study's keys. None stands for the rule that evidence has."""


def score(
    log: Source | Sequence[str | Path],
    study: ScoringStudy = None,
    folder: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Result:
    """Score a log by a study's `[log]` and `[success]`, or stored evidence by another rule.

    Nothing is simulated. Evidence that is scored again stays as it is, and the result is a copy without the unmonitored
    twins of its episodes.

    Args:
        log: A log's file or folder, a list of them, or a Polars frame. It may also be a `Result` or an evidence
            folder, to be scored again.
        study: A study's file, a bundled study's name, or a dict of a study's keys. Without one, evidence keeps its own
            rule, with any changes in `set`.
        folder: Where to keep the evidence. Without one, it is temporary.
        set: Changes to the study by dotted path, as in `{"seeds": 100}`. For evidence, only `success`, `metrics` and
            `require` can change.
        overwrite: Whether to replace what the folder holds.

    Returns:
        A `Result`, in which each episode has the outcome that a run under the rule would give it. An episode is
        unscored if its records do not determine its outcome.

    Raises:
        InputError: If the log does not fit the study, or the folder holds evidence of another log or study.

    Example:
        >>> import situated
        >>> run = situated.run("tracker-settle", set={"seeds": 5})
        >>> stricter = situated.score(run, set={"success.tolerance": 1e-6})
        >>> stricter.episodes["outcome"].unique().to_list()
        ['failure']
    """
    with evidence_folder(folder) as (place, tie_to_evidence), scratch_folder() as scratch:
        check_folder(place)
        source = _open_source(as_paths(log, Path(scratch)), place)
        with hold_folder(place):  # Only now, since a new folder among the logs would be taken for one.
            draft = Path(scratch, "evidence")
            inputs = _write_scored(source, study, set, Writer(draft, kept_in=place))
            if holds_evidence(place) and not overwrite and not _is_same_scoring(Evidence(place), Evidence(draft)):
                raise InputError(f"{format_path(place)} holds evidence of another log or study. {REMEDY}")
            move_evidence_into(place, draft, inputs)
            evidence = Evidence(place)
            tie_to_evidence(evidence)
    result = Result(evidence)
    warn(result.warnings)
    return result


def as_paths(log: Source | Sequence[str | Path], scratch: Path) -> list[Path]:
    """Give the absolute paths that the argument `log` stands for. A frame is first written to a file in `scratch`."""
    if isinstance(log, pl.DataFrame):
        file = scratch / "frame.parquet"
        log.write_parquet(file)
        return [resolve_user_path(file)]
    if isinstance(log, Result):
        return [resolve_user_path(log.folder)]
    if isinstance(log, list | tuple) and log:
        return [resolve_user_path(name) for name in log]
    return [resolve_user_path(log)]


def _open_source(paths: list[Path], place: Path) -> Evidence | Logs:
    """Open the evidence or find the logs that the paths name. `place` is where the result is to go."""
    if len(paths) != 1 or not holds_evidence(paths[0]):
        return find_logs(paths)
    evidence = Evidence(paths[0])
    if paths[0].resolve() == place.resolve():
        raise InputError("scoring again leaves the evidence as it is. Choose another folder with -o.")
    return evidence


def _write_scored(
    source: Evidence | Logs, study: ScoringStudy, changes: Mapping[str, Any] | None, writer: Writer
) -> Sequence[Path]:
    """Score the source into new evidence, and give the files that it was made from, which nothing may replace."""
    if not changes:
        changes = {}
    stored_study = restore_study_keys(source) if isinstance(source, Evidence) else None
    scoring = Scoring(study, changes, stored_study)
    with UserCode(scoring.folder) as code:
        load = partial(load_rule, code=code)
        if isinstance(source, Evidence):
            rescore(source, scoring, load, writer)
            return [source.folder / LEDGER]
        import_log(source, scoring.for_log, load, writer)
        return source.files


def _is_same_scoring(first: Evidence, second: Evidence) -> bool:
    """Say whether two folders hold the same log or run, scored by the same study and code."""
    return (
        first.manifest.rescored == second.manifest.rescored
        and first.manifest.imported == second.manifest.imported
        and first.manifest.success == second.manifest.success
        and first.manifest.study == second.manifest.study
    )
