"""A text file in pieces of whole lines, in bounded memory."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import chardet

from situated.core.errors import InputError
from situated.core.limits import MOST_LOG_LINE_BYTES

_BYTES_AT_ONCE = 2**23
_BYTES_THAT_TELL_THE_ENCODING = 2**23
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Among all encodings, a file of numbers with one degree sign would fit dozens."""


def decoded(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        start = raw.read(_BYTES_THAT_TELL_THE_ENCODING)
    encoding = chardet.detect(start, max_bytes=_BYTES_THAT_TELL_THE_ENCODING, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("it is binary, and in none of the formats that can be read. Export it as CSV or Parquet.")
    if encoding == "ascii":  # only its start was seen
        encoding = "utf-8"
    # A stray byte is kept as an escape, so it can neither stop the read nor merge two names.
    with path.open(encoding=encoding, errors="backslashreplace", newline="") as text:
        yield from iter(partial(text.read, _BYTES_AT_ONCE), "")


def read_blocks(path: Path) -> Iterator[str]:
    rest = ""
    for piece in decoded(path):
        text = rest + piece
        if len(text) >= MOST_LOG_LINE_BYTES and not any(end in text[:MOST_LOG_LINE_BYTES] for end in "\r\n"):
            raise InputError(
                f"it has a line of more than {MOST_LOG_LINE_BYTES >> 20} MB, the limit. Give each row a line."
            )
        cut = 1 + max(text.rfind("\n"), text.rfind("\r", max(0, text.rfind("\n")), -1))
        yield from filter(None, [text[:cut]])
        rest = text[cut:]
    yield from filter(None, [rest])


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    return (line for block in blocks for line in io.StringIO(block, newline=""))
