"""The `stuck` stage: a signal that freezes."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Stuck(SignalStage):
    """Holds the input of step `start` until `stop`."""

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
        return stop == first + 1  # On its first step, it still gives that step's input.

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        still_follows = lanes.step <= state["window"][0]
        state["held"] = np.where(still_follows, x, state.get("held", x))
        return state["held"]
