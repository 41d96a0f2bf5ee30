"""`export`: rows for other programs."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from situated.analysis.tables import read_episode_pages, read_step_pages
from situated.analysis.warnings import describe_unfinished
from situated.commands.result import Result, as_result
from situated.core.errors import InputError, unknown_name_error
from situated.core.notices import warn
from situated.core.paths import format_path, resolve_user_path
from situated.core.text import format_count
from situated.evidence.outputs import drafting_output
from situated.evidence.own_files import EXPORT_FILE
from situated.reporting.export import FORMATS, write_rows


def export(
    evidence: Result | str | Path,
    file: str | Path | IO[bytes],
    *,
    format: str | None = None,
    steps: bool = False,
    controller: str | None = None,
) -> None:
    """Write the episode rows, or the stored step rows. The default format is the file's ending, or jsonl."""
    source = as_result(evidence)._evidence
    path = resolve_user_path(file) if isinstance(file, str | Path) else None
    ending = path.suffix[1:].lower() if path else "jsonl"
    if path and (path.is_dir() or (format is None and ending not in FORMATS)):
        raise InputError(
            f"{file} is not a .jsonl, .csv or .parquet file. Name one, or give --format for another ending."
        )
    format = (format or ending).lower()
    if format not in FORMATS:
        raise unknown_name_error("format", format, FORMATS)
    span = source.span(None if controller is None else source.resolve_controller(controller))
    warn(list(describe_unfinished(source)))
    if steps and not source.manifest.all_steps:
        remedy = 'Run the study with record = "steps" to keep all, or replay one episode.'
        if not source.has_steps:
            raise InputError(f"{format_path(source.folder)} holds no steps. {remedy}")
        warn([f"Only some episodes have their steps stored: a sample, and the worst. {remedy}"])

    if steps and (stepless := sum(block.filter(steps=0).height for block in source.stream_episodes(["steps"]))):
        warn([f"There is no row for {format_count(stepless, 'episode')} that ended before the first step."])

    def pages() -> Iterator[pl.DataFrame]:
        return read_step_pages(source, span) if steps else read_episode_pages(source, span)

    if not isinstance(file, str | Path):
        write_rows(pages, format, file)
        return
    assert path is not None
    with drafting_output(path, EXPORT_FILE, read=source.input_hashes) as draft, draft.open("wb") as target:
        write_rows(pages, format, target)
