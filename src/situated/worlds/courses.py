"""Courses: tasks that set where an episode starts, and its target."""

from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import State, broadcast_to_channels
from situated.core.errors import prefix_errors
from situated.core.fields import PerChannel
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Task
from situated.worlds.targets import Target, target_files


class Course(Task):
    """A task's start and target. Each replaces the world's."""

    start: PerChannel | None = None
    target: PerChannel | None = None


class MovingCourse(Task):
    """A task's start, and a target that may move. Each replaces the world's."""

    start: PerChannel | None = None
    target: Target | None = None

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.file_hashes(target_files(self.target))


class DeclaredCourse(NamedTuple):
    """One task's start and target as the study writes them, with the world's in place of any that it leaves out."""

    path: str
    """Where the study declares the task, for messages. It is empty if the study names no tasks."""
    start: Any
    target: Any


def list_courses(setting: Setting, start: Any, target: Any) -> list[DeclaredCourse]:
    """List each task's course, given the world's `start` and `target`. A study that names no tasks has one."""
    if not setting.tasks:
        return [DeclaredCourse("", start, target)]
    courses = []
    for name, task in setting.tasks.items():
        assert isinstance(task, Course | MovingCourse)
        path = f"tasks.{name}" if name else ""
        task_start = start if task.start is None else task.start
        task_target = target if task.target is None else task.target
        courses.append(DeclaredCourse(path, task_start, task_target))
    return courses


class FixedCourses:
    """Every task's start and target as arrays, for a world whose target stands still."""

    def __init__(self, courses: list[DeclaredCourse], *, order: int, outputs: int) -> None:
        """Fit the courses to a state of `order` channels, and a target of `outputs` channels."""
        starts = []
        targets = []
        for course in courses:
            with prefix_errors(course.path):
                starts.append(broadcast_to_channels("start", course.start, order))
                targets.append(broadcast_to_channels("target", course.target, outputs))
        self._starts = np.stack(starts, axis=1)
        self._targets = np.stack(targets, axis=1)

    def start(self, lanes: Lanes) -> State:
        """Give each lane the first `state` and the `target` of its task."""
        return {"state": self._starts.take(lanes.tasks, 1), "target": self._targets.take(lanes.tasks, 1)}
