"""How upright and how high a free base is, and whether that counts as a fall."""

import math

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.lanes import Lanes
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.keys import Fall
from situated.worlds.robot.vertical import Vertical

TILT = "tilt"
HEIGHT = "height"
POSTURES = (TILT, HEIGHT)
"""The signals that `Posture` gives metrics."""


class Posture:
    """The tilt and the height of the base, in each simulation of a batch. A state is (channels, lanes)."""

    def __init__(self, hardware: Hardware, vertical: Vertical, start_poses: Floats) -> None:
        """Note the ground's level under each of the `start_poses`, which has a row of qpos for each simulation."""
        assert hardware.base is not None
        assert hardware.ground is not None
        self._base = hardware.base
        self._ground = hardware.ground
        self._qpos_rows = slice(hardware.model.nq)
        self._vertical = vertical
        self._start_levels = np.zeros(len(start_poses))
        if self._ground:
            self._start_levels = np.nan_to_num(self._ground.levels_under(start_poses))

    def _uprightness(self, state: Floats, lanes: Lanes) -> Floats:
        """Give the cosine of the angle between the base's z axis and the vertical."""
        gravity = self._vertical.in_axes_of(self._base, state, lanes)
        return np.asarray(-gravity[2])

    def tilt(self, state: Floats, lanes: Lanes) -> Floats:
        """Give the angle between the base's z axis and the vertical, in degrees."""
        cosines = np.clip(self._uprightness(state, lanes), -1, 1)
        # One at a time, so that the bits do not depend on the processor's vector instructions.
        return np.array([math.degrees(math.acos(cosine)) for cosine in cosines.tolist()])

    def height(self, state: Floats, lanes: Lanes) -> Floats:
        """Give the base's height above the ground, in metres. Beyond the ground's edge, the start's level is used."""
        levels = self._ground.levels_under(state[self._qpos_rows].T)
        levels = np.where(np.isnan(levels), self._start_levels[lanes.index], levels)
        return np.asarray(state[self._base.height] - levels)

    def has_fallen(self, fall: Fall, state: Floats, lanes: Lanes) -> Mask:
        """Say in which lanes the base is beyond either of the limits of a fall."""
        fallen = np.zeros(len(lanes), np.bool_)
        if fall.tilt is not None:
            fallen |= self._uprightness(state, lanes) < math.cos(math.radians(fall.tilt))
        if fall.height is not None:
            fallen |= self.height(state, lanes) < fall.height
        return fallen
