"""Telling from the warnings that an earlier release stored which of its faults applied."""

from collections.abc import Mapping

from situated.evidence.reader import Evidence


def was_warned(evidence: Evidence, words: str) -> bool:
    """Say whether a stored warning contains a phrase. Earlier releases stored a warning only as its text."""
    return words in " ".join(evidence.warnings)


def find_warned_faults(evidence: Evidence, faults_by_words: Mapping[str, str]) -> list[str]:
    """Pick each fault whose words a stored warning has."""
    return [fault for words, fault in faults_by_words.items() if was_warned(evidence, words)]
