from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site


class Stuck(SignalStage):
    """The input of step `start`, held until `stop`."""

    phase = "transport"

    kind: Literal["stuck"] = "stuck"

    def parameters(self, site: Site) -> State:
        if self.first_step is None:
            raise InputError("start is missing. Say at which step it sticks.")
        return {}

    def stays_in_range(self) -> bool:
        return True

    def has_zero_strength(self, parameters: State) -> bool:
        first, stop = self.window()
        return stop == first + 1

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        state["held"] = np.where(lanes.step <= state["window"][0], x, state.get("held", x))
        return state["held"]
