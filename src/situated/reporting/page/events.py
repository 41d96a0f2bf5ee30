"""What happened in an episode and when, for the viewer's time line and the list under it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.stacks import disturbances_of
from situated.core.text import format_count
from situated.evidence.manifest import ArmRecord
from situated.reporting.changes import Changes
from situated.reporting.numbers import vector

_MOST_PUSHES = 200
_MOST_OF_A_KIND = 300
_ENDINGS = {"failure": "The episode failed.", "aborted": "The episode was aborted.", "error": "It ended in an error."}


class Event(NamedTuple):
    kind: str
    first: float
    stop: float
    words: str


def disturbances(arm: ArmRecord, episode: Mapping[str, Any]) -> Iterator[tuple[str, float, float]]:
    """Each one's path, first step and end."""
    for own in disturbances_of(arm):
        if own.drawn is not None and not episode["realised"]:
            continue
        first, keys = own.first if own.drawn is None else episode["realised"][own.drawn], arm["stack"][own.path]
        stop = min(first + own.length if own.length else own.stop or episode["steps"], episode["steps"])
        if own.length is None and {"force", "torque", "size"} & keys.keys() and keys.get("every"):
            for start in range(int(first), int(stop), int(keys["every"]))[:_MOST_PUSHES]:
                yield own.path, start, min(stop, start + keys.get("duration", 1))
        elif first < episode["steps"]:
            yield own.path, first, stop


def _runs(flags: Any, first: int) -> list[tuple[int, int]]:
    edges = first + np.flatnonzero(np.diff(np.concatenate([[0], flags, [0]]).astype(np.int8)))
    return [(start, stop) for start, stop in edges.reshape(-1, 2)[:_MOST_OF_A_KIND].tolist()]


def events_of(episode: Mapping[str, Any], steps: Mapping[str, Any], first: int, changes: Changes) -> Iterator[Event]:
    """`steps` holds the episode's columns from the step `first` on."""
    arm = changes.arms[episode["arm"]]
    for path, start, stop in disturbances(arm, episode):
        stage = {key: value for key, value in arm["stack"][path].items() if key not in ("start", "stop", "duration")}
        words = changes.describe_edits({path: {}}, {path: stage})
        yield Event("disturbance", start, start if "size" in stage else stop, f"It was disturbed by {words}.")
    target = np.nan_to_num(steps["target"])
    for start, stop in _runs((target[1:] != target[:-1]).any(axis=1), first + 2):  # a step holds the target at its end
        new = vector(target[stop - first - 2].tolist(), {})
        yield Event(
            "target change", start, stop - 1, f"The target {'moved' if stop > start + 1 else 'changed'} to {new}."
        )
    for start, stop in _runs(steps["alarm"], first):
        yield Event("alarm", start, stop - 1, f"The monitor raised {format_count(stop - start, 'alarm')}.")
    is_takeover = arm["stack"].get("operator", {}).get("kind") == "takeover"
    for start, stop in _runs(steps["intervened"], first):
        words = "The fallback controller had taken over." if is_takeover else "There was an intervention."
        yield Event("intervention", start, stop, words)
    for start, stop in _runs(steps["gap"] >= 0, first):
        rows = int(steps["gap"][start - first : stop - first].sum())
        words = f"The log lacks {format_count(rows, 'row')} here." if rows else "A topic had no fresh message here."
        yield Event("gap", start, stop, words)
    for start, stop in _runs(steps["is_blank"], first):
        yield Event("gap", start, stop, "The log does not say whether anyone intervened here.")
    if words := _ENDINGS.get(episode["outcome"], ""):
        yield Event("failure", episode["steps"], episode["steps"], words)
