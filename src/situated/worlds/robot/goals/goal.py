"""What the simulator asks of a robot's goal."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.core.outputs import OutputMap
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.worlds.drawn_targets import DrawnTarget
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.targets import Schedule, schedule_of, targets_at


class Goal(ABC):
    """An output of the robot, and the target that it is to follow.

    By default, the target is a schedule for each task. A goal whose target differs by seed overrides `target`, and
    keeps in that task's schedule what changes whenever the target may.
    """

    MEASURED_BY: ClassVar[str | None] = None
    """The key of the reading that is the output, if one is. A built-in controller then acts on its error."""

    signal: Signal
    """The channels of the output, of the target and of the reading's `goal`."""
    output: OutputMap
    """Gives the output from the state."""

    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        self._dt = keys.dt
        self._schedules: list[Schedule] = []
        self.drawn_targets: dict[int, DrawnTarget] = {}
        """The targets that differ by seed, by the numbers of their tasks."""

    @staticmethod
    @abstractmethod
    def suits(hardware: Hardware, keys: RobotKeys) -> bool:
        """Say whether this is the goal that the study means for this robot."""

    def add_task(self, target: Any, code: UserCode, horizon: int) -> None:
        """Take the next task's `target`, as the study gives it. `code` finds any file that it names."""
        self._schedules.append(schedule_of(target, self.signal.width, self._dt, code))

    def target(self, steps: int, lanes: Lanes) -> Floats:
        """Give each lane's target after this many steps, as (outputs, lanes)."""
        return self.outline(steps, lanes)

    def outline(self, steps: int, lanes: Lanes) -> Floats:
        """Give the value of each lane's schedule after this many steps, as (outputs, lanes)."""
        return targets_at(self._schedules, steps * self._dt, lanes.tasks)

    def may_change(self, steps: int) -> bool:
        """Say whether any target after this many steps may differ from the one a step before."""
        for task, schedule in enumerate(self._schedules):
            drawn = self.drawn_targets.get(task)
            if drawn is None and schedule.moves:
                return True
            if drawn is not None and drawn.hold_after(steps) != drawn.hold_after(steps - 1):
                return True
        return False
