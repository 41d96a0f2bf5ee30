from collections.abc import Mapping
from typing import Literal

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, Mask, State, spread
from situated.core.component import Sizes
from situated.core.lanes import Lanes
from situated.monitors.base import Seen
from situated.monitors.innovation import Innovation
from situated.usercode.loading import UserCode


class Cusum(Innovation):
    """The largest of max(0, its last value + z - slack), for each channel's scaled innovation z and for -z."""

    kind: Literal["cusum"] = "cusum"
    slack: Sizes = 0.5
    """About half the smallest steady innovation that is to be caught, in units of `scale`."""

    def parameters(self, world: Plant, code: UserCode) -> State:
        model = super().parameters(world, code)
        width = len(model["channels"])
        return model | {"slack": spread("slack", self.slack, width), "sums": np.zeros((2, width))}

    def step(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        innovations = self._innovations(state, seen, lanes)
        state["sums"] = np.fmax(0.0, state["sums"] + [innovations, -innovations] - state["slack"])
        score: Floats = state["sums"].max(axis=(0, 1))
        return score

    def alarmed(self, state: State, alarm: Mask) -> None:
        state["sums"] = np.where(alarm, 0.0, state["sums"])
