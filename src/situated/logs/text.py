"""A text file in pieces of whole lines, in bounded memory."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import webencodings

from situated.core.errors import InputError
from situated.core.limits import MOST_LOG_LINE_BYTES

_BYTES_AT_ONCE = 2**23


def decoded(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        # A byte that is not UTF-8 is kept as an escape, so it can neither stop the read nor merge two names.
        yield from webencodings.iter_decode(iter(partial(raw.read, _BYTES_AT_ONCE), b""), "utf-8", "backslashreplace")[
            0
        ]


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
