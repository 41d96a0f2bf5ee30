"""The kinds of file that this package writes, and how each is told from a user's own.

They are told by their contents, so that an earlier output is still known after a copy, a checkout or an upgrade.
"""

import csv
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.evidence.format import FACTS, KEY, STEPS, checksum

VIDEO_COMMENT = "Drawn by situated replay"
WHOLE_RUN_TEST = "every episode was run and scored"
"""The test that every JUnit file has."""

_HEAD_BYTES = 4096
_PAGE_MARKS = (b'http-equiv="Content-Security-Policy" content="default-src \'none\'', b'rel="icon" href="data:,"')
_EXPORT_STARTS = ([*KEY, "outcome", "end", "steps", "return", "final_error", "alarms"], list(STEPS)[:11])
_EXPORT_COLUMNS = {*FACTS, *STEPS, "outcome", "twin_outcome", "task_name", "sampled", "monitor", "operator"}
_CHECKSUM_LINE = "# Written by situated, which replaces this file only while it has this checksum: "
_HEADINGS = (b"# Measured from a log.", b"# Every fault together, ", b"# Calibrated for false alarms ")


class Kind(NamedTuple):
    name: str
    """With its article, as in "a page"."""
    matches: Callable[[Path], bool]

    def is_at(self, path: Path) -> bool:
        """Whether `path` is a file of this kind. One that cannot be read is not."""
        try:
            return path.is_file() and self.matches(path)
        except (OSError, ValueError, csv.Error, pl.exceptions.PolarsError):
            return False


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_page(path: Path) -> bool:
    head = head_of(path)
    return head.startswith(b"<!doctype html>") and all(mark in head for mark in _PAGE_MARKS)


def _is_junit(path: Path) -> bool:
    if b"<testsuites>" not in head_of(path):
        return False
    text = path.read_bytes()  # a file that merges ours with other suites is the merging tool's
    return text.count(b"<testsuite ") == 1 and f'name="{WHOLE_RUN_TEST}"'.encode() in text


def _columns(path: Path) -> list[str]:
    head = head_of(path)
    if head.startswith(b"PAR1"):
        with path.open("rb") as table:
            return list(pl.read_parquet_schema(table))
    if not head.startswith((b"controller,", b'{"controller":')):
        return []
    with path.open(encoding="utf-8", newline="") as text:
        return list(json.loads(text.readline())) if head.startswith(b"{") else next(csv.reader(text))


def _is_export(path: Path) -> bool:
    """One to which a user has added a column is theirs."""
    columns = _columns(path)
    is_known = ("." in name or re.sub(r"_\d+$", "", name) in _EXPORT_COLUMNS for name in columns)
    return any(columns[: len(start)] == start for start in _EXPORT_STARTS) and all(is_known)


def _is_video(path: Path) -> bool:
    return VIDEO_COMMENT.encode() in head_of(path) or VIDEO_COMMENT.encode() in _tail_of(path)


def _tail_of(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        return file.read()


def with_checksum(toml: str) -> str:
    """A file that is meant to be used in studies, with a last line that shows whether it has been edited."""
    return f"{toml}{_CHECKSUM_LINE}{checksum(toml.encode())[:16]}\n"


def has_checksum(path: Path) -> bool:
    """Releases 0.1 and 0.2 wrote none."""
    return _CHECKSUM_LINE.encode() in path.read_bytes()


def _has_heading(path: Path) -> bool:
    return head_of(path).startswith(_HEADINGS)


def _is_unedited(path: Path) -> bool:
    if not has_checksum(path):
        return _has_heading(path)
    text = path.read_text("utf-8")
    return with_checksum(text.partition(_CHECKSUM_LINE)[0]) == text


PAGE_FILE = Kind("a page", _is_page)
JUNIT_FILE = Kind("a JUnit file", _is_junit)
EXPORT_FILE = Kind("an export", _is_export)
VIDEO_FILE = Kind("a video", _is_video)
TOML_FILE = Kind("an unedited file", _is_unedited)
EDITED_TOML_FILE = Kind("a file", _has_heading)
