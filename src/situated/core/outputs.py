"""The ways in which a world's state gives its output, which is what is compared with the target.

Evidence stores which of these a world had, so that stored states can be measured again without the world.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats
from situated.core.products import multiply_lanes
from situated.core.robot import FreeBase
from situated.core.rotations import rotate_into_body_axes

SPEED_AXES = ("forward", "sideways", "turning")
"""The names of the channels of `BaseSpeeds`."""


class OutputMap(ABC):
    """A function of the state alone."""

    @abstractmethod
    def __call__(self, state: Floats) -> Floats:
        """Give the output, as (outputs, lanes), of a state that is (channels, lanes)."""


@dataclass(frozen=True, eq=False)
class LinearOutput(OutputMap):
    """The product y = C x."""

    matrix: Floats

    def __call__(self, state: Floats) -> Floats:
        return multiply_lanes(self.matrix, np.ascontiguousarray(state))


@dataclass(frozen=True)
class BaseSpeeds(OutputMap):
    """A free base's forward and sideways speeds in m/s, and its turning speed in rad/s, all in its own axes."""

    base: FreeBase

    def __call__(self, state: Floats) -> Floats:
        linear = rotate_into_body_axes(state[self.base.attitude], state[self.base.linear_velocity])
        angular = state[self.base.angular_velocity]
        return np.array([linear[0], linear[1], angular[2]])
