from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.component import PerChannel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site


class Drift(SignalStage):
    """x + rate * (t - start)."""

    kind: Literal["drift"] = "drift"
    rate: PerChannel

    def parameters(self, site: Site) -> State:
        return {"rate": site.spread("rate", self.rate)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["rate"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        drifted: Floats = x + state["rate"] * (lanes.step - state["window"][0])
        return drifted
