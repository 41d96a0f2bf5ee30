"""A robot's torque, power and saturation, on every physics step. A servo's torque peaks on the first of a command."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mujoco.batch import Batch

from situated.core.arrays import Floats, Ints, Mask
from situated.worlds.robot.motors import driven_ranges, joint_ranges

EFFORTS = ("power", "torque", "saturation")
_ROUNDING = 1e-9


def _is_at_limit(torques: Floats, limits: Floats) -> Mask:
    """`torques` are (joints, physics steps, lanes), and `limits` are (lanes, joints, 2)."""
    low, high = (1 - _ROUNDING) * limits.T[:, :, None]
    return np.asarray((torques <= low) | (torques >= high))


class Efforts:
    """The samples of one step of a batch. Each is kept for all its simulations."""

    def __init__(self, batch: Batch, model: Any, joints: Sequence[int]) -> None:
        self._joints = joints
        self._freedoms = model.jnt_dofadr[joints]
        self._is_compensated = model.jnt_actgravcomp[joints, None, None] != 0
        self._fields = {name: batch.bind(name) for name in ("qfrc_actuator", "qfrc_gravcomp", "qvel")}
        self._samples: dict[str, list[Floats]] = {name: [] for name in self._fields}
        self._driven_limits = np.tile(driven_ranges(model, joints), (batch.nsim, 1, 1))
        self._joint_limits = np.tile(joint_ranges(model, joints), (batch.nsim, 1, 1))

    def retuned(self, model: Any, indices: list[int]) -> None:
        self._driven_limits[indices] = driven_ranges(model, self._joints)
        self._joint_limits[indices] = joint_ranges(model, self._joints)

    def clear(self) -> None:
        for samples in self._samples.values():
            samples.clear()

    def sample_forces(self) -> None:
        """Those with which a physics step begins."""
        for name in ("qfrc_actuator", "qfrc_gravcomp"):
            self._samples[name].append(self._fields[name].copy())

    def sample_speeds(self) -> None:
        """Those with which it ends, at which MuJoCo moves the joints."""
        self._samples["qvel"].append(self._fields["qvel"].copy())

    def signal(self, name: str, indices: Ints, moved: Mask) -> Floats:
        """One of `EFFORTS`, as (channels, physics steps, lanes). It is zero in the lanes that have not `moved`."""

        def sampled(field: str) -> Floats:
            return np.where(moved, np.array(self._samples[field])[:, indices].transpose(2, 0, 1), 0.0)

        forces = sampled("qfrc_actuator")
        if name == "power":  # summed in order, so that no batch changes its bits
            return np.abs(forces * sampled("qvel")).cumsum(axis=0)[-1:]
        torques: Floats = forces[self._freedoms]
        if name == "torque":
            return torques
        # MuJoCo adds compensation after the actuators' own limits, and before the joint's.
        driven = torques - self._is_compensated * sampled("qfrc_gravcomp")[self._freedoms]
        is_saturated = _is_at_limit(driven, self._driven_limits[indices])
        is_saturated |= _is_at_limit(torques, self._joint_limits[indices])
        return np.asarray(is_saturated.mean(axis=0, keepdims=True))
