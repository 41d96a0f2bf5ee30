"""What a robot senses. A new kind of sensor is a `SensorPart` in a file of this package, and a line in `PARTS`."""

from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.sensors.base_motion import BaseMotion
from situated.worlds.robot.sensors.encoders import Encoders
from situated.worlds.robot.sensors.model_sensors import ModelSensors
from situated.worlds.robot.sensors.part import SensorPart

PARTS: list[type[SensorPart]] = [
    Encoders,
    BaseMotion,
    ModelSensors,  # last, since these give way if a name is taken
]
"""In the order of their keys in the reading."""


def fit_sensors(hardware: Hardware) -> list[SensorPart]:
    """Make each of the parts that this robot has."""
    parts: list[SensorPart] = []
    for kind in PARTS:
        if kind.suits(hardware):
            taken_keys = {sensor.key for part in parts for sensor in part.sensors}
            parts.append(kind(hardware, taken_keys))
    return parts
