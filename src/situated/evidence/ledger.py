"""The ledger's lines. Each ends in a seal, which follows from that line and from every line before it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.evidence.format import LEDGER, Block, checksum, encode

_SEAL = re.compile(rb', "seal": "([0-9a-f]{64})"\}\r?\n?\Z')
_PAGE_SEAL = "\n<!-- seal "
TAIL_BYTES = 80
"""Enough of a line's end to hold its seal."""


def sealed_line(entry: Mapping[str, Any], previous: str = "") -> bytes:
    body = json.dumps(encode(entry), allow_nan=False).encode()[:-1]
    return body + f', "seal": "{checksum(previous.encode() + body)}"}}\n'.encode()


def written_seal(line: bytes) -> str | None:
    return match[1].decode() if (match := _SEAL.search(line[-TAIL_BYTES:])) else None


def due_seals(lines: Sequence[bytes]) -> list[str]:
    """The seal that each line should have. A line from before there were seals is covered by the next that has one."""
    seals = [""]
    for line in lines:
        body = line[: line.rindex(b', "seal"')] if written_seal(line) else line.removesuffix(b"\r")
        seals.append(checksum(seals[-1].encode() + body))
    return seals[1:]


def broken_seals(lines: Sequence[bytes], *, is_sealed: bool) -> Iterator[str]:
    """The manifest says whether the ledger `is_sealed`, so that taking the seals off is noticed."""
    for number, (line, due) in enumerate(zip(lines, due_seals(lines), strict=True), 1):
        if written_seal(line) not in (None, due):
            yield f"line {number:,} of {LEDGER} does not match its seal, so it or a line before it was changed"
    if is_sealed and not written_seal(lines[-1]):
        yield f"line {len(lines):,} of {LEDGER} has no seal"


def sealed_page(page: str, seal: str) -> str:
    """A report, with a last line that ties its text to the `seal` of its evidence. Line endings may change."""
    text = page.encode(errors="replace").translate(None, b"\r\n")
    return f"{page}{_PAGE_SEAL}{checksum(seal.encode() + text)} -->\n"


def is_page_of(page: str, seal: str) -> bool:
    return sealed_page(page.rpartition(_PAGE_SEAL)[0], seal) == page


def part_of(file: str) -> str:
    return file.partition("/")[2].partition(".")[0]


def miscounts(parts: Mapping[str, Mapping[str, Any]], blocks: Sequence[Block] | None, tasks: int) -> Iterator[str]:
    """Where a part's count disagrees with its files or with the plan. A log has no `blocks` of chunks."""
    seen: set[object] = set()
    for name, part in parts.items():
        count = part.get("episodes", 0)
        files = {file: value for file, value in part["files"].items() if file.startswith("episodes/")}
        if type(count) is not int or count < 0 or len(files) != bool(count) or set(map(part_of, files)) - {name}:
            yield f'{LEDGER} counts episodes for the part "{name}" that are not those of its files'
        elif seen.intersection(files.values()):
            yield f'{LEDGER} counts the episodes of the part "{name}" twice'
        elif count and blocks is not None:
            holds = part["holds"]
            block, (first, stop) = blocks[holds["block"]], holds["episodes"]
            is_planned = 0 <= first < stop <= tasks * len(block.seeds) and all(
                arm in range(len(block.arms)) for arm in holds["arms"]
            )
            if not is_planned or count != len(holds["arms"]) * (stop - first):
                yield f'{LEDGER} counts {count:,} episodes for the part "{name}", which is not what was planned for it'
        seen.update(files.values())
