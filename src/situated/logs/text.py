"""A text file in pieces of whole lines, in bounded memory."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import chardet

from situated.core.errors import InputError
from situated.core.limits import MOST_LOG_LINE_BYTES

_BYTES_AT_ONCE = 2**23
_BYTES_THAT_TELL_THE_ENCODING = 2**23
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""The only encodings that are considered. Among all, a file of numbers with one degree sign would fit dozens."""


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_BYTES_THAT_TELL_THE_ENCODING)
    encoding = chardet.detect(start, max_bytes=_BYTES_THAT_TELL_THE_ENCODING, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("it is binary, and in none of the formats that can be read. Export it as CSV or Parquet.")
    if encoding == "ascii":  # only its start was seen
        return "utf-8"
    return encoding


def read_pieces(path: Path) -> Iterator[str]:
    """Read a file's text in pieces, which may end anywhere in a line."""
    # A stray byte is kept as an escape, so it can neither stop the read nor merge two names.
    with path.open(encoding=_detect_encoding(path), errors="backslashreplace", newline="") as file:
        while piece := file.read(_BYTES_AT_ONCE):
            yield piece


def _length_of_whole_lines(text: str) -> int:
    last_feed = text.rfind("\n")
    # A return at the very end may be the first half of a line break.
    last_return = text.rfind("\r", max(0, last_feed), -1)
    return 1 + max(last_feed, last_return)


def read_blocks(path: Path) -> Iterator[str]:
    """Read a file's text in blocks of whole lines. None is empty, and only the last may lack its line break."""
    rest = ""
    for piece in read_pieces(path):
        text = rest + piece
        if len(text) >= MOST_LOG_LINE_BYTES and not any(end in text[:MOST_LOG_LINE_BYTES] for end in "\r\n"):
            raise InputError(
                f"it has a line of more than {MOST_LOG_LINE_BYTES >> 20} MB, the limit. Give each row a line."
            )
        cut = _length_of_whole_lines(text)
        if cut:
            yield text[:cut]
        rest = text[cut:]
    if rest:
        yield rest


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Give the lines of some blocks, each with its line break as it was written."""
    return (line for block in blocks for line in io.StringIO(block, newline=""))
