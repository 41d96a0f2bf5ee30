"""The `rate` stage: a signal that is sampled less often than the loop steps."""

from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.fields import numeric
from situated.core.lanes import Lanes
from situated.core.limits import MOST_STEPS
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Rate(SignalStage):
    """Holds the input of the latest step that is a multiple of `every`."""

    phase = "transport"

    kind: Literal["rate"] = "rate"
    every: Annotated[int | tuple[int, ...], numeric(whole=True, least=1, most=MOST_STEPS, many=True, timed=True)]

    def parameters(self, site: Site) -> State:
        return {"every": site.spread("every", self.every).astype(np.int64)}

    def stays_in_range(self) -> bool:
        return True

    def has_zero_strength(self, parameters: State) -> bool:
        return bool((parameters["every"] == 1).all())

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        is_sampled = lanes.step % state["every"] == 0
        state["held"] = np.where(is_sampled, x, state.get("held", x))
        return state["held"]
