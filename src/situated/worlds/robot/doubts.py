"""Warnings about a robot whose keys and model are unlikely to mean what their author thinks."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import listing
from situated.core.rotations import in_base_axes
from situated.worlds.mujoco.parameters import driven_joint, label
from situated.worlds.robot.keys import RobotKeys

_SLACK = 0.1
"""How far beyond its range a joint may start, since MuJoCo's limits are soft."""


def _of_servos(model: Any, joints: Mapping[str, int], kp: Floats) -> Iterator[str]:
    driven = [driven_joint(model, actuator) for actuator in range(model.nu)]
    if any(model.actuator_delay[actuator] for actuator, joint in enumerate(driven) if joint in joints.values()):
        yield "The servos leave out the delay of the model's actuators. Declare it as actuator.delay."
    passive = [name for (name, joint), gain in zip(joints.items(), kp, strict=True) if gain and joint not in driven]
    if driven and passive:
        yield (
            f"The model has no motor on {listing(passive, 6)}, and world.servo adds one. To leave a joint passive, "
            "list only the others in world.joints."
        )
    if others := [label(model.actuator(own), f"actuator{own}") for own, joint in enumerate(driven) if joint is None]:
        yield (
            f"The servos do not replace {listing(others, 6)}. An actuator that is on no joint is held at rest, and "
            "may pull against the servos. To command them, leave world.servo out."
        )


def doubts_about(
    model: Any, keys: RobotKeys, joints: Mapping[str, int], start: Floats, base: int | None
) -> Iterator[str]:
    if servo := keys.servos():
        yield from _of_servos(model, joints, spread("servo.kp", servo.kp, len(joints)))
    ids = list(joints.values())
    pose, (low, high) = start[model.jnt_qposadr[ids]], model.jnt_range[ids].T
    is_outside = (model.jnt_limited[ids] != 0) & ((pose < low - _SLACK) | (pose > high + _SLACK))
    if outside := [name for name, is_out in zip(joints, is_outside, strict=True) if is_out]:
        yield f"The start is outside the range of {listing(outside, 6)}. Give world.pose in radians and metres."
    if base is not None:
        fall, place = keys.falls(), start[model.jnt_qposadr[base] :][:7]
        up = in_base_axes(place[3:, None], np.array([[0.0], [0.0], [1.0]]))[2, 0]
        if up < math.cos(math.radians(fall.tilt or 180)) or (fall.height is not None and place[2] < fall.height):
            yield (
                "The robot has already fallen where it starts. world.fall takes the height of the base's origin, and "
                "the tilt of its z axis from the vertical. Change the start or those limits."
            )
