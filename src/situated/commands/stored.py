"""The answers that evidence can hold, and the check that its episodes bear one out, whether or not it has a seal."""

import math
from typing import Any

from situated.analysis.summary import Summary
from situated.commands.blame.answer import Blame
from situated.commands.calibrate.answer import Calibration
from situated.commands.margin.answer import Margin
from situated.commands.scan.answer import Scan
from situated.commands.transfer.answer import Transfer
from situated.core.errors import InputError, format_list
from situated.evidence.beside import open_side_evidence
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer

ANSWERS: dict[str, type[StoredAnswer]] = {
    kind.question.command: kind for kind in (Scan, Margin, Blame, Calibration, Transfer)
}

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def _agree(stored: Any, found: Any) -> bool:
    if isinstance(stored, list) and isinstance(found, list):
        return len(stored) == len(found) and all(map(_agree, stored, found))
    if isinstance(stored, dict) and isinstance(found, dict):
        return stored.keys() == found.keys() and all(_agree(stored[key], found[key]) for key in stored)
    if isinstance(stored, int | float) and isinstance(found, float):
        return math.isclose(stored, found, rel_tol=1e-9, abs_tol=1e-12) or (math.isnan(stored) and math.isnan(found))
    return bool(stored == found)


def stored_answer(evidence: Evidence, summary: Summary) -> tuple[StoredAnswer | None, dict[str, Evidence]]:
    """Its answer, if it has one, and the side folders that this rests on. One that does not follow is refused."""
    try:
        if evidence.stored_answer is None:
            return None, {}
        if not evidence.is_complete:
            raise evidence.damage_error("there is a stored answer, and the run that it came from is not whole")
        (command, keys), sides = evidence.stored_answer, open_side_evidence(evidence)
        answer = ANSWERS[command](keys).of(evidence, sides)
        claims = list(answer.claims(evidence, summary, sides))
    except InputError:
        raise
    except _MALFORMED:
        raise evidence.damage_error("the stored answer does not describe these episodes") from None
    if wrong := dict.fromkeys(key for key, stored, found in claims if not _agree(stored, found)):
        raise evidence.damage_error(f"the stored answer does not follow from the episodes in its {format_list(wrong)}")
    return answer, sides
