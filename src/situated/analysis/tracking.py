"""Whether a robot follows its commands, in one undisturbed episode of each task."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, pick_evenly
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup
from situated.engine.loop.step import Step
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes

_MOST_TASKS = 16
_SETTLING = 0.2
"""The share of a command's time after which its speeds are judged."""
_LEAST_SECONDS = 1.0
"""A target that changes sooner than this is still the same command, so that a ramp is judged piece by piece."""
_SLACK = 0.1
"""In m/s or rad/s."""
_RELATIVE_SLACK = 0.3
_WHOLE = ("horizon", "arrived")


@dataclass(frozen=True)
class Tracking:
    """How a robot did. From `end` on, it describes the command that was followed worst."""

    tracks: bool
    commands: int
    missed: int
    end: str
    seconds: float
    target: list[float] | None
    output: list[float] | None


class _Command(NamedTuple):
    """One stretch of an episode. It has no speeds if the episode ended early."""

    end: str
    seconds: float
    target: Floats | None = None
    output: Floats | None = None

    @property
    def miss(self) -> float:
        """Its largest error, as a multiple of what is allowed."""
        if self.target is None or self.output is None:
            return np.inf
        speed = np.abs(self.target).max()
        # Standing still must never pass for walking.
        slack = max(min(_SLACK, speed / 2) or _SLACK, _RELATIVE_SLACK * speed)
        return float(np.abs(self.output - self.target).max() / slack)

    @property
    def is_to_stand(self) -> bool:
        return self.target is not None and not self.target.any()


def _stretches(targets: Floats, least_steps: int) -> Iterator[slice]:
    """The settled steps of each command. Errors of different commands must not cancel."""
    edges = [0]
    for change in (np.flatnonzero((targets[1:] != targets[:-1]).any(axis=1)) + 1).tolist():
        if change - edges[-1] >= least_steps:
            edges.append(change)
    is_last_too_short = len(edges) > 1 and len(targets) - edges[-1] < least_steps
    for first, stop in pairwise(edges if is_last_too_short else [*edges, len(targets)]):
        yield slice(first + int(_SETTLING * (stop - first)), stop)


def _commands(group: ArmGroup, plan: Plan, task: int) -> list[_Command]:
    """On the bare robot, so that a failure can only be the policy's, the wiring's or the model's."""
    bare = replace(group.arms[0], stages=(), bound_monitor=None, sensor_delay=0, switches=(), tuned=())
    batch = replace(group.without_scoring(), arms=[bare]).batch(plan.seeds[:1], range(1), range(task, task + 1))
    outputs: list[Floats] = []
    targets: list[Floats] = []

    def listen(step: Step, lanes: Lanes) -> None:
        if lanes.step == len(targets):  # an episode may be run twice
            outputs.append(group.spec.output(step.next_state)[:, 0])
            targets.append(step.target[:, 0])

    ran = run_episodes(batch, plan.repeatability[group.controller], np.zeros(1, np.bool_), listening=lambda *_: listen)
    end, steps = ran.episodes.select("end", "steps").row(0)
    dt = group.spec.dt or 1
    if end not in _WHOLE:
        return [_Command(end, steps * dt)]
    return [
        _Command(end, steps * dt, np.mean(targets[settled], axis=0), np.mean(outputs[settled], axis=0))
        for settled in _stretches(np.array(targets), round(_LEAST_SECONDS / dt))
    ]


def _misses_most(commands: list[_Command]) -> bool:
    return 2 * sum(command.miss > 1 for command in commands) > len(commands)


def tracking_of(group: ArmGroup, plan: Plan) -> Tracking:
    """A robot tracks unless it misses most of its commands, or most of those that ask it to move."""
    commands = [
        command for task in pick_evenly(group.spec.tasks, _MOST_TASKS) for command in _commands(group, plan, task)
    ]
    to_move = [command for command in commands if not command.is_to_stand]
    worst = max(commands, key=lambda command: (command.end == "diverged", command.miss))
    return Tracking(
        tracks=not (_misses_most(commands) or _misses_most(to_move) or worst.end == "diverged"),
        commands=len(commands),
        missed=sum(command.miss > 1 for command in commands),
        end=worst.end,
        seconds=worst.seconds,
        target=None if worst.target is None else worst.target.tolist(),
        output=None if worst.output is None else worst.output.tolist(),
    )
