"""The `bias` stage: a constant error."""

from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.fields import PerChannel, Sizes
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Bias(SignalStage):
    """Adds `offset` to its input."""

    kind: Literal["bias"] = "bias"
    offset: PerChannel
    scale: Sizes | None = None
    """What `offset` is multiplied by on each channel, so that one number can serve channels of different units."""

    def parameters(self, site: Site) -> State:
        return {"offset": site.spread("offset", self.offset) * site.spread_scale(self.scale)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["offset"].any()

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        return x + state["offset"]
