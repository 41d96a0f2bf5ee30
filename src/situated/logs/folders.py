"""What a folder holds: its logs, and anything else in it that looks like a trial."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from situated.core.errors import InputError
from situated.evidence.folders import holds_evidence
from situated.logs.columns import Request
from situated.logs.formats import ENDINGS, files_of, open_recording, read_frames
from situated.logs.frames import column_of
from situated.logs.layout import Layout
from situated.logs.roles import FILE, SHEET, TIME

_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
_SPREADSHEET_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
_PLAIN_TEXT_ENDINGS = ("", ".txt", ".dat", ".log")
_UNFINISHED_ENDINGS = (".active", ".part", ".partial", ".tmp", ".gz", ".zst", ".bz2", ".xz", ".zip")
"""What follows a log's own ending if its recorder died, or if it was packed."""


class FolderContents(NamedTuple):
    """A folder's entries, apart from hidden files, evidence and studies."""

    logs: list[Path]
    others: list[Path]


def _is_log(entry: Path) -> bool:
    if entry.is_dir():
        return bool(files_of(entry))
    return entry.suffix.lower() in ENDINGS


def list_folder(folder: Path) -> FolderContents:
    """Tell a folder's logs from what else it holds."""
    entries = [entry for entry in sorted(folder.iterdir()) if entry.name[0] not in ".~" and not holds_evidence(entry)]
    logs = [entry for entry in entries if _is_log(entry)]
    # Beside other logs, a JSON document is a note on them.
    if apart_from_json := [log for log in logs if log.suffix.lower() != ".json"]:
        logs = apart_from_json
    if any(log.suffix.lower() in _TABLE_ENDINGS for log in logs):
        logs = [log for log in logs if log.suffix.lower() not in _SPREADSHEET_ENDINGS]
    others = [entry for entry in entries if entry not in logs and entry.suffix != ".toml"]
    return FolderContents(logs, others)


def _has_the_columns(path: Path, layout: Layout) -> bool:
    """Whether it can be read as a log, and has every topic or column that the layout names."""
    columns = [wanted.column for wanted in layout.named_columns() if wanted.column not in (FILE, SHEET)]
    try:
        if recording := open_recording([path]):
            return all(recording.split_column(column) for column in columns if column != TIME)
        request = Request(columns=list(dict.fromkeys(columns)), layout=layout)
        rows = next(read_frames([path], request), None)
    except (InputError, OSError):
        return False
    # The reader of JSON finds out only at the file's end that a key is missing.
    return rows is not None and set(columns) <= set(map(column_of, rows.columns))


def _holds_a_trial(folder: Path, layout: Layout) -> bool:
    with suppress(OSError):
        logs, others = list_folder(folder)
        if logs and _has_the_columns(logs[0], layout):
            return True
        return any(looks_like_a_trial(other, layout) for other in others if not other.is_symlink())
    return False


def looks_like_a_trial(entry: Path, layout: Layout) -> bool:
    """Whether a file or a folder that was not read is an unfinished or packed log, or has the log's columns."""
    if entry.is_dir():
        return _holds_a_trial(entry, layout)
    endings = [ending.lower() for ending in entry.suffixes]
    if set(endings[:-1]) & set(ENDINGS) and endings[-1] in _UNFINISHED_ENDINGS:
        return True
    return entry.suffix.lower() in (*_PLAIN_TEXT_ENDINGS, *ENDINGS) and _has_the_columns(entry, layout)
