"""What must be allowed for when evidence of an earlier release is added to, verified, run again or scored again."""

from collections.abc import Callable
from typing import Any

from situated.analysis.older.corrections import list_corrections
from situated.analysis.summary import summarise
from situated.evidence.older import predates_corrections
from situated.evidence.reader import Evidence


def list_stored_private_values(evidence: Evidence) -> dict[str, Any]:
    """Give the private values that an earlier release stored as they were, by their stand-ins."""
    if evidence.privacy is None:
        return {}
    return evidence.privacy.originals


def stores_secrets(evidence: Evidence) -> bool:
    """Say whether an earlier release stored a secret in the evidence, or a private path in a name."""
    privacy = evidence.privacy
    if privacy is None:
        return False
    return bool(privacy.secrets) or privacy.has_hidden_names


def warn_of_corrections(evidence: Evidence) -> list[str]:
    """Give a warning for each corrected rule that applied to the evidence. Only older evidence is summarised for it."""
    if not predates_corrections(evidence.manifest):
        return []
    return list(list_corrections(evidence, summarise(evidence)))


def why_episodes_may_differ(evidence: Evidence) -> str | None:
    """Say why its episodes may come out otherwise with the same code, if the release that ran them is a reason."""
    if predates_corrections(evidence.manifest):
        return "An earlier release ran it, and some of its loops have been corrected since."
    return None


def infer_never_terminates(evidence: Evidence, id_never_terminates: Callable[[str], bool]) -> bool:
    """Say whether its world never terminates an episode. The first release did not record this, but it follows.

    Args:
        evidence: The evidence of a run.
        id_never_terminates: Gives the answer for the id of a Gymnasium environment.
    """
    if evidence.world.never_terminates is not None:
        return evidence.world.never_terminates
    if evidence.world.seeded:
        return id_never_terminates(evidence.study.world.get("id", ""))
    return all(facts["return"].is_null().all() for facts in evidence.stream_episodes(["return"]))
