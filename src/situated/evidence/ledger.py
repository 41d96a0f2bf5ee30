"""The ledger's seals and counts. Each line ends in a seal: a checksum of it and of every line before it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.evidence import older
from situated.evidence.format import LEDGER, Block, checksum, encode
from situated.evidence.lines import LedgerLine

TAIL_BYTES = 80
"""Enough of a line's end to hold its seal."""

# A line's last key. A checkout may have put a carriage return before the newline.
_SEAL = re.compile(rb', "seal": "([0-9a-f]{64})"\}\r?\n?\Z')
_PAGE_SEAL = "\n<!-- seal "


def seal_line(line: Mapping[str, Any], previous_seal: str = "") -> bytes:
    """Encode a line as the ledger stores it, with its seal as its last key, and a newline."""
    body = json.dumps(encode(line), allow_nan=False).encode().removesuffix(b"}")
    seal = checksum(previous_seal.encode() + body)
    return body + f', "seal": "{seal}"}}\n'.encode()


def read_seal(line: bytes) -> str | None:
    """Give the seal at the end of a stored line, if it has one."""
    if match := _SEAL.search(line[-TAIL_BYTES:]):
        return match[1].decode()
    return None


def compute_seals(lines: Sequence[bytes]) -> list[str]:
    """Work out the seal that each stored line should have."""
    seals = []
    seal = ""
    for line in lines:
        seal = checksum(seal.encode() + _sealed_bytes(line))
        seals.append(seal)
    return seals


def _sealed_bytes(line: bytes) -> bytes:
    """Give the part of a stored line that seals cover."""
    if read_seal(line):
        return line[: line.rindex(b', "seal"')]
    return older.body_of_unsealed_line(line)


def find_broken_seals(lines: Sequence[bytes], *, is_sealed: bool) -> Iterator[str]:
    """Describe each fault in the seals.

    Args:
        lines: The ledger's lines, as stored.
        is_sealed: Whether the manifest says that there are seals, so that taking them off is noticed.
    """
    for number, (line, due_seal) in enumerate(zip(lines, compute_seals(lines), strict=True), 1):
        if read_seal(line) not in (None, due_seal):
            yield f"line {number:,} of {LEDGER} does not match its seal, so it or a line before it was changed"
    if is_sealed and not read_seal(lines[-1]):
        yield f"line {len(lines):,} of {LEDGER} has no seal"


def seal_page(page: str, seal: str) -> str:
    """Give a report a last line that ties its text to the `seal` of its evidence. Line endings may change."""
    text = page.encode(errors="replace").translate(None, b"\r\n")
    return f"{page}{_PAGE_SEAL}{checksum(seal.encode() + text)} -->\n"


def is_page_of(page: str, seal: str) -> bool:
    """Whether a report is unedited, and was made from the evidence that has this `seal`."""
    unsealed = page.rpartition(_PAGE_SEAL)[0]
    return seal_page(unsealed, seal) == page


def part_of(file: str) -> str:
    """Give the part to which a table's file belongs, such as "closing" for "steps/closing.1a2b3c4d.parquet"."""
    return file.partition("/")[2].partition(".")[0]


def files_in(line: LedgerLine, table: str) -> list[str]:
    """List the files that a line commits to one table."""
    return [file for file in line["files"] if file.startswith(f"{table}/")]


def find_miscounts(parts: Mapping[str, LedgerLine], blocks: Sequence[Block] | None, tasks: int) -> Iterator[str]:
    """Describe each part whose count of episodes disagrees with its files or with the plan.

    Args:
        parts: The latest line of each part.
        blocks: What was planned, or None for a log, which has no chunks.
        tasks: The number of tasks.
    """
    earlier_checksums: set[str] = set()
    for name, line in parts.items():
        count = line.get("episodes", 0)
        files = files_in(line, "episodes")
        checksums = [line["files"][file] for file in files]
        if not _fits_files(count, files, name):
            yield f'{LEDGER} counts episodes for the part "{name}" that are not those of its files'
        elif earlier_checksums.intersection(checksums):
            yield f'{LEDGER} counts the episodes of the part "{name}" twice'
        elif count and blocks is not None and not _fits_plan(line, blocks, tasks):
            yield f'{LEDGER} counts {count:,} episodes for the part "{name}", which is not what was planned for it'
        earlier_checksums.update(checksums)


def _fits_files(count: object, files: list[str], part: str) -> bool:
    """Whether a part that counts episodes has exactly one file of them, in its own name, and any other part none."""
    if type(count) is not int or count < 0:
        return False
    if count == 0:
        return not files
    return len(files) == 1 and part_of(files[0]) == part


def _fits_plan(line: LedgerLine, blocks: Sequence[Block], tasks: int) -> bool:
    """Whether a chunk's episodes and arms lie within its block, and make up its count."""
    holds = line["holds"]
    block = blocks[holds["block"]]
    first, stop = holds["episodes"]
    if not all(arm in range(len(block.arms)) for arm in holds["arms"]):
        return False
    if block.seeds_by_arm is not None:
        planned = tasks * sum(len(block.seeds_by_arm[arm]) for arm in holds["arms"])
        return 0 <= first < stop <= planned and line["episodes"] == stop - first
    if not 0 <= first < stop <= tasks * len(block.seeds):
        return False
    return line["episodes"] == len(holds["arms"]) * (stop - first)
