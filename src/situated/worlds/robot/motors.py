"""How much torque a model's actuators can put on its joints."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.abilities import Motor
from situated.worlds.mujoco.actuators import find_driven_joint, is_disabled, is_position_servo, list_drivers

_UNLIMITED = (-np.inf, np.inf)


def _actuator_range(model: Any, actuator: int) -> Floats:
    """Give the least and the most torque that an actuator can put on its joint."""
    bounds = np.array(_UNLIMITED)
    has_fixed_gain = model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
    has_no_bias = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
    if has_fixed_gain and has_no_bias and model.actuator_ctrllimited[actuator]:  # so its control bounds its force
        bounds = np.sort(model.actuator_ctrlrange[actuator] * model.actuator_gainprm[actuator, 0])
    if model.actuator_forcelimited[actuator]:
        bounds = np.clip(bounds, *model.actuator_forcerange[actuator])
    gear = model.actuator_gear[actuator, 0]
    if gear == 0:
        return np.zeros(2)
    return np.sort(bounds * gear)


def driven_range(model: Any, joint: int) -> Floats:
    """Give the least and the most torque of a joint's actuators together. It is unlimited if there are none."""
    ranges = [_actuator_range(model, actuator) for actuator in list_drivers(model, joint)]
    if not ranges:
        return np.array(_UNLIMITED)
    return np.asarray(np.sum(ranges, axis=0))


def driven_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """Give the `driven_range` of each joint, as (joints, 2)."""
    return np.reshape([driven_range(model, joint) for joint in joints], (-1, 2))


def joint_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """Give the limits that each joint itself puts on its actuators' torque, as (joints, 2)."""
    rows = np.array(joints, np.int64)
    return np.where(model.jnt_actfrclimited[rows, None], model.jnt_actfrcrange[rows], _UNLIMITED)


def torque_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """Give the least and the most torque on each joint within both kinds of limit, as (joints, 2)."""
    limits = joint_ranges(model, joints)
    return np.asarray(np.clip(driven_ranges(model, joints), limits[:, :1], limits[:, 1:]))


def describe_motor(model: Any, actuator: int, name: str, pose: float | None) -> Motor:
    """Give an actuator's gains and limit, for the channel of the command that has that name and start pose."""
    kp = kd = None
    if is_position_servo(model, actuator):
        # MuJoCo keeps them negated. Adding zero turns -0.0 into 0.0.
        kp, kd = (-model.actuator_biasprm[actuator, 1:3] + 0.0).tolist()
    joint = find_driven_joint(model, actuator)
    if is_disabled(model, actuator):
        limit = 0.0
    elif joint is None:
        limit = math.inf
    else:
        limit = float(np.abs(torque_ranges(model, [joint])).max())
    return Motor(name=name, pose=pose, kp=kp, kd=kd, limit=limit)
