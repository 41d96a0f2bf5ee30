"""Opening the answer that evidence holds, and checking its claims against the episodes, whether or not it is sealed."""

import math
from collections.abc import Mapping
from typing import Any

from situated.analysis.older.scans import predates_service
from situated.analysis.summary import Summary
from situated.core.errors import InputError, format_list
from situated.evidence.beside import open_side_evidence
from situated.evidence.reader import Evidence
from situated.reporting.answer import StoredAnswer

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
"""What reading an answer may raise, if it lacks the keys and types that its command gives it."""
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12


def open_stored_answer(evidence: Evidence, summary: Summary) -> tuple[StoredAnswer | None, dict[str, Evidence]]:
    """Open the answer that some evidence holds, and check its claims against the episodes.

    Returns:
        The answer, or None if there is none, and by name the evidence of the side folders that it rests on.

    Raises:
        DamagedEvidence: If the answer is malformed, or does not follow from the episodes.
    """
    try:
        if evidence.stored_answer is None:
            return None, {}
        if not evidence.is_complete:
            raise evidence.damage_error("there is a stored answer, and the run that it came from is not whole")
        command, keys = evidence.stored_answer
        sides = open_side_evidence(evidence)
        kind = _import_answer_class(command, keys)
        answer = kind(keys).attach_evidence(evidence, sides)
        claims = list(answer.claims(evidence, summary, sides))
    except InputError:  # It is a ValueError, but has its own words.
        raise
    except _MALFORMED:
        raise evidence.damage_error("the stored answer does not describe these episodes") from None

    wrong_keys = [claim.key for claim in claims if not _agree(claim.stated, claim.recomputed)]
    if wrong_keys:
        listed = format_list(dict.fromkeys(wrong_keys))
        raise evidence.damage_error(f"the stored answer does not follow from the episodes in its {listed}")
    return answer, sides


def _import_answer_class(command: str, keys: Mapping[str, Any]) -> type[StoredAnswer]:
    """Give the class of a command's stored answer. A plain run has none, and must not wait for these imports."""
    from situated.commands.blame.answer import Blame
    from situated.commands.calibrate.answer import Calibration
    from situated.commands.margin.answer import Margin
    from situated.commands.scan.answer import Scan
    from situated.commands.scan.earlier.answer import EarlierScan
    from situated.commands.scan.gate.answer import ScanGate
    from situated.commands.transfer.answer import Transfer

    if command == "scan" and predates_service(keys):
        return EarlierScan
    if command == "scan" and "gate" in keys:
        return ScanGate
    kinds: list[type[StoredAnswer]] = [Scan, Margin, Blame, Calibration, Transfer]
    kind_of_command = {kind.question.command: kind for kind in kinds}
    return kind_of_command[command]


def _agree(stated: Any, recomputed: Any) -> bool:
    """Tell whether two JSON values are equal, apart from rounding. NaN agrees with NaN."""
    if isinstance(stated, list) and isinstance(recomputed, list):
        return len(stated) == len(recomputed) and all(map(_agree, stated, recomputed))
    if isinstance(stated, dict) and isinstance(recomputed, dict):
        return stated.keys() == recomputed.keys() and all(_agree(stated[key], recomputed[key]) for key in stated)
    if isinstance(stated, int | float) and isinstance(recomputed, float):
        if math.isnan(stated):
            return math.isnan(recomputed)
        return math.isclose(stated, recomputed, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
    return bool(stated == recomputed)
