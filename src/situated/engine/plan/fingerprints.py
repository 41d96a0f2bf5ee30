"""Hashes of the code and files that a study's world and stack name."""

from collections.abc import Iterable

from situated.engine.loop.arm import BoundArm
from situated.study.declaration import Declaration
from situated.usercode.loading import UserCode

Fingerprint = dict[str, str]
"""Hashes, by the name of what was hashed."""

_LIVE_OBJECT = "object"
"""The name under which a part's fingerprint has the hash of an object that was given from Python."""


def fingerprint_stack(arms: Iterable[BoundArm], code: UserCode) -> Fingerprint:
    """Hash what the arms' stages, monitors and operators name. Each name begins with its part's path."""
    fingerprint = {}
    for arm in arms:
        for path, part in arm.parts.items():
            for name, digest in part.fingerprint(code).items():
                if name != _LIVE_OBJECT:
                    fingerprint[f"{path}: {name}"] = digest
    return fingerprint


def fingerprint_world(study: Declaration, code: UserCode) -> Fingerprint:
    """Hash what the study's world and its tasks name."""
    fingerprint = study.world.fingerprint(code)
    for task in study.tasks.values():
        fingerprint |= task.fingerprint(code)
    return fingerprint


def merge_fingerprints(by_owner: Iterable[tuple[str, Fingerprint]]) -> Fingerprint:
    """Gather fingerprints into one, without their live objects, under names that a message can use."""
    merged = {}
    for owner, fingerprint in by_owner:
        for name, digest in fingerprint.items():
            if name != _LIVE_OBJECT:
                merged[f"{name} of the {owner}"] = digest
    return merged
