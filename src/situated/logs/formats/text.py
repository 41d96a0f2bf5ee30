"""A text file's lines, in bounded memory."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import webencodings

from situated.core.errors import InputError
from situated.core.limits import MOST_LOG_LINE_BYTES

_BYTES_AT_ONCE = 2**20


def read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        # A byte that is not UTF-8 is kept as an escape, so it can neither stop the read nor merge two names.
        pieces, _ = webencodings.iter_decode(iter(partial(raw.read, _BYTES_AT_ONCE), b""), "utf-8", "backslashreplace")
        last: list[str] = []
        for piece in pieces:
            lines = io.StringIO("".join([*last, piece]), newline="").readlines()
            if len(lines[0]) >= MOST_LOG_LINE_BYTES:
                raise InputError(
                    f"it has a line of more than {MOST_LOG_LINE_BYTES >> 20} MB, the limit. Give each row a line."
                )
            yield from lines[:-1]
            last = lines[-1:]
        yield from last
