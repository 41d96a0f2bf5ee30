"""The check that new probes answer the same question as a population: its tasks, its success rule and its controller.

Throughout, `known` is the population's evidence, and `new` is that of the probes.
"""

from typing import NamedTuple

import numpy as np

from situated.core.component import Table
from situated.core.errors import InputError
from situated.evidence.places import differ_in_hidden_folders
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_keys

_PERIOD_TOLERANCE = 0.05
"""The share by which a log's step period may differ from the population's."""
_KEYS_THAT_NAME_FILES = ("entry", "path", "normalize", "files")
_UNKNOWN_CONTROLLER = (
    "A log does not say which controller ran. This holds only if it was the population's, on the same tasks."
)


class _ControllerIdentity(NamedTuple):
    """What makes two controllers the same, wherever their files lie."""

    keys: Table
    """Its table, without the keys that name files."""
    fingerprints: list[str]
    entry_name: str
    """The name of the object that its `entry` points to, or empty text."""


def _identify_controller(evidence: Evidence, controller: str) -> _ControllerIdentity:
    table = evidence.study.controllers[controller]
    _, _, entry_name = str(table.get("entry", "")).rpartition(":")
    return _ControllerIdentity(
        keys={key: value for key, value in table.items() if key not in _KEYS_THAT_NAME_FILES},
        fingerprints=sorted(evidence.manifest.controllers[controller].fingerprint.values()),
        entry_name=entry_name,
    )


def _check_same_signals(known: Evidence, new: Evidence) -> None:
    for signal in ("state", "command"):
        known_width = known.world.signals[signal].width
        new_width = new.world.signals[signal].width
        if new_width != known_width:
            raise InputError(
                f"the probes are from another task family: their {signal} has {new_width} numbers, and the "
                f"population's {known_width}. Record the same signals."
            )


def _check_timing_of_log(known: Evidence, log: Evidence) -> None:
    has_another_period = False
    if known.world.dt and log.world.dt:
        has_another_period = not np.isclose(known.world.dt, log.world.dt, rtol=_PERIOD_TOLERANCE)
    if log.world.horizon > known.world.horizon or has_another_period:
        raise InputError(
            f"the log has longer episodes or another step period than the population ({known.world.horizon:,} steps). "
            "Cut or resample it to match."
        )


def _check_same_tasks(known: Evidence, new: Evidence) -> None:
    if new.world.task_family != known.world.task_family or new.world.horizon != known.world.horizon:
        raise InputError(
            f"the probes are from another task family ({new.world.task_family}, {new.world.horizon:,} steps) than the "
            f"population ({known.world.task_family}, {known.world.horizon:,} steps)."
        )


def _check_same_controller(known: Evidence, known_controller: str, new: Evidence, new_controller: str) -> None:
    known_identity = _identify_controller(known, known_controller)
    new_identity = _identify_controller(new, new_controller)
    if new_identity != known_identity or differ_in_hidden_folders(known_identity.keys, known, new):
        raise InputError(
            "the probes are from another controller than the population, so its experience does not apply. Run the "
            "population with that one."
        )


def check_same_question(known: Evidence, known_controller: str, new: Evidence, new_controller: str) -> list[str]:
    """Refuse probes that answer another question than the population, and give warnings for what cannot be checked.

    Raises:
        InputError: If their signals, success rule, tasks, timing or controller differ.
    """
    _check_same_signals(known, new)
    if rule_keys(known) != rule_keys(new):
        raise InputError(
            "the probes were scored by another success rule than the population. Score them by the same one."
        )
    if new.log:
        _check_timing_of_log(known, new)
        return [_UNKNOWN_CONTROLLER]
    _check_same_tasks(known, new)
    _check_same_controller(known, known_controller, new, new_controller)
    return []
