"""How much torque a model's actuators can put on its joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.worlds.mujoco.actuators import drivers_of

_UNLIMITED = (-np.inf, np.inf)


def _force_range(model: Any, actuator: int) -> Floats:
    """The least and the most torque that an actuator can put on its joint."""
    bounds = np.array(_UNLIMITED)
    is_motor = model.actuator_gaintype[actuator] == model.actuator_biastype[actuator] == 0
    if is_motor and model.actuator_ctrllimited[actuator]:
        bounds = np.sort(model.actuator_ctrlrange[actuator] * model.actuator_gainprm[actuator, 0])
    if model.actuator_forcelimited[actuator]:
        bounds = np.clip(bounds, *model.actuator_forcerange[actuator])
    gear = model.actuator_gear[actuator, 0]
    return np.sort(bounds * gear) if gear else np.zeros(2)


def driven_range(model: Any, joint: int) -> Floats:
    """The least and the most torque of all a joint's actuators. It is unlimited if there are none."""
    ranges = [_force_range(model, actuator) for actuator in drivers_of(model, joint)]
    return np.asarray(np.sum(ranges, axis=0) if ranges else _UNLIMITED)


def driven_ranges(model: Any, joints: Sequence[int]) -> Floats:
    return np.reshape([driven_range(model, joint) for joint in joints], (-1, 2))


def joint_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """A row for each joint, with the limits that the joint itself puts on its actuators."""
    chosen = np.array(joints, np.int64)
    return np.where(model.jnt_actfrclimited[chosen, None], model.jnt_actfrcrange[chosen], _UNLIMITED)


def torque_ranges(model: Any, joints: Sequence[int]) -> Floats:
    """A row for each joint, within both kinds of limit."""
    limits = joint_ranges(model, joints)
    return np.asarray(np.clip(driven_ranges(model, joints), limits[:, :1], limits[:, 1:]))
