"""What an answer keeps beside its own episodes: evidence on other seeds, and a monitor's or a budget's file.

A side folder is a subfolder with such evidence. A seal is a chained checksum: that of a ledger's line covers the line
and all before it.
"""

import re
from pathlib import Path
from typing import NamedTuple

from situated.core.errors import DamagedEvidence
from situated.evidence import older
from situated.evidence.folders import holds_evidence
from situated.evidence.format import ANSWER, LEDGER, text_checksum
from situated.evidence.layout import BUDGET_FILE, MONITOR_FILE, SERVICE_FILE
from situated.evidence.lines import LedgerLine
from situated.evidence.reader import Evidence

_PATH_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
"""A relative path that cannot lead out of the folder."""


class Question(NamedTuple):
    """What marks a run as the work of a command such as `scan`, which will store an answer with it."""

    command: str
    """The command's name, as the ledger has it."""


def seal_of(path: Path) -> str:
    """Give the last seal of a folder's ledger, which covers all of its evidence, or a text file's checksum."""
    if path.is_dir():
        return Evidence(path).seal
    return text_checksum(path)


def list_side_seals(evidence: Evidence) -> dict[str, str | None]:
    """Name the side folders and files on which the stored answer rests, each with its seal if that was stored."""
    if evidence.stored_answer is None:
        return {}
    line: LedgerLine = evidence.parts[ANSWER]
    if "beside" not in line:
        command, answer = evidence.stored_answer
        return older.infer_side_folders(command, answer)
    seals: dict[str, str | None] = dict(line["beside"])
    if not all(map(_PATH_INSIDE.fullmatch, seals)):
        raise evidence.damage_error(f"{LEDGER} names a file that is no part of the format")
    return seals


def open_side_evidence(evidence: Evidence) -> dict[str, Evidence]:
    """Open the folders on which the stored answer rests, by name.

    Raises:
        DamagedEvidence: If one is missing or damaged, or is not the one from which the answer was found.
    """
    sides = {}
    for name, seal in list_side_seals(evidence).items():
        if name in (MONITOR_FILE, BUDGET_FILE, SERVICE_FILE):
            continue
        side = _open_side_folder(evidence, name)
        if not _is_as_answered(side, seal, evidence):
            raise evidence.damage_error(f"{name}/ is not the evidence that the stored answer rests on")
        sides[name] = side
    return sides


def _open_side_folder(evidence: Evidence, name: str) -> Evidence:
    """Open a side folder and check all of its files. Damage to it counts as damage to the `evidence`."""
    if not holds_evidence(evidence.folder / name):
        raise evidence.damage_error(f"{name}/, which the stored answer rests on, is missing")
    try:
        side = Evidence(evidence.folder / name)
        for file in side.checksums:
            side.read_checked(file)
    except DamagedEvidence as damage:
        raise evidence.damage_error(f"in {name}/, {damage.fault.removesuffix('.')}") from None
    return side


def _is_as_answered(side: Evidence, seal: str | None, evidence: Evidence) -> bool:
    """Whether a side folder is whole, and is the one whose `seal` the answer of the `evidence` stored."""
    if not side.is_complete:
        return False
    if seal:
        return side.seal == seal
    return older.may_be_side_of(side.study, evidence.study)
