"""What happened in an episode and when, for the viewer's time line and the list under it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from situated.analysis.stacks import disturbances_of
from situated.core.arrays import Mask
from situated.core.text import format_count
from situated.evidence.manifest import ArmRecord
from situated.reporting.changes import Changes
from situated.reporting.numbers import format_vector
from situated.reporting.page.episodes import ChosenEpisode
from situated.reporting.page.records import Event, Hole
from situated.reporting.page.signals import StepArrays

_MOST_PUSHES = 200
_MOST_OF_A_KIND = 300
_STRENGTH_OF_A_PUSH = frozenset({"force", "torque", "size"})
"""A push has one of these keys."""
_WINDOW_KEYS = ("start", "stop", "duration")
_ENDINGS = {"failure": "The episode failed.", "aborted": "The episode was aborted.", "error": "It ended in an error."}


class Occurrence(NamedTuple):
    """The steps over which a disturbance acted in one episode."""

    path: str
    first: float
    stop: float


def find_disturbances(arm: ArmRecord, episode: ChosenEpisode) -> Iterator[Occurrence]:
    """Give each disturbance that began before the episode ended. A push that repeats is given each time."""
    for disturbance in disturbances_of(arm):
        first: float
        if disturbance.drawn is None:
            first = disturbance.first
        elif episode.realised:
            first = episode.realised[disturbance.drawn]
        else:
            continue  # Its start was drawn at random, and this episode has no record of the draw.

        stop: float = episode.steps
        if disturbance.length:
            stop = min(first + disturbance.length, episode.steps)
        elif disturbance.stop:
            stop = min(disturbance.stop, episode.steps)

        stage = arm["stack"][disturbance.path]
        is_push = not _STRENGTH_OF_A_PUSH.isdisjoint(stage)
        if is_push and stage.get("every") and disturbance.length is None:
            starts = range(int(first), int(stop), int(stage["every"]))
            for start in starts[:_MOST_PUSHES]:
                yield Occurrence(disturbance.path, start, min(stop, start + stage.get("duration", 1)))
        elif first < episode.steps:
            yield Occurrence(disturbance.path, first, stop)


def find_events(episode: ChosenEpisode, steps: StepArrays, first: int, changes: Changes) -> list[Event]:
    """List an episode's events in the order of their starts. `steps` holds its steps from the step `first` on."""
    arm = episode.arm
    events = [
        *_disturbance_events(arm, episode, changes),
        *_target_events(steps, first),
        *_monitor_events(arm, steps, first),
        *_gap_events(steps, first),
    ]
    if episode.outcome in _ENDINGS:
        events.append(Event("failure", episode.steps, episode.steps, _ENDINGS[episode.outcome]))
    return sorted(events, key=lambda event: event.first)


def find_holes(steps: StepArrays, first: int) -> list[Hole]:
    """List the steps within which a log lacks rows. `steps` holds an episode's steps from the step `first` on."""
    rows = np.flatnonzero(steps.gap > 0).tolist()
    return [Hole(first + row, int(steps.gap[row])) for row in rows]


def _find_runs(flags: Mask, first: int) -> list[tuple[int, int]]:
    """Give the start and the stop of the first few unbroken runs of true flags, numbering the flags from `first`."""
    padded = np.concatenate([[0], flags, [0]]).astype(np.int8)
    edges = first + np.flatnonzero(np.diff(padded))
    runs = edges.reshape(-1, 2)[:_MOST_OF_A_KIND]
    return [(start, stop) for start, stop in runs.tolist()]


def _disturbance_events(arm: ArmRecord, episode: ChosenEpisode, changes: Changes) -> Iterator[Event]:
    for path, start, stop in find_disturbances(arm, episode):
        # The event has its own times, so the words leave out the stage's.
        stage = {key: value for key, value in arm["stack"][path].items() if key not in _WINDOW_KEYS}
        words = changes.describe_edits({path: {}}, {path: stage})
        if "size" in stage:  # A jolt takes no time.
            stop = start
        yield Event("disturbance", start, stop, f"It was disturbed by {words}.")


def _target_events(steps: StepArrays, first: int) -> Iterator[Event]:
    """Give an event for each jump of the target, and for each stretch over which it moves."""
    target = np.nan_to_num(steps.signals["target"])
    differs_from_next = np.any(target[:-1] != target[1:], axis=1)
    # A step holds the target at its end, so a difference between the steps 0 and 1 is a change at the time 2.
    time_of_first_flag = first + 2
    for start, stop in _find_runs(differs_from_next, time_of_first_flag):
        new_target = format_vector(target[stop - time_of_first_flag].tolist(), {})
        verb = "moved" if stop > start + 1 else "changed"
        yield Event("target change", start, stop - 1, f"The target {verb} to {new_target}.")


def _monitor_events(arm: ArmRecord, steps: StepArrays, first: int) -> Iterator[Event]:
    """Give an event for each run of alarms, and for each run of steps with an intervention."""
    for start, stop in _find_runs(steps.alarm, first):
        yield Event("alarm", start, stop - 1, f"The monitor raised {format_count(stop - start, 'alarm')}.")
    is_takeover = arm["stack"].get("operator", {}).get("kind") == "takeover"
    words = "The fallback controller had taken over." if is_takeover else "There was an intervention."
    for start, stop in _find_runs(steps.intervened, first):
        yield Event("intervention", start, stop, words)


def _gap_events(steps: StepArrays, first: int) -> Iterator[Event]:
    """Give an event for each stretch over which a log lacks something."""
    for start, stop in _find_runs(steps.gap >= 0, first):
        if rows := int(steps.gap[start - first : stop - first].sum()):
            yield Event("gap", start, stop, f"The log lacks {format_count(rows, 'row')} here.")
        else:
            yield Event("gap", start, stop, "A topic had no fresh message here.")
    for start, stop in _find_runs(steps.is_blank, first):
        yield Event("gap", start, stop, "The log does not say whether anyone intervened here.")
