"""What follows from an arm's stack as the manifest declares it: whether it draws, and when it disturbs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

Table = Mapping[str, Any]

_NEUTRAL: dict[str, dict[str, float]] = {
    **{kind: {"rate": 0} for kind in ("corrupt", "drift", "dropout")},
    **{kind: {"steps": 0, "ms": 0} for kind in ("delay", "inference")},
    "backlash": {"width": 0},
    "slew": {"per_second": np.inf},
    "bias": {"offset": 0},
    "blur": {"sigma": 0},
    "brightness": {"factor": 1},
    "occlude": {"share": 0},
    "shift": {"pixels": 0},
    "deadband": {"width": 0},
    "gain": {"factor": 1},
    "lag": {"keep": 0, "ms": 0},
    "limit": {"min": -np.inf, "max": np.inf},
    "noise": {"std": 0},
    "push": {"size": 0, "force": 0, "torque": 0},
    "quantise": {"size": 0},
    "rate": {"every": 1},
}
"""The values at which a stage has zero strength."""
KEYS_OF_EVERY_STAGE = ("kind", "channels", "start", "stop", "duration")
_DEFAULT_WINDOW = 2


class Disturbance(NamedTuple):
    path: str
    first: int
    """Its earliest start."""
    drawn: int | None
    """Where an episode's `realised` has its start, if that is drawn."""
    length: int | None
    stop: int | None
    """With neither this nor a length, it lasts to the end."""
    is_sure: bool
    """False if it may have zero strength, which only the world's own values could tell."""


def acting_stages(arm: ArmRecord) -> Iterator[tuple[str, str, Table]]:
    """The path, kind and keys of each stage that is not known to have zero strength."""
    for path, stage in arm["stack"].items():
        if "." in path and path != "world.kwargs":
            kind = stage.get("kind", path.partition(".")[2])
            if not is_idle(kind, stage):
                yield path, kind, stage


def has_own_world(arm: ArmRecord) -> bool:
    """If so, its steps may last for another time than the reference's."""
    return any(path.startswith("world.kwargs") for path in arm["changes"])


def _starts(stage: Table) -> list[int]:
    start = stage.get("start") or 0
    return [int(end) for end in (start["uniform"] if isinstance(start, Mapping) else [start, start])]


def _extra_delays(stage: Table) -> set[float]:
    jitter = stage.get("jitter") or [0]
    if isinstance(jitter, Mapping):
        return {value for value, weight in zip(jitter["values"], jitter["weights"], strict=True) if weight}
    return set(jitter)


def is_idle(kind: str, stage: Table) -> bool:
    if kind == "stuck":
        return bool(stage.get("duration") == 1 or stage.get("stop") == _starts(stage)[0] + 1)
    if kind == "scale":
        return all(value == 1 for key, value in stage.items() if key not in KEYS_OF_EVERY_STAGE)
    if kind == "remap":
        given = np.atleast_1d(stage["matrix"] if stage.get("order") is None else stage["order"])
        return np.array_equal(given, np.arange(len(given)) if given.ndim == 1 else np.eye(len(given)))
    if kind not in _NEUTRAL or _extra_delays(stage) != {0}:
        return False
    given_keys = (key for key in _NEUTRAL[kind] if stage.get(key) is not None)
    return all(np.all(np.equal(stage[key], _NEUTRAL[kind][key])) for key in given_keys)


def _draws(kind: str, stage: Table) -> bool:
    first, last = _starts(stage)
    if first < last or kind in ("noise", "corrupt") or (kind == "push" and stage.get("direction") == "random"):
        return True
    if kind in ("dropout", "occlude"):
        return bool(np.any(np.mod(stage["rate" if kind == "dropout" else "share"], 1)))
    return kind == "delay" and len(_extra_delays(stage)) > 1


def _own_code(arm: ArmRecord) -> set[str]:
    parts = {path: part for path, part in arm["stack"].items() if path != "world.kwargs"}
    return {
        repr(table)
        for path, part in parts.items()
        for table in (part, part.get("controller") if path == "operator" else None)
        if isinstance(table, Mapping) and table.get("entry")
    }


def surely_random(evidence: Evidence, controller: str, arms: list[str]) -> list[str]:
    """Those of the arms on which something is known to draw, other than the world.

    A draw from a global generator is no proof, since an environment may make one after seeding it with a constant.
    """
    code = {name: _own_code(arm) for name, arm in evidence.declared_arms.items()}
    # The run notes that some code asked for keyed draws, and not which. An arm that has all of the code has that too.
    all_code, is_keyed = set[str]().union(*code.values()), evidence.repeatability[controller].draws_keyed
    return [
        name
        for name in arms
        if (is_keyed and code[name] == all_code)
        or any(_draws(kind, stage) for _, kind, stage in acting_stages(evidence.declared_arms[name]))
    ]


def disturbances_of(arm: ArmRecord) -> Iterator[Disturbance]:
    for path, kind, stage in acting_stages(arm):
        if kind == "push" or stage.get("start") is not None:
            length, stop = stage.get("duration"), stage.get("stop")
            if kind == "push" and stage.get("every"):  # from its first push to its last
                length = None
            elif kind == "push" and (stage.get("size") is not None or not (length or stop)):
                length = 1
            drawn = 2 * arm["quantities"].index([path, "start"]) if [path, "start"] in arm["quantities"] else None
            yield Disturbance(
                path,
                _starts(stage)[0],
                drawn,
                int(length) if length else None,
                int(stop) if stop else None,
                kind not in ("set", "recode"),
            )


def grace_of(arm: ArmRecord) -> int:
    """For how many steps after its last a disturbance explains the alarms of the arm's monitor."""
    monitor = arm["stack"]["monitor"]
    is_late = "observed" in (monitor.get("sees") or [monitor.get("reads")])
    return int(monitor.get("window", _DEFAULT_WINDOW) + is_late * arm["sensor_delay"])
