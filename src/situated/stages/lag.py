"""The `lag` stage: a first-order low-pass filter."""

import math
from typing import ClassVar, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import Shares, Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Lag(SignalStage):
    """Gives keep * its previous output + (1 - keep) * its input.

    It starts from rest on a plant, and otherwise from the first input.
    """

    ALTERNATIVES: ClassVar = ({"keep"}, {"ms"})

    kind: Literal["lag"] = "lag"
    keep: Shares | None = None
    """The share of the previous output that remains after a step."""
    ms: Sizes | None = None
    """Its time constant, in place of `keep`, which is then exp(-dt / that)."""

    def parameters(self, site: Site) -> State:
        if self.keep is not None and self.ms is None:
            return {"keep": site.spread("keep", self.keep)}
        if self.ms is None or self.keep is not None:
            raise InputError("give either keep or ms, and not both.")
        step_ms = 1000 * site.require_dt("ms", other_remedy=", or give keep")
        keep = np.zeros(len(site.channels))
        for channel, time_constant in enumerate(site.spread("ms", self.ms)):
            if time_constant:
                keep[channel] = math.exp(-step_ms / time_constant)
        return {"keep": keep}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["keep"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        keep = state["keep"]
        previous = state.get("output", state.get("rest"))
        if previous is None:
            state["output"] = x
        else:
            state["output"] = np.where(keep > 0, keep * previous + (1 - keep) * x, x)
        return state["output"]
