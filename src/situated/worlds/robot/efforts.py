"""A robot's torque, power and saturation, on every physics step.

One sample per command would not do, since a servo's torque peaks on the first physics step of a command.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mujoco.batch import Batch

from situated.core.arrays import Floats, Ints, Mask
from situated.worlds.robot.motors import driven_ranges, joint_ranges

POWER = "power"
TORQUE = "torque"
SATURATION = "saturation"
EFFORTS = (POWER, TORQUE, SATURATION)
"""The signals that `Efforts` gives metrics."""

_ROUNDING = 1e-9
"""The share of its limit by which a torque may fall short, and still be at that limit."""

# The fields of `MjData` that are sampled. Each has a number for each degree of freedom.
_ACTUATOR_FORCES = "qfrc_actuator"
_GRAVITY_COMPENSATION = "qfrc_gravcomp"
_SPEEDS = "qvel"


def _is_at_limit(torques: Floats, limits: Floats) -> Mask:
    """Say which `torques`, as (joints, physics steps, lanes), reach their `limits`, which are (lanes, joints, 2)."""
    low, high = limits.T[:, :, None]
    slack = _ROUNDING * np.abs(torques)
    return np.asarray((torques - slack <= low) | (torques + slack >= high))


class Efforts:
    """The forces and speeds in each physics step of the latest command, for all the simulations of a batch."""

    def __init__(self, batch: Batch, model: Any, joints: Sequence[int]) -> None:
        self._joints = joints
        self._freedoms = model.jnt_dofadr[joints]
        self._is_compensated = model.jnt_actgravcomp[joints, None, None] != 0
        self._fields = {name: batch.bind(name) for name in (_ACTUATOR_FORCES, _GRAVITY_COMPENSATION, _SPEEDS)}
        self._samples: dict[str, list[Floats]] = {name: [] for name in self._fields}
        self._driven_limits = np.tile(driven_ranges(model, joints), (batch.nsim, 1, 1))
        self._joint_limits = np.tile(joint_ranges(model, joints), (batch.nsim, 1, 1))

    def retune(self, model: Any, indices: list[int]) -> None:
        """Take up the limits of `model`, which those simulations have just been given."""
        self._driven_limits[indices] = driven_ranges(model, self._joints)
        self._joint_limits[indices] = joint_ranges(model, self._joints)

    def clear(self) -> None:
        """Forget the last command's samples."""
        for samples in self._samples.values():
            samples.clear()

    def sample_forces(self) -> None:
        """Keep the forces with which a physics step begins."""
        for name in (_ACTUATOR_FORCES, _GRAVITY_COMPENSATION):
            self._samples[name].append(self._fields[name].copy())

    def sample_speeds(self) -> None:
        """Keep the speeds with which a physics step ends, which are those at which MuJoCo moves the joints."""
        self._samples[_SPEEDS].append(self._fields[_SPEEDS].copy())

    def _sampled(self, field: str, indices: Ints, moved: Mask) -> Floats:
        """Give a field's samples as (degrees of freedom, physics steps, lanes)."""
        samples = np.array(self._samples[field])[:, indices]
        return np.where(moved, samples.transpose(2, 0, 1), 0.0)

    def signal(self, name: str, indices: Ints, moved: Mask) -> Floats:
        """Give one of `EFFORTS`, as (channels, physics steps, lanes).

        Args:
            name: The torque has a channel for each joint. The power, in W, is the absolute power summed over the
                degrees of freedom. The saturation is the share of the joints that are at a limit.
            indices: Each lane's simulation.
            moved: The lanes that took the step. The forces of the others count as zero.
        """
        forces = self._sampled(_ACTUATOR_FORCES, indices, moved)
        if name == POWER:
            powers = np.abs(forces * self._sampled(_SPEEDS, indices, moved))
            return powers.cumsum(axis=0)[-1:]  # summed in order, so that no batch changes its bits
        torques: Floats = forces[self._freedoms]
        if name == TORQUE:
            return torques
        # MuJoCo adds compensation after the actuators' own limits, and before the joint's.
        compensation = self._sampled(_GRAVITY_COMPENSATION, indices, moved)[self._freedoms]
        driven_torques = torques - self._is_compensated * compensation
        is_saturated = _is_at_limit(driven_torques, self._driven_limits[indices])
        is_saturated |= _is_at_limit(torques, self._joint_limits[indices])
        return np.asarray(is_saturated.mean(axis=0, keepdims=True))
