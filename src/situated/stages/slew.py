"""The `slew` stage: a limit on how fast a signal can change."""

from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.fields import numeric
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, initial_output
from situated.stages.site import Site


class Slew(SignalStage):
    """Moves its output towards its input, by at most `per_second` times the step period on each step."""

    kind: Literal["slew"] = "slew"
    per_second: Annotated[float | tuple[float, ...], numeric(least=0, many=True, infinite=True)]

    def parameters(self, site: Site) -> State:
        return {"per_step": site.spread("per_second", self.per_second) * site.require_dt("per_second")}

    def has_zero_strength(self, parameters: State) -> bool:
        return bool(np.isinf(parameters["per_step"]).all())

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        previous = state["output"] if lanes.step else initial_output(state, x, site)
        per_step = state["per_step"]
        limited = np.clip(x, previous - per_step, previous + per_step)
        state["output"] = np.where(np.isinf(per_step), x, limited)
        return state["output"]
