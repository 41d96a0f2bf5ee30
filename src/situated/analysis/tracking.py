"""Whether a robot follows its commands, judged from undisturbed episodes.

A command is a stretch of an episode with one target, which is three speeds: forward and sideways in m/s, and of
turning in rad/s.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.records import Record

_SETTLING = 0.2
"""The share of a command's time after which its speeds are judged."""
_LEAST_SECONDS = 1.0
"""A target that changes sooner than this is still the same command, so that a ramp is judged piece by piece."""
_SLACK = 0.1
"""How far a mean speed may be from its target, in m/s or rad/s."""
_RELATIVE_SLACK = 0.3
"""How far a mean speed may be off as a share of the target's largest speed, where that allows more."""
_WHOLE_ENDS = ("horizon", "arrived")
"""The ends of an episode that was not cut short."""


class TrackingEpisode(NamedTuple):
    """What a robot was asked to do in one episode, and what it did."""

    end: str
    steps: int
    dt: float
    """The length of a step in seconds."""
    targets: Floats
    """The speeds that were asked for, as (steps, speeds)."""
    outputs: Floats
    """The speeds after each step, as (steps, speeds)."""


@dataclass(frozen=True, kw_only=True)
class Tracking(Record):
    """How well a robot follows its commands. From `end` on, it describes the command that was followed worst."""

    tracks: bool
    commands: int
    """How many were judged. An episode that was cut short counts as one, and as missed."""
    missed: int
    end: str
    """How that command's episode ended."""
    seconds: float
    """How long that episode lasted."""
    target: list[float] | None
    """The mean speeds that were asked for, or None if the episode was cut short."""
    output: list[float] | None
    """The mean speeds that the robot made, or None if the episode was cut short."""


class _Command(NamedTuple):
    """One stretch of an episode, with its mean speeds. It has none if the episode was cut short."""

    end: str
    seconds: float
    target: Floats | None = None
    output: Floats | None = None

    @property
    def relative_error(self) -> float:
        """Its largest error, as a multiple of what is allowed."""
        if self.target is None or self.output is None:
            return np.inf
        slack = _choose_slack(np.abs(self.target).max())
        return float(np.abs(self.output - self.target).max() / slack)

    @property
    def is_missed(self) -> bool:
        return self.relative_error > 1

    @property
    def is_to_stand(self) -> bool:
        return self.target is not None and not self.target.any()


def judge_tracking(episodes: Sequence[TrackingEpisode]) -> Tracking:
    """Judge a robot. It tracks unless it blows up, misses most of its commands, or misses most that ask it to move."""
    commands = [command for episode in episodes for command in _split_into_commands(episode)]
    to_move = [command for command in commands if not command.is_to_stand]
    worst = max(commands, key=lambda command: (command.end == "diverged", command.relative_error))
    return Tracking(
        tracks=not (_misses_most(commands) or _misses_most(to_move) or worst.end == "diverged"),
        commands=len(commands),
        missed=_count_missed(commands),
        end=worst.end,
        seconds=worst.seconds,
        target=_list_speeds(worst.target),
        output=_list_speeds(worst.output),
    )


def _choose_slack(speed: float) -> float:
    """Give the error that is allowed in a command whose largest speed is this."""
    if speed == 0:
        return _SLACK
    # Standing still must never pass for walking, so a slow command may be off by only half.
    return max(min(_SLACK, speed / 2), _RELATIVE_SLACK * speed)


def _split_into_commands(episode: TrackingEpisode) -> Iterator[_Command]:
    seconds = episode.steps * episode.dt
    if episode.end not in _WHOLE_ENDS:
        yield _Command(episode.end, seconds)
        return
    for settled in _find_settled_steps(episode.targets, round(_LEAST_SECONDS / episode.dt)):
        target = episode.targets[settled].mean(axis=0)
        output = episode.outputs[settled].mean(axis=0)
        yield _Command(episode.end, seconds, target, output)


def _find_settled_steps(targets: Floats, least_steps: int) -> Iterator[slice]:
    """Yield the settled steps of each command apart, since the errors of different commands must not cancel.

    A last command that has fewer than `least_steps` is left out, unless it is the only one.
    """
    has_changed = (targets[1:] != targets[:-1]).any(axis=1)
    edges = [0]
    for change in (np.flatnonzero(has_changed) + 1).tolist():
        if change - edges[-1] >= least_steps:
            edges.append(change)
    if len(edges) == 1 or len(targets) - edges[-1] >= least_steps:
        edges.append(len(targets))
    for first, stop in pairwise(edges):
        yield slice(first + int(_SETTLING * (stop - first)), stop)


def _count_missed(commands: Sequence[_Command]) -> int:
    return sum(command.is_missed for command in commands)


def _misses_most(commands: Sequence[_Command]) -> bool:
    return 2 * _count_missed(commands) > len(commands)


def _list_speeds(speeds: Floats | None) -> list[float] | None:
    if speeds is None:
        return None
    return [float(speed) for speed in speeds]
