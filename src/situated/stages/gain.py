"""The `gain` stage: an error of scale."""

from collections.abc import Iterator
from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.fields import PerChannel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Gain(SignalStage):
    """Multiplies its input by `factor`. A factor of -1 is a mirror."""

    kind: Literal["gain"] = "gain"
    factor: PerChannel

    def parameters(self, site: Site) -> State:
        return {"factor": site.spread("factor", self.factor)}

    def has_zero_strength(self, parameters: State) -> bool:
        return bool((parameters["factor"] == 1).all())

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        return state["factor"] * x

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if site.on_command and site.world.spec.commands_positions:
            yield (
                f"{site.path} acts on the joints' target positions, so it moves the pose and does not weaken the "
                "motors. For that, use body.scale.strength."
            )
