"""Gravity compensation, as software that knows only the nominal robot.

MuJoCo works `gravcomp` out from the present masses and gravity, so it would cancel any fault in those at once.
"""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from situated.core.errors import InputError, listing

_FEEL_GRAVITY = [
    int(getattr(mujoco.mjtSensor, f"mjSENS_{kind}")) for kind in ("ACCELEROMETER", "FRAMELINACC", "E_POTENTIAL")
]


def is_blind_to_slope(model: Any) -> bool:
    """Whether a robot that is mounted on the ground compensates. One on a free base is taken to sense the vertical."""
    floating = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    can_move = model.body_dofnum[model.body_weldid] > 0
    return bool(model.body_gravcomp[can_move & ~np.isin(model.body_rootid, floating)].any())


def check_slope(model: Any) -> None:
    """Under blind compensation a slope acts as a force on each body, which some sensors would not take for gravity."""
    misled = np.flatnonzero(np.isin(model.sensor_type, _FEEL_GRAVITY)).tolist()
    if misled and is_blind_to_slope(model):
        names = listing(model.sensor(sensor).name or sensor for sensor in misled)
        raise InputError(
            f"MuJoCo cannot tilt gravity for the sensor {names} and not for the model's gravcomp, which would cancel "
            "the slope. Remove that sensor, or compensate for gravity in the controller."
        )


def check_shift(model: Any, body: int) -> None:
    """Refuse to move the centre of mass of a body that can turn, if compensation would move along with it."""
    can_turn = (model.jnt_type[model.jnt_bodyid == body] != mujoco.mjtJoint.mjJNT_SLIDE).any()
    if can_turn and model.body_gravcomp[body]:
        raise InputError(
            "MuJoCo applies gravcomp at the base's centre of mass, so it would follow a shift and cancel it. Move the "
            "base's gravcomp to a light body that is fixed to it."
        )


class Compensation:
    """Keeps each body's compensating force at the size that it has in the model as it now stands."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._bodies = np.flatnonzero((model.body_gravcomp != 0) & (model.body_mass > 0)).tolist()
        self._masses = model.body_mass.copy()
        self._gravity = model.opt.gravity.copy()
        self.shares = model.body_gravcomp.copy()
        """Of each body's nominal weight."""

    def gravity_ratio(self) -> float:
        """Nominal gravity over present gravity, which must not have been tilted."""
        present = self._model.opt.gravity
        if np.array_equal(present, self._gravity):
            return 1.0
        along = float(present @ self._gravity)
        return float(self._gravity @ self._gravity) / along if along else 0.0

    def hold(self, gravity_ratio: float, shares: Mapping[int, float]) -> None:
        """Undo what the present masses and gravity do to it. `shares` replace those of some bodies."""
        for body in self._bodies:
            mass_ratio = self._masses[body] / self._model.body_mass[body]
            self._model.body_gravcomp[body] = shares.get(body, self.shares[body]) * mass_ratio * gravity_ratio
