"""Gravity compensation, as software that knows only the nominal robot.

MuJoCo works `gravcomp` out from the present masses and gravity, so it would cancel any fault in those at once.
"""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from situated.core.errors import InputError, format_list

_SENSORS_OF_GRAVITY = [
    int(mujoco.mjtSensor.mjSENS_ACCELEROMETER),
    int(mujoco.mjtSensor.mjSENS_FRAMELINACC),
    int(mujoco.mjtSensor.mjSENS_E_POTENTIAL),
]


def is_blind_to_slope(model: Any) -> bool:
    """Whether a robot that is mounted on the ground compensates for gravity.

    A robot on a free base is taken to sense the vertical, so its compensation may follow a slope.
    """
    free_bases = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    can_move = model.body_dofnum[model.body_weldid] > 0
    is_mounted = ~np.isin(model.body_rootid, free_bases)
    return bool(model.body_gravcomp[can_move & is_mounted].any())


def check_slope(model: Any) -> None:
    """Refuse a slope that must act as a force on each body, if a sensor would not take that force for gravity."""
    misled_sensors = np.flatnonzero(np.isin(model.sensor_type, _SENSORS_OF_GRAVITY)).tolist()
    if misled_sensors and is_blind_to_slope(model):
        names = format_list(model.sensor(sensor).name or sensor for sensor in misled_sensors)
        raise InputError(
            f"MuJoCo cannot tilt gravity for the sensor {names} and not for the model's gravcomp, which would cancel "
            "the slope. Remove that sensor, or compensate for gravity in the controller."
        )


def check_shift(model: Any, body: int) -> None:
    """Refuse to move the centre of mass of a body that can turn, if compensation would move along with it."""
    joint_types = model.jnt_type[model.jnt_bodyid == body]
    can_turn = (joint_types != mujoco.mjtJoint.mjJNT_SLIDE).any()
    if can_turn and model.body_gravcomp[body]:
        raise InputError(
            "MuJoCo applies gravcomp at the base's centre of mass, so it would follow a shift and cancel it. Move the "
            "base's gravcomp to a light body that is fixed to it."
        )


class Compensation:
    """Keeps each body's compensating force at its nominal magnitude, as in the model when it is first given."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._compensated_bodies = np.flatnonzero((model.body_gravcomp != 0) & (model.body_mass > 0)).tolist()
        self._nominal_masses = model.body_mass.copy()
        self._nominal_gravity = model.opt.gravity.copy()
        self.nominal_shares = model.body_gravcomp.copy()
        """The share of each body's nominal weight that is compensated."""

    def measure_gravity_ratio(self) -> float:
        """Give nominal gravity over present gravity, or 0 if there is none. Gravity must not have been tilted."""
        nominal = self._nominal_gravity
        present = self._model.opt.gravity
        if np.array_equal(present, nominal):
            return 1.0
        projection = float(present @ nominal)
        if not projection:
            return 0.0
        return float(nominal @ nominal) / projection

    def hold_nominal(self, gravity_ratio: float, shares: Mapping[int, float]) -> None:
        """Undo what the present masses and gravity do to the compensating forces.

        Args:
            gravity_ratio: The result of `measure_gravity_ratio`, from before any tilt.
            shares: By body, shares of the nominal weight that replace the model's own.
        """
        for body in self._compensated_bodies:
            share = shares.get(body, self.nominal_shares[body])
            mass_ratio = self._nominal_masses[body] / self._model.body_mass[body]
            self._model.body_gravcomp[body] = share * mass_ratio * gravity_ratio
