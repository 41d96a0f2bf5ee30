"""The `quantise` stage: a finite resolution."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.fields import Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Quantise(SignalStage):
    """Rounds its input to the nearest multiple of `size`, with ties to the even one."""

    kind: Literal["quantise"] = "quantise"
    size: Sizes

    def parameters(self, site: Site) -> State:
        return {"size": site.spread("size", self.size)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["size"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        multiples = np.rint(x / state["size"])
        # A size of zero gives no finite multiple, and so leaves the input as it is.
        return np.where(np.isfinite(multiples), multiples * state["size"], x)
