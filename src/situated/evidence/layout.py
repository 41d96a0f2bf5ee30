"""Which names in an evidence folder are the evidence's own, even if it is damaged or was never finished."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from situated.evidence.format import LEDGER

CONFIRMATION, HELD_OUT, FITTING, NOISE_FREE = "confirmation", "held-out", "fitting", "noise-free"
JOINT = "budget"
MONITOR, BUDGET = "monitor.toml", "budget.toml"

SIDE_FOLDERS = {
    "scan": (CONFIRMATION, JOINT),
    "margin": (CONFIRMATION,),
    "calibrate": (HELD_OUT, FITTING),
    "transfer": (NOISE_FREE,),
}
"""By command, the folders in which it keeps evidence on other seeds."""
ANSWER_FILES = {"scan": (BUDGET,), "calibrate": (MONITOR,)}
"""By command, the files that it writes for studies to use."""

DRAFT = ".draft"
STAGED = f".evidence{DRAFT}"
REPLACES = "replaces"
"""The key of a ledger's first line that lists the commands whose answers the folder held before."""

_TABLE_FILE = re.compile(rf"\.?(\d+-\d+|log-\d+|closing|probes)\.[0-9a-f]{{8}}\.parquet({DRAFT})?")


def _lines_with(folder: Path, key: str) -> Iterator[dict[str, Any]]:
    """The ledger's lines that have the `key` and can still be read."""
    with suppress(OSError):
        for line in (folder / LEDGER).read_bytes().split(b"\n"):
            with suppress(ValueError, RecursionError):
                if f'"{key}"'.encode() in line and isinstance(entry := json.loads(line), dict) and key in entry:
                    yield entry


def commands_in(folder: Path) -> list[str]:
    """The commands that have begun an answer in the folder."""
    return sorted({str(line["command"]) for line in _lines_with(folder, "command")})


def commands_replaced(folder: Path) -> list[str]:
    return [str(command) for line in _lines_with(folder, REPLACES) for command in line[REPLACES]]


def seals_of(folder: Path, name: str) -> set[str]:
    """The checksums that the folder's answers have recorded for one of their files."""
    return {line["beside"][name] for line in _lines_with(folder, "beside") if name in line["beside"]}


def table_files(table: Path) -> list[Path]:
    """The files and drafts in a table's folder that are named as parts are. Any others are the user's."""
    return [path for path in table.glob("*") if _TABLE_FILE.fullmatch(path.name)]
