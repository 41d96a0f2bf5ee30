"""Checking a blame that an earlier release stored, by the rules of that release."""

from situated.evidence.reader import Evidence


def allows_for_added_seeds(evidence: Evidence) -> bool:
    """Say whether the intervals of metrics' parts allow for seeds that were added after the first run."""
    return not evidence.keeps_its_old_answer
