"""The kinds of file that this package writes, and how each is told from a user's own.

An output may replace an earlier one, and never a user's file. They are told by their contents, so that
an earlier output is still known after a copy, a checkout or an upgrade.
"""

import csv
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.evidence import older
from situated.evidence.format import FACTS, KEY_COLUMNS, STEPS, checksum
from situated.evidence.layout import CHECKSUM_PREFIX

VIDEO_COMMENT = "Drawn by situated replay"
"""The comment that every video has in its metadata."""
WHOLE_RUN_TEST = "every episode was run and scored"
"""The test that every JUnit file has."""

_BYTES_AT_AN_END = 4096
"""How much of a file's start or end is searched for a mark."""
_PAGE_MARKS = (b'http-equiv="Content-Security-Policy" content="default-src \'none\'', b'rel="icon" href="data:,"')
"""Two tags that reporting/templates/page.html.jinja puts in the head of every HTML report."""
_EXPORT_STARTS = ([*KEY_COLUMNS, "outcome", "end", "steps", "return", "final_error", "alarms"], list(STEPS)[:11])
"""Enough of the first columns to tell an export of episodes, and one of steps, from other tables."""
_EXPORT_COLUMNS = {*FACTS, *STEPS, "outcome", "twin_outcome", "task_name", "sampled", "monitor", "operator"}
"""The stored columns of episodes and of steps, and those that an export adds."""
_DOTTED_ROOTS = (
    "metrics",
    "drawn",
    "goal",
    "sensor",
    "actuator",
    "body",
    "environment",
    "monitor",
    "operator",
    "world",
)
"""How the name begins of the column for a metric, a drawn value or a path that arms change."""
_CHECKSUM_DIGITS = 16
_HEADINGS = (b"# Measured from a log.", b"# Every fault together, ", b"# Calibrated for false alarms ")
"""How the files begin that `identify`, `scan` and `calibrate` write, which are TOML that a study can include."""


class Kind(NamedTuple):
    """A kind of file that this package writes."""

    name: str
    """Its name in messages, with the article, as in "a page"."""
    matches: Callable[[Path], bool]
    """Tells whether an existing file is of this kind."""

    def is_at(self, path: Path) -> bool:
        """Whether `path` is a file of this kind. One that cannot be read is not."""
        try:
            return path.is_file() and self.matches(path)
        except (OSError, ValueError, csv.Error, pl.exceptions.PolarsError):
            return False


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BYTES_AT_AN_END)


def _read_tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _BYTES_AT_AN_END))
        return file.read()


def _is_page(path: Path) -> bool:
    head = _read_head(path)
    return head.startswith(b"<!doctype html>") and all(mark in head for mark in _PAGE_MARKS)


def _is_junit(path: Path) -> bool:
    """Whether a file is our JUnit file. One that merges ours with other suites is the merging tool's."""
    if b"<testsuites>" not in _read_head(path):
        return False
    text = path.read_bytes()
    return text.count(b"<testsuite ") == 1 and f'name="{WHOLE_RUN_TEST}"'.encode() in text


def _read_columns(path: Path) -> list[str]:
    """List the columns of a Parquet file, or of CSV or JSON Lines that begin as an export does. Otherwise, none."""
    head = _read_head(path)
    if head.startswith(b"PAR1"):
        with path.open("rb") as table:
            return list(pl.read_parquet_schema(table))
    if head.startswith(b'{"controller":'):
        with path.open(encoding="utf-8", newline="") as text:
            return list(json.loads(text.readline()))
    if head.startswith(b"controller,"):
        with path.open(encoding="utf-8", newline="") as text:
            return next(csv.reader(text))
    return []


def _is_export(path: Path) -> bool:
    """Whether a file is our export. One to which a user has added a column is theirs."""
    columns = _read_columns(path)
    starts_as_export = any(columns[: len(start)] == start for start in _EXPORT_STARTS)
    return starts_as_export and all(map(_is_export_column, columns))


def _is_export_column(name: str) -> bool:
    """Whether a name is a metric's or a path's, or is one of our columns, perhaps with a channel's number."""
    if "." in name:
        return name.partition(".")[0] in _DOTTED_ROOTS
    return re.sub(r"_\d+$", "", name) in _EXPORT_COLUMNS


def _is_video(path: Path) -> bool:
    comment = VIDEO_COMMENT.encode()
    return comment in _read_head(path) or comment in _read_tail(path)


def with_checksum(toml: str) -> str:
    """Add to a TOML file of ours a last line that shows whether it has been edited."""
    digest = checksum(toml.encode())[:_CHECKSUM_DIGITS]
    return f"{toml}{CHECKSUM_PREFIX}{digest}\n"


def _has_heading(path: Path) -> bool:
    return _read_head(path).startswith(_HEADINGS)


def _is_unedited(path: Path) -> bool:
    """Whether a TOML file matches its checksum. One from a release that wrote none cannot be checked, and passes."""
    if older.predates_checksums(path):
        return _has_heading(path)
    text = path.read_text("utf-8")
    body = text.partition(CHECKSUM_PREFIX)[0]
    return with_checksum(body) == text


PAGE_FILE = Kind("a page", _is_page)
JUNIT_FILE = Kind("a JUnit file", _is_junit)
EXPORT_FILE = Kind("an export", _is_export)
VIDEO_FILE = Kind("a video", _is_video)
UNEDITED_TOML_FILE = Kind("an unedited file", _is_unedited)
"""A TOML file of ours, with no edit that its checksum shows."""
ANY_TOML_FILE = Kind("a file", _has_heading)
"""A TOML file of ours, whether or not it has been edited since."""
