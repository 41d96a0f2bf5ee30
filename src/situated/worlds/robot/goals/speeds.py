"""The goal of a robot that walks, rolls or flies."""

from typing import Any

from situated.core.errors import InputError
from situated.core.fields import is_number
from situated.core.outputs import BaseSpeeds
from situated.core.signals import vector_signal
from situated.usercode.loading import UserCode
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys

_CHANNELS = ("forward", "sideways", "turning")


class Speeds(Goal):
    """Move a free base forward, sideways and about its own z axis at given speeds, in m/s and rad/s."""

    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        super().__init__(hardware, keys)
        assert hardware.base is not None
        self.signal = vector_signal(len(_CHANNELS), _CHANNELS)
        self.output = BaseSpeeds(hardware.base)

    @staticmethod
    def suits(hardware: Hardware, keys: RobotKeys) -> bool:
        return hardware.base is not None

    def add_task(self, target: Any, code: UserCode) -> None:
        if is_number(target) and target != 0:  # it would be taken for all three speeds
            raise InputError(f"target = {target:g}: give the forward, sideways and turning speeds, as in [0.5, 0, 0].")
        super().add_task(target, code)
