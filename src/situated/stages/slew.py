from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import numeric
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site, before_the_start


class Slew(SignalStage):
    """The output moves towards x, by at most `per_second` times the step period."""

    kind: Literal["slew"] = "slew"
    per_second: Annotated[float | tuple[float, ...], numeric(least=0, many=True, infinite=True)]

    def parameters(self, site: Site) -> State:
        return {"reach": site.spread("per_second", self.per_second) * site.period("per_second")}

    def has_zero_strength(self, parameters: State) -> bool:
        return bool(np.isinf(parameters["reach"]).all())

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        previous, reach = state["output"] if lanes.step else before_the_start(state, x, site), state["reach"]
        state["output"] = np.where(np.isinf(reach), x, np.clip(x, previous - reach, previous + reach))
        return state["output"]
