"""The `deadband` stage: small values that are lost."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.fields import Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Deadband(SignalStage):
    """Gives 0 where the input's absolute value is below `width`, and the input elsewhere."""

    kind: Literal["deadband"] = "deadband"
    width: Sizes

    def parameters(self, site: Site) -> State:
        return {"width": site.spread("width", self.width)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["width"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        return np.where(np.abs(x) < state["width"], 0.0, x)
