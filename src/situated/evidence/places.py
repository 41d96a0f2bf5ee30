"""Telling apart two runs whose keys are equal only because they have the same stand-in for different folders.

A stand-in is the placeholder, such as `<hidden token>`, that evidence holds in place of a secret or a private path.
"""

from typing import Any

from situated.core.privacy import strings_in
from situated.evidence.public import resolve_routes
from situated.evidence.store import Store


def hidden_folders(evidence: Store) -> dict[str, str]:
    """Give the folders that the evidence hides and that can still be found from here, by stand-in."""
    source = evidence.manifest.source
    if source is None:
        return {}
    return resolve_routes(source, evidence.folder).folders


def differ_in_hidden_folders(keys: Any, first: Store, second: Store) -> bool:
    """Whether `keys`, which both runs have, name a hidden folder that is known to be another one in each."""
    first_folders = hidden_folders(first)
    second_folders = hidden_folders(second)
    shared = first_folders.keys() & second_folders.keys()
    moved = [stand_in for stand_in in shared if first_folders[stand_in] != second_folders[stand_in]]
    return any(stand_in in text for _, text in strings_in(keys) for stand_in in moved)
