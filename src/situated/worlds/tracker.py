from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import Number
from situated.core.lanes import Lanes
from situated.core.signals import vector
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.worlds.abilities import Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World
from situated.worlds.courses import Course, courses


class Tracker(World):
    """A point on a line. It reads its position minus the supplied goal, and moves by what is applied."""

    TASK = Course

    kind: Literal["tracker"] = "tracker"
    start: Number = 1.0
    target: Number = 0.0

    def open(self, setting: Setting) -> Simulator:
        return _Trackers(self, setting)


class _Trackers(Simulator, Pushable):
    def __init__(self, tracker: Tracker, setting: Setting) -> None:
        self._courses, horizon = (
            courses(setting, tracker.start, tracker.target, 1, 1),
            setting.horizon(Clock(None)) or 40,
        )
        family = "tracker: " + setting.family(f"one task, from {tracker.start:g} to {tracker.target:g}")
        state, reading, command, goal = (vector(1, (name,)) for name in ("position", "offset", "move", "target"))
        self.spec = WorldSpec(
            state, reading, command, horizon, family, len(setting.tasks) or 1, goal=goal, has_target=True
        )

    def start(self, lanes: Lanes) -> State:
        return {name: values.take(lanes.tasks, 1) for name, values in self._courses.items()}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return world["state"] - goal

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"] = np.where(moving, world["state"] + drive.applied, world["state"])
        return Transition()
