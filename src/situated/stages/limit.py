"""The `limit` stage: saturation."""

import math
from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import numeric
from situated.core.lanes import Lanes
from situated.core.text import format_value
from situated.stages.base import SignalStage
from situated.stages.site import Site

Bound = Annotated[float | tuple[float, ...], numeric(many=True, infinite=True)]


class Limit(SignalStage):
    """Clips its input to the range from `min` to `max`."""

    kind: Literal["limit"] = "limit"
    min: Bound = -math.inf
    max: Bound = math.inf

    def parameters(self, site: Site) -> State:
        low = site.spread("min", self.min)
        high = site.spread("max", self.max)
        if self.model_fields_set.isdisjoint({"min", "max"}):
            raise InputError("it limits nothing. Give min, max or both.")
        if (low > high).any() or np.isposinf(low).any() or np.isneginf(high).any():
            raise InputError(
                f"no number lies between min = {format_value(self.min)} and max = {format_value(self.max)}. Swap them."
            )
        return {"min": low, "max": high}

    def has_zero_strength(self, parameters: State) -> bool:
        return bool(np.isinf(parameters["min"]).all() and np.isinf(parameters["max"]).all())

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        return np.minimum(np.maximum(x, state["min"]), state["max"])
