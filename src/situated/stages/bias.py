"""The `bias` stage: a constant error."""

from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.fields import PerChannel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Bias(SignalStage):
    """Adds `offset` to its input."""

    kind: Literal["bias"] = "bias"
    offset: PerChannel

    def parameters(self, site: Site) -> State:
        return {"offset": site.spread("offset", self.offset)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["offset"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        return x + state["offset"]
