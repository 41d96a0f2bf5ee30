from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Shares
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site


class Lag(SignalStage):
    """keep * the previous output + (1 - keep) * x. The first output is the first input."""

    kind: Literal["lag"] = "lag"
    keep: Shares

    def parameters(self, site: Site) -> State:
        return {"keep": site.spread("keep", self.keep)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["keep"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        keep = state["keep"]
        state["output"] = x if lanes.step == 0 else np.where(keep > 0, keep * state["output"] + (1 - keep) * x, x)
        return state["output"]
