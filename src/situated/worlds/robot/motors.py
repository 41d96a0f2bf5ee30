"""How much torque a model's actuators can put on its joints."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats
from situated.worlds.abilities import Motor
from situated.worlds.mujoco.actuators import find_driven_joint, is_disabled, is_plugin, is_position_servo, list_drivers
from situated.worlds.mujoco.substeps import control_ranges

_UNLIMITED = (-np.inf, np.inf)
_STAY_WITHIN_THE_CONTROL = (
    int(mujoco.mjtDyn.mjDYN_NONE),
    int(mujoco.mjtDyn.mjDYN_FILTER),
    int(mujoco.mjtDyn.mjDYN_FILTEREXACT),
)
"""The kinds of dynamics whose output keeps to the range of the control, as an integrator's does not."""


def _input_range(model: Any, actuator: int) -> Floats:
    """Give the bounds of what an actuator's gain multiplies, which is its state if it has one, or else its control."""
    bounds = np.array(_UNLIMITED)
    if model.actuator_dyntype[actuator] in _STAY_WITHIN_THE_CONTROL:
        bounds = control_ranges(model)[actuator]
    if model.actuator_actlimited[actuator]:
        bounds = np.clip(bounds, *model.actuator_actrange[actuator])
    return bounds


def _actuator_range(model: Any, actuator: int) -> Floats:
    """Give the least and the most torque that an actuator can put on its joint."""
    bounds = np.array(_UNLIMITED)
    has_fixed_gain = model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
    has_no_bias = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
    if has_fixed_gain and has_no_bias and not is_plugin(model, actuator):  # so its input bounds its force
        gain = model.actuator_gainprm[actuator, 0]
        bounds = np.sort(_input_range(model, actuator) * gain) if gain else np.zeros(2)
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
