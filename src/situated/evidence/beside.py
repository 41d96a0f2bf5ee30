"""What an answer keeps beside its own episodes: evidence on other seeds, and a monitor's or a budget's file."""

import re
from pathlib import Path
from typing import NamedTuple

from situated.core.errors import DamagedEvidence
from situated.evidence.folders import holds_evidence
from situated.evidence.format import ANSWER, LEDGER, text_checksum
from situated.evidence.layout import BUDGET, CONFIRMATION, FITTING, HELD_OUT, MONITOR, NOISE_FREE
from situated.evidence.reader import Evidence

_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


class Question(NamedTuple):
    command: str
    """As the ledger names it."""


def seal_of(path: Path) -> str:
    """The last seal of a folder's ledger, which covers all of its evidence, or a text file's checksum."""
    return Evidence(path).seal if path.is_dir() else text_checksum(path)


def named_beside(evidence: Evidence) -> dict[str, str | None]:
    """What the stored answer rests on, each with its seal. An answer from before there were seals has none."""
    if evidence.question is None:
        return {}
    if "beside" in (line := evidence.parts[ANSWER]):
        named = dict(line["beside"])
        if not all(map(_INSIDE.fullmatch, named)):
            raise evidence.damaged(f"{LEDGER} names a file that is no part of the format")
        return named
    command, answer = evidence.question
    is_there = {
        CONFIRMATION: command == "margin" and answer.get("confirmation"),
        HELD_OUT: command == "calibrate",
        FITTING: command == "calibrate" and answer["seeds"]["fitting"],
        NOISE_FREE: command == "transfer",
    }
    return {name: None for name, holds in is_there.items() if holds}


def side_evidence(evidence: Evidence) -> dict[str, Evidence]:
    """The folders that the stored answer rests on, if they are those that it was found from."""
    sides = {}
    for name, seal in named_beside(evidence).items():
        if name in (MONITOR, BUDGET):
            continue
        if not holds_evidence(evidence.folder / name):
            raise evidence.damaged(f"{name}/, which the stored answer rests on, is missing")
        try:
            side = sides[name] = Evidence(evidence.folder / name)
            for file in side.checksums:
                side.checked(file)
        except DamagedEvidence as damage:
            raise evidence.damaged(f"in {name}/, {damage.what.removesuffix('.')}") from None
        is_alike = all(
            getattr(side.study, key) == getattr(evidence.study, key) for key in ("world", "controllers", "success")
        )
        if not side.is_complete or not (side.seal == seal if seal else is_alike):
            raise evidence.damaged(f"{name}/ is not the evidence that the stored answer rests on")
    return sides
