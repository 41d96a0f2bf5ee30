"""The sensors that a model's own file declares. Each one that has a name is a key of the reading."""

from collections.abc import Collection
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from situated.core import robot
from situated.core.arrays import Floats, make_index
from situated.core.lanes import Lanes
from situated.core.robot import Quantity, Sensor
from situated.worlds.mujoco.level import WorldSensors
from situated.worlds.mujoco.parameters import label_element
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.sensors.encoders import in_units_of_joints
from situated.worlds.robot.sensors.part import SensorPart
from situated.worlds.robot.vertical import Vertical

_RESERVED_KEYS = (
    robot.BASE_LINEAR_VELOCITY,
    robot.BASE_ANGULAR_VELOCITY,
    robot.GRAVITY,
    robot.GOAL,
    "reading",
    "clock",
    "last_action",
)
"""The names that mean something else in a wiring's terms, on any robot."""

_ACCELERATION = Quantity("accelerometer", "m/s^2")
_POSITION = Quantity("position", "m")
_ORIENTATION = Quantity("orientation", "")
_QUANTITIES = {
    "gyro": robot.ANGULAR_VELOCITY,
    "frameangvel": robot.ANGULAR_VELOCITY,
    "ballangvel": robot.ANGULAR_VELOCITY,
    "velocimeter": robot.LINEAR_VELOCITY,
    "framelinvel": robot.LINEAR_VELOCITY,
    "subtreelinvel": robot.LINEAR_VELOCITY,
    "framexaxis": robot.DIRECTION,
    "frameyaxis": robot.DIRECTION,
    "framezaxis": robot.DIRECTION,
    "accelerometer": _ACCELERATION,
    "framelinacc": _ACCELERATION,
    "framepos": _POSITION,
    "subtreecom": _POSITION,
    "framequat": _ORIENTATION,
    "ballquat": _ORIENTATION,
    "touch": Quantity("touch", "N"),
    "force": Quantity("force", "N"),
    "torque": Quantity("torque", "N m"),
}
"""By MuJoCo's name for a type of sensor. Any other type is a quantity of its own, with no unit."""
_QUANTITIES_OF_A_JOINT = {"jointpos": robot.JOINT_ANGLE, "jointvel": robot.JOINT_SPEED}
_SINE_OF_THE_SLOPE = 1
"""The index of `sin` in a `Tilt`."""


def _named_sensors(model: Any) -> list[Any]:
    sensors = [model.sensor(number) for number in range(model.nsensor)]
    return [sensor for sensor in sensors if sensor.name]


def _quantity_of(model: Any, sensor: Any) -> Quantity:
    """Say what one of the model's sensors measures."""
    kind = mujoco.mjtSensor(sensor.type[0]).name.removeprefix("mjSENS_").lower()
    if kind in _QUANTITIES_OF_A_JOINT:
        return in_units_of_joints(_QUANTITIES_OF_A_JOINT[kind], model, sensor.objid)
    return _QUANTITIES.get(kind, Quantity(kind.replace("_", "-"), ""))


class ModelSensors(SensorPart):
    """Gives what MuJoCo has in `sensordata` at the end of a step. On a slope, the world's axes are level ones."""

    def __init__(self, hardware: Hardware, taken_keys: Collection[str]) -> None:
        model = hardware.model
        unavailable_keys = {*taken_keys, *_RESERVED_KEYS}
        rows: list[int] = []
        self.sensors = []
        for sensor in _named_sensors(model):
            key = label_element(sensor, "")
            if key in unavailable_keys:
                key = f"sensor_{key}"
            unavailable_keys.add(key)
            channels = tuple(str(number) for number in range(sensor.dim[0]))
            self.sensors.append(Sensor(key, _quantity_of(model, sensor), channels))
            rows.extend(range(sensor.adr[0], sensor.adr[0] + sensor.dim[0]))
            self.mujoco_stage = max(self.mujoco_stage, int(sensor.needstage[0]))
        self._rows = make_index(rows)
        """Where `sensordata` has the named sensors' readings."""
        self._world_sensors = WorldSensors(model)

    @staticmethod
    def suits(hardware: Hardware) -> bool:
        return hardware.reads_model_sensors and bool(_named_sensors(hardware.model))

    def bind(self, batch: Batch) -> None:
        self._sensor_data = batch.bind("sensordata")
        self._orientations = {field: batch.bind(field) for field in self._world_sensors.orientation_fields}

    def read(self, state: Floats, vertical: Vertical, lanes: Lanes) -> list[Floats]:
        readings = self._sensor_data.take(lanes.index, axis=0)
        if self._world_sensors:
            self._level(readings, vertical, lanes)
        return [readings[:, self._rows].T]

    def _level(self, readings: Floats, vertical: Vertical, lanes: Lanes) -> None:
        """Turn the rows of the lanes that are on a slope from the ground's axes into level ones, in place."""
        is_sloped = vertical.tilts[lanes.index, _SINE_OF_THE_SLOPE] != 0
        if not is_sloped.any():
            return
        sloped = lanes.index[is_sloped]

        def orientations(field: str) -> Floats:
            return np.asarray(self._orientations[field][sloped])

        readings[is_sloped] = self._world_sensors.to_level_axes(
            readings[is_sloped], vertical.tilts[sloped], orientations
        )
