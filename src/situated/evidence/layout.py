"""Which names in an evidence folder are the evidence's own, even if it is damaged or was never finished.

A side folder is a subfolder in which a command keeps further evidence, such as a confirmation on fresh seeds. A draft
is a temporary file that is renamed into place once it is whole.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from situated.evidence.format import LEDGER
from situated.evidence.lines import LedgerLine

# Side folders.
CONFIRMATION = "confirmation"
HELD_OUT = "held-out"
FITTING = "fitting"
NOISE_FREE = "noise-free"
BUDGET_FOLDER = "budget"
COMMANDS_FOLDER = "commands"

# Files for studies to use.
MONITOR_FILE = "monitor.toml"
BUDGET_FILE = "budget.toml"
SERVICE_FILE = "service.toml"
CHECKSUM_PREFIX = "# Written by situated, which replaces this file only while it has this checksum: "
"""How the last line of such a file begins."""

SIDE_FOLDERS = {
    "scan": (CONFIRMATION, BUDGET_FOLDER, COMMANDS_FOLDER),
    "margin": (CONFIRMATION,),
    "calibrate": (HELD_OUT, FITTING),
    "transfer": (NOISE_FREE,),
}
"""By command, the folders in which it keeps evidence on other seeds."""
ANSWER_FILES = {"scan": (BUDGET_FILE, SERVICE_FILE), "calibrate": (MONITOR_FILE,)}
"""By command, the files that it writes for studies to use."""

DRAFT = ".draft"
"""The ending of a file that is still being written."""
STAGED = f".evidence{DRAFT}"
"""The folder in which finished evidence waits until the old has been removed."""

# A part's file or its draft: the name of a chunk or of another part, and then the start of the file's checksum.
_TABLE_FILE = re.compile(rf"\.?(\d+-\d+|log-\d+|closing|probes)\.[0-9a-f]{{8}}\.parquet({DRAFT})?")


def _lines_with(folder: Path, key: str) -> Iterator[LedgerLine]:
    """Yield the ledger's lines that have the `key` and can still be read. Their seals are not checked."""
    try:
        stored_lines = (folder / LEDGER).read_bytes().split(b"\n")
    except OSError:
        return
    quoted_key = f'"{key}"'.encode()
    for stored_line in stored_lines:
        if quoted_key not in stored_line:
            continue
        try:
            line = json.loads(stored_line)
        except (ValueError, RecursionError):
            continue
        if isinstance(line, dict) and key in line:
            yield cast(LedgerLine, line)


def commands_in(folder: Path) -> list[str]:
    """List the commands that have begun an answer in the folder."""
    return sorted({str(line["command"]) for line in _lines_with(folder, "command")})


def commands_replaced(folder: Path) -> list[str]:
    """List the commands whose answers the folder held before its present ledger was begun."""
    return [str(command) for line in _lines_with(folder, "replaces") for command in line["replaces"]]


def seals_of(folder: Path, name: str) -> set[str]:
    """Give the checksums that the folder's answers have recorded for one of their files."""
    return {line["beside"][name] for line in _lines_with(folder, "beside") if name in line["beside"]}


def table_files(table: Path) -> list[Path]:
    """List the files and drafts in a table's folder that are named as parts are. Any others are the user's."""
    return [path for path in table.glob("*") if _TABLE_FILE.fullmatch(path.name)]
