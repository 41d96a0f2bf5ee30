"""The joints' positions and speeds."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import mujoco

from situated.core.arrays import Floats, make_index
from situated.core.lanes import Lanes
from situated.core.robot import JOINT_POSITIONS, JOINT_SPEEDS, STOCK_QUANTITIES, Quantity, Sensor
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.sensors.part import SensorPart
from situated.worlds.robot.vertical import Vertical


def in_units_of_joints(quantity: Quantity, model: Any, joints: Sequence[int]) -> Quantity:
    """Give a hinge's quantity the unit that it has on these joints, since a slide moves in metres."""
    is_slide = model.jnt_type[list(joints)] == mujoco.mjtJoint.mjJNT_SLIDE
    if not is_slide.any():
        return quantity
    unit = quantity.unit.replace("rad", "m")
    if not is_slide.all():
        unit = f"{quantity.unit} or {unit}"
    errors = quantity.errors
    if errors and errors.bias:
        reason = f"{1000 * errors.bias.value:g} mm on a slide, or about a degree on a hinge, of poor calibration"
        errors = replace(errors, bias=errors.bias._replace(reason=reason))
    return Quantity(quantity.name, unit, errors)


class Encoders(SensorPart):
    """Gives `joint_pos` and `joint_vel`, with a channel for each of the study's joints."""

    def __init__(self, hardware: Hardware, taken_keys: Collection[str]) -> None:
        self._position_rows = make_index(hardware.position_rows)
        self._speed_rows = make_index(hardware.speed_rows)
        self.sensors = []
        for key in (JOINT_POSITIONS, JOINT_SPEEDS):
            quantity = in_units_of_joints(STOCK_QUANTITIES[key], hardware.model, hardware.joints)
            self.sensors.append(Sensor(key, quantity, tuple(hardware.joint_names)))

    @staticmethod
    def suits(hardware: Hardware) -> bool:
        return bool(hardware.joints)

    def read(self, state: Floats, vertical: Vertical, lanes: Lanes) -> list[Floats]:
        return [state[self._position_rows], state[self._speed_rows]]
