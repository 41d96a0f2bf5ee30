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
from situated.evidence.reader import Evidence
from situated.reporting.export import FORMATS, write_rows


def export(
    evidence: Result | str | Path,
    file: str | Path | IO[bytes],
    *,
    format: str | None = None,
    steps: bool = False,
    controller: str | None = None,
) -> None:
    """Write the episode rows, or the stored step rows, for another program to read.

    Args:
        evidence: A `Result`, an evidence folder or an answer that has one.
        file: The file to write, or a binary stream.
        format: "jsonl", "csv" or "parquet". By default it is the file's ending, or "jsonl" for a stream.
        steps: Whether to write a row for each stored step, in place of one for each episode. Only a study with
            `record = "steps"` is sure to store them all.
        controller: The only controller whose rows to write. By default all are written.

    Returns:
        Nothing.

    Raises:
        InputError: If the format is unknown, or steps are asked for and the evidence stores none.

    Example:
        >>> import polars as pl
        >>> import situated
        >>> situated.export(situated.run("line"), "episodes.csv")
        >>> pl.read_csv("episodes.csv").height
        108
    """
    source = as_result(evidence)._evidence
    format = _choose_format(file, format)
    if controller is not None:
        controller = source.resolve_controller(controller)
    span = source.span(controller)
    warn(list(describe_unfinished(source)))
    if steps:
        _check_steps(source)

    def read_pages() -> Iterator[pl.DataFrame]:
        if steps:
            return read_step_pages(source, span)
        return read_episode_pages(source, span)

    if isinstance(file, str | Path):
        path = resolve_user_path(file)
        with drafting_output(path, EXPORT_FILE, read=source.input_hashes) as draft, draft.open("wb") as stream:
            write_rows(read_pages, format, stream)
    else:
        write_rows(read_pages, format, file)


def _choose_format(file: str | Path | IO[bytes], requested: str | None) -> str:
    """Give the format that is requested, or else the one that the file implies. A folder is refused."""
    implied = "jsonl"
    if isinstance(file, str | Path):
        path = resolve_user_path(file)
        implied = path.suffix.removeprefix(".").lower()
        if path.is_dir() or (requested is None and implied not in FORMATS):
            raise InputError(
                f"{file} is not a .jsonl, .csv or .parquet file. Name one, or give --format for another ending."
            )
    format = (requested or implied).lower()
    if format not in FORMATS:
        raise unknown_name_error("format", format, FORMATS)
    return format


def _check_steps(evidence: Evidence) -> None:
    """Refuse evidence that stores no steps, and warn of episodes that will have no step rows."""
    if not evidence.manifest.all_steps:
        remedy = 'Run the study with record = "steps" to keep all, or replay one episode.'
        if not evidence.has_steps:
            raise InputError(f"{format_path(evidence.folder)} holds no steps. {remedy}")
        warn([f"Only some episodes have their steps stored: a sample, and the worst. {remedy}"])
    stepless_count = sum(block.filter(steps=0).height for block in evidence.stream_episodes(["steps"]))
    if stepless_count:
        warn([f"There is no row for {format_count(stepless_count, 'episode')} that ended before the first step."])
