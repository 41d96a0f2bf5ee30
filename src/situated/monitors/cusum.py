"""The `cusum` monitor, which adds up a model's prediction errors to catch small, steady faults."""

from typing import Literal

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, Mask, State, broadcast_to_channels
from situated.core.fields import Sizes
from situated.core.lanes import Lanes
from situated.monitors.base import Signals
from situated.monitors.innovation import Innovation
from situated.usercode.loading import UserCode


class Cusum(Innovation):
    """Scores the largest of the sums max(0, its last value + z - slack), for each channel's scaled innovation z and -z.

    An alarm sets the sums back to zero.
    """

    kind: Literal["cusum"] = "cusum"
    slack: Sizes = 0.5
    """About half the smallest steady innovation that is to be caught, in units of `scale`."""

    def parameters(self, world: Plant, code: UserCode) -> State:
        parameters = super().parameters(world, code)
        width = len(parameters["channels"])
        parameters["slack"] = broadcast_to_channels("slack", self.slack, width)
        parameters["sums"] = np.zeros((2, width))  # The rows are for z and for -z.
        return parameters

    def step(self, state: State, signals: Signals, lanes: Lanes) -> Floats:
        innovations = self._scaled_innovations(state, signals)
        state["sums"] = np.fmax(0.0, state["sums"] + [innovations, -innovations] - state["slack"])
        score: Floats = state["sums"].max(axis=(0, 1))
        return score

    def on_alarm(self, state: State, alarm: Mask) -> None:
        state["sums"] = np.where(alarm, 0.0, state["sums"])
