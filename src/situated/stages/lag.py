import math
from typing import ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Shares, Sizes
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site


class Lag(SignalStage):
    """keep * the previous output + (1 - keep) * x. It starts from rest on a plant, and else from the first input."""

    ALTERNATIVES: ClassVar = ({"keep"}, {"ms"})

    kind: Literal["lag"] = "lag"
    keep: Shares | None = None
    ms: Sizes | None = None
    """Its time constant, in place of `keep`, which is then exp(-dt / that)."""

    def parameters(self, site: Site) -> State:
        if self.keep is not None and self.ms is None:
            return {"keep": site.spread("keep", self.keep)}
        if self.ms is None or self.keep is not None:
            raise InputError("give either keep or ms, and not both.")
        step = 1000 * site.period("ms", ", or give keep")
        return {"keep": np.array([math.exp(-step / ms) if ms else 0.0 for ms in site.spread("ms", self.ms)])}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["keep"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        keep, previous = state["keep"], state.get("output", state.get("rest"))
        state["output"] = x if previous is None else np.where(keep > 0, keep * previous + (1 - keep) * x, x)
        return state["output"]
