"""The formats that a log can have. To add one, write a function that reads it and list it here."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.logs.formats.delimited import read_delimited
from situated.logs.formats.json_lines import read_json_lines
from situated.logs.formats.parquet import read_parquet


class Format(NamedTuple):
    endings: tuple[str, ...]
    """Those by which its files are picked out of a folder."""
    start: bytes
    """A pattern for how its files begin, which is what tells the format."""
    read: Callable[[Path, Sequence[str], Sequence[str]], Iterator[pl.DataFrame]]
    """From a file, the wanted columns and those that may be absent, to frames as `columns.py` describes them."""


FORMATS = (
    Format((".parquet",), rb"PAR1", read_parquet),
    Format((".jsonl", ".ndjson"), rb'[\s\x00\xef\xbb\xbf\xff\xfe]*[{[][\s\x00]*["{]', read_json_lines),
    Format((".csv", ".tsv"), rb"", read_delimited),
)
ENDINGS = tuple(ending for format in reversed(FORMATS) for ending in format.endings)


def batches(path: Path, columns: Sequence[str], optional: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The wanted columns of one file, a batch of rows at a time."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
        if start.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
            raise InputError("it is a spreadsheet or an archive. Save it as CSV, or unpack it.")
        yield from next(format for format in FORMATS if re.match(format.start, start)).read(path, columns, optional)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None
