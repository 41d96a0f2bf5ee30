"""The `tracker` world: a point that moves by its command, and is to reach a target."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.fields import Number
from situated.core.lanes import Lanes
from situated.core.signals import vector_signal
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.worlds.abilities import Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World
from situated.worlds.courses import Course, FixedCourses, list_courses

_DEFAULT_HORIZON = 40


class Tracker(World):
    """A point on a line. It reads its position minus the supplied goal, and moves by what is applied."""

    TASK = Course

    kind: Literal["tracker"] = "tracker"
    start: Number = 1.0
    target: Number = 0.0

    def open(self, setting: Setting) -> Simulator:
        return _TrackerSimulator(self, setting)


class _TrackerSimulator(Simulator, Pushable):
    """A batch of points, each with its position as its state."""

    def __init__(self, tracker: Tracker, setting: Setting) -> None:
        courses = list_courses(setting, tracker.start, tracker.target)
        self._courses = FixedCourses(courses, order=1, outputs=1)
        horizon = setting.horizon_in_steps(Clock(None)) or _DEFAULT_HORIZON
        task_words = setting.describe_tasks(otherwise=f"one task, from {tracker.start:g} to {tracker.target:g}")
        self.spec = WorldSpec(
            state=vector_signal(1, ("position",)),
            reading=vector_signal(1, ("offset",)),
            command=vector_signal(1, ("move",)),
            goal=vector_signal(1, ("target",)),
            horizon=horizon,
            task_family=f"tracker: {task_words}",
            tasks=len(courses),
            has_target=True,
        )

    def start(self, lanes: Lanes) -> State:
        return self._courses.start(lanes)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return world["state"] - goal

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"] = np.where(moving, world["state"] + drive.applied, world["state"])
        return Transition()
