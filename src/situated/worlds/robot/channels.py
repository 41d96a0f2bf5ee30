"""A robot's reading and its command, channel by channel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from situated.core.arrays import Ints
from situated.core.signals import Signal, vector
from situated.core.structure import Leaf
from situated.worlds.mujoco.actuators import driven_joint, is_disabled
from situated.worlds.mujoco.parameters import label
from situated.worlds.mujoco.substeps import clip_controls
from situated.worlds.robot.hardware import Hardware

_OF_THE_BASE = ("base_lin_vel", "base_ang_vel", "gravity")
_RESERVED = (*_OF_THE_BASE, "goal", "reading", "clock", "last_action")


def named_sensors(model: Any) -> list[Any]:
    """Those that the reading has."""
    return [sensor for sensor in map(model.sensor, range(model.nsensor)) if sensor.name]


def sensor_rows(model: Any) -> Ints:
    """The places in `sensordata` of the reading's sensors."""
    spans = (range(sensor.adr[0], sensor.adr[0] + sensor.dim[0]) for sensor in named_sensors(model))
    return np.array([row for span in spans for row in span], np.int64)


def reading_of(hardware: Hardware, goal: Signal) -> Signal:
    """The joints, the base, the model's own sensors and the goal, in that order."""
    channels: dict[str, Sequence[str]] = {}
    if hardware.names:
        channels |= dict.fromkeys(("joint_pos", "joint_vel"), hardware.names)
    if hardware.base is not None:
        channels |= dict.fromkeys(_OF_THE_BASE, "xyz")
    for sensor in named_sensors(hardware.model):
        key = label(sensor, "")
        if key in channels or key in _RESERVED:
            key = f"sensor_{key}"
        channels[key] = list(map(str, range(sensor.dim[0])))
    channels["goal"] = goal.names
    names = tuple(f"{key}.{name}" for key, parts in channels.items() for name in parts)
    return Signal({key: vector(len(parts)).structure for key, parts in channels.items()}, names)


def command_of(hardware: Hardware) -> Signal:
    """A channel is named for the joint that it alone drives, or else for its actuator."""
    model, actuators = hardware.model, hardware.actuators
    joints = [None if is_disabled(model, actuator) else driven_joint(model, actuator) for actuator in actuators]
    joint_names = dict(zip(hardware.joints, hardware.names, strict=True))
    names: list[str] = []
    for actuator, joint in zip(actuators, joints, strict=True):
        name = label(model.actuator(actuator), f"actuator{actuator}")
        if joint is not None and joint in joint_names and joints.count(joint) == 1:
            name = joint_names[joint]
        elif is_disabled(model, actuator) and name in hardware.names:
            name = f"actuator{actuator}"  # the joint's name is for the actuator that is on
        names.append(name)
    low, high = clip_controls(model, np.array([[-np.inf], [np.inf]]))[:, actuators]
    at_rest = hardware.at_rest[actuators]
    leaf = Leaf((len(names),), np.dtype(np.float64), low, high)
    return Signal(leaf, tuple(names), at_rest=at_rest if at_rest.any() else None)
