"""The goal of a robot that is bolted down."""

import numpy as np

from situated.core.outputs import LinearOutput
from situated.core.robot import JOINT_POSITIONS
from situated.core.signals import vector_signal
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import RobotKeys


class JointPositions(Goal):
    """Bring each joint to a position, in radians or metres."""

    MEASURED_BY = JOINT_POSITIONS

    def __init__(self, hardware: Hardware, keys: RobotKeys) -> None:
        super().__init__(hardware, keys)
        self.signal = vector_signal(len(hardware.joints), tuple(hardware.joint_names))
        whole_state = np.eye(hardware.model.nq + hardware.model.nv)
        self.output = LinearOutput(whole_state[hardware.position_rows])

    @staticmethod
    def suits(hardware: Hardware, keys: RobotKeys) -> bool:
        return bool(hardware.joints)
