"""Tasks that set where an episode starts, and its target."""

from typing import Any

import numpy as np

from situated.core.arrays import State, spread
from situated.core.component import PerChannel
from situated.core.errors import located
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Task
from situated.worlds.targets import Target, target_files


class Course(Task):
    start: PerChannel | None = None
    target: PerChannel | None = None


def courses(setting: Setting, start: Any, target: Any, order: int, outputs: int) -> State:
    """The `state` at the start and the `target`, with a column for each task. A task's own replace the world's."""
    columns = []
    for name, task in setting.tasks.items() or [("", Course())]:
        assert isinstance(task, Course)
        with located(name and f"tasks.{name}"):
            own_start = spread("start", start if task.start is None else task.start, order)
            columns.append((own_start, spread("target", target if task.target is None else task.target, outputs)))
    return {
        key: np.stack(values, 1) for key, values in zip(("state", "target"), zip(*columns, strict=True), strict=True)
    }


class MovingCourse(Task):
    """As a `Course`, with a target that may move."""

    start: PerChannel | None = None
    target: Target | None = None

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.file_hashes(target_files(self.target))
