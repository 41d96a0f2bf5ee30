"""How a free base moves and leans, as an ideal IMU and state estimator at its origin would tell."""

from collections.abc import Collection

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.core.robot import BASE_ANGULAR_VELOCITY, BASE_LINEAR_VELOCITY, GRAVITY, STOCK_QUANTITIES, Sensor
from situated.core.rotations import rotate_into_body_axes
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.sensors.part import SensorPart
from situated.worlds.robot.vertical import Vertical

_AXES = ("x", "y", "z")
_LEANING_AXES = ("x", "y")
"""The parts of an upright robot's gravity that a small error of tilt moves."""


class BaseMotion(SensorPart):
    """Gives `base_lin_vel`, `base_ang_vel` and the unit vector `gravity`, all in the base's own axes."""

    def __init__(self, hardware: Hardware, taken_keys: Collection[str]) -> None:
        assert hardware.base is not None
        self._base = hardware.base
        self.sensors = [
            Sensor(BASE_LINEAR_VELOCITY, STOCK_QUANTITIES[BASE_LINEAR_VELOCITY], _AXES),
            Sensor(BASE_ANGULAR_VELOCITY, STOCK_QUANTITIES[BASE_ANGULAR_VELOCITY], _AXES),
            Sensor(GRAVITY, STOCK_QUANTITIES[GRAVITY], _AXES, biased_channels=_LEANING_AXES),
        ]

    @staticmethod
    def suits(hardware: Hardware) -> bool:
        return hardware.base is not None

    def read(self, state: Floats, vertical: Vertical, lanes: Lanes) -> list[Floats]:
        base = self._base
        linear_velocity = rotate_into_body_axes(state[base.attitude], state[base.linear_velocity])
        gravity = vertical.in_axes_of(base, state, lanes)
        return [linear_velocity, state[base.angular_velocity], gravity]
