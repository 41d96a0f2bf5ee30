"""The goal of a robot that walks, rolls or flies."""

from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.distributions import is_distribution
from situated.core.errors import InputError
from situated.core.fields import is_number
from situated.core.lanes import Lanes
from situated.core.outputs import SPEED_AXES, BaseSpeeds
from situated.core.signals import vector_signal
from situated.usercode.loading import UserCode
from situated.worlds.drawn_targets import DrawnTarget, parse_drawn_target
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.targets import Schedule


class Speeds(Goal):
    """Move a free base forward, sideways and about its own z axis at given or drawn speeds, in m/s and rad/s."""

    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        super().__init__(hardware, keys)
        assert hardware.base is not None
        self.signal = vector_signal(len(SPEED_AXES), SPEED_AXES)
        self.output = BaseSpeeds(hardware.base)

    @staticmethod
    def suits(hardware: Hardware, keys: RobotKeys) -> bool:
        return hardware.base is not None

    def add_task(self, target: Any, code: UserCode, horizon: int) -> None:
        if is_distribution(target):
            self._add_drawn_task(parse_drawn_target(target, width=len(SPEED_AXES), dt=self._dt, horizon=horizon))
            return
        if is_number(target) and target != 0:  # it would be taken for all three speeds
            raise InputError(f"target = {target:g}: give the forward, sideways and turning speeds, as in [0.5, 0, 0].")
        super().add_task(target, code, horizon)

    def _add_drawn_task(self, drawn: DrawnTarget) -> None:
        def number_hold(time: float) -> Floats:
            return np.full(len(SPEED_AXES), drawn.hold_after(round(time / self._dt)), np.float64)

        self.drawn_targets[len(self._schedules)] = drawn
        self._schedules.append(Schedule(number_hold))

    def target(self, steps: int, lanes: Lanes) -> Floats:
        targets = self.outline(steps, lanes)
        for task, drawn in self.drawn_targets.items():
            is_of_task = lanes.tasks == task
            hold = drawn.hold_after(steps)
            targets[:, is_of_task] = drawn.draw(hold, lanes.seeds[is_of_task], lanes.tasks[is_of_task])
        return targets
