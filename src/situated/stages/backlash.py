"""The `backlash` stage: the play in a gear or a linkage."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.fields import Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, initial_output
from situated.stages.site import Site


class Backlash(SignalStage):
    """Adds play of a total `width`: the output stays until the input is half of that away, and is then dragged."""

    kind: Literal["backlash"] = "backlash"
    width: Sizes

    def parameters(self, site: Site) -> State:
        return {"half_width": site.spread("width", self.width) / 2}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["half_width"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        previous = state["output"] if lanes.step else initial_output(state, x, site)
        half_width = state["half_width"]
        dragged = np.clip(previous, x - half_width, x + half_width)
        state["output"] = np.where(half_width > 0, dragged, x)
        return state["output"]
