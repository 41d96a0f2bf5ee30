"""`score`: a log, or stored evidence under another rule."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from situated.commands.arguments import place_for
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
from situated.runs.declaring import restored_keys
from situated.runs.rescoring import rescore
from situated.runs.reuse import REMEDY
from situated.study.scoring import Scoring
from situated.usercode.loading import UserCode
from situated.usercode.rule import load_rule

Source = str | Path | Result | pl.DataFrame


def as_paths(log: Source | Sequence[str | Path], scratch: Path) -> list[Path]:
    if isinstance(log, pl.DataFrame):
        log.write_parquet(file := scratch / "frame.parquet")
        log = file
    given = log.folder if isinstance(log, Result) else log
    return [resolve_user_path(name) for name in (given if isinstance(given, list | tuple) and given else [given])]


def _source_of(evidence: Evidence) -> Any:
    manifest = evidence.manifest
    return manifest.rescored, manifest.imported, manifest.success, manifest.study


def score(
    log: Source | Sequence[str | Path],
    study: str | Path | Mapping[str, Any] | None = None,
    folder: str | Path | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Result:
    """Score a log by a study's `[log]` and `[success]`, or stored evidence by another rule. Nothing is simulated."""
    with place_for(folder) as (place, tied), scratch_folder() as scratch, ExitStack() as held:
        check_folder(place)
        paths = as_paths(log, Path(scratch))
        source = Evidence(paths[0]) if len(paths) == 1 and holds_evidence(paths[0]) else None
        if source and paths[0].resolve() == place.resolve():
            raise InputError("scoring again leaves the evidence as it is. Choose another folder with -o.")
        logs, built = Logs([], []) if source else find_logs(paths), Path(scratch, "evidence")
        held.enter_context(hold_folder(place))  # only now, since a new folder among the logs would be taken for one
        scoring = Scoring(study, set or {}, restored_keys(source) if source else None)
        writer = Writer(built, kept_in=place)
        with UserCode(scoring.folder) as code:
            if source:
                rescore(source, scoring, partial(load_rule, code=code), writer)
            else:
                import_log(logs, scoring.for_log, partial(load_rule, code=code), writer)
        if holds_evidence(place) and not overwrite and _source_of(Evidence(place)) != _source_of(Evidence(built)):
            raise InputError(f"{format_path(place)} holds evidence of another log or study. {REMEDY}")
        move_evidence_into(place, built, [source.folder / LEDGER] if source else logs.files)
        tied(evidence := Evidence(place))
    warn((result := Result(evidence)).warnings)
    return result
