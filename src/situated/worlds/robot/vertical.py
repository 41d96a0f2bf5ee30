"""Which way is down in each simulation of a batch. A slope is simulated by tilting gravity, so that differs by lane."""

from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.core.robot import FreeBase
from situated.core.rotations import rotate_into_body_axes
from situated.worlds.mujoco.level import Tilt
from situated.worlds.mujoco.model import ModelTuning, direction_of_gravity


class Vertical:
    """The direction of gravity and the ground's slope, with a row for each simulation of a batch."""

    def __init__(self, model: Any, simulations: int) -> None:
        self._down = np.tile(direction_of_gravity(model.opt.gravity), (simulations, 1))
        self.tilts: Floats = np.tile(Tilt.from_degrees(0), (simulations, 1))
        """Each simulation's slope, as the fields of a `Tilt`."""

    def retune(self, tuning: ModelTuning, indices: list[int]) -> None:
        """Take up the gravity and the slope that `tuning` has just given those simulations."""
        self._down[indices] = direction_of_gravity(tuning.adjustments.gravity())
        self.tilts[indices] = tuning.adjustments.tilt

    def in_axes_of(self, base: FreeBase, state: Floats, lanes: Lanes) -> Floats:
        """Give the unit vector of gravity in the base's axes, as (3, lanes). It is (0, 0, -1) when upright."""
        return rotate_into_body_axes(state[base.attitude], self._down.take(lanes.index, axis=0).T)
