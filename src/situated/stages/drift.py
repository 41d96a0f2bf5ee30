"""The `drift` stage: an error that grows steadily."""

from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.fields import PerChannel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Drift(SignalStage):
    """Adds rate * (t - start) to its input at step t."""

    kind: Literal["drift"] = "drift"
    rate: PerChannel
    """How much the error grows on each step."""

    def parameters(self, site: Site) -> State:
        return {"rate": site.spread("rate", self.rate)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["rate"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        steps_since_start = lanes.step - state["window"][0]
        drifted: Floats = x + state["rate"] * steps_since_start
        return drifted
