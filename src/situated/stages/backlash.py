from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site, before_the_start


class Backlash(SignalStage):
    """Play of a total `width`: the output stays put until x is half of that away, and is then dragged along."""

    kind: Literal["backlash"] = "backlash"
    width: Sizes

    def parameters(self, site: Site) -> State:
        return {"half": site.spread("width", self.width) / 2}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["half"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        previous, half = state["output"] if lanes.step else before_the_start(state, x, site), state["half"]
        state["output"] = np.where(half > 0, np.clip(previous, x - half, x + half), x)
        return state["output"]
