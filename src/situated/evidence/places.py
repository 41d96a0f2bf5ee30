"""Telling apart two runs whose keys are equal only because they have the same stand-in for different folders."""

from typing import Any

from situated.core.privacy import strings_in
from situated.evidence.public import followed
from situated.evidence.store import Store


def hidden_folders(evidence: Store) -> dict[str, str]:
    """By stand-in, those that can still be found from here."""
    source = evidence.manifest.source
    return followed(source, evidence.folder).folders if source else {}


def differ_in_place(keys: Any, first: Store, second: Store) -> bool:
    """Whether `keys`, which both runs have, name a hidden folder that is known to be another one in each."""
    firsts, seconds = hidden_folders(first), hidden_folders(second)
    moved = [stand_in for stand_in in firsts.keys() & seconds.keys() if firsts[stand_in] != seconds[stand_in]]
    return any(stand_in in text for _, text in strings_in(keys) for stand_in in moved)
