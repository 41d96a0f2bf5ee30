from collections.abc import Iterator
from typing import Literal

import numpy as np

from situated.core.arrays import Mask, State
from situated.core.component import PerChannel
from situated.core.lanes import Lanes
from situated.stages.base import Site, WorldStage


class Push(WorldStage):
    """Adds `size` to the true state once, at step `start`, before that step's reading."""

    kind: Literal["push"] = "push"
    size: PerChannel

    def parameters(self, site: Site) -> State:
        change = np.zeros(site.signal.width)
        change[site.channels] = site.spread("size", self.size)
        site.world.check_push(change)
        return {"change": change}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["change"].any()

    def window(self) -> tuple[int, int]:
        first = self.first_step or 0
        return first, first + 1

    def is_disturbance(self) -> bool:
        return True

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if self.stop not in (None, self.window()[1]):
            yield f"{site.path} is added to the state once, so stop = {self.stop} does not prolong it."

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        site.world.push(world, state["change"], acting & state["change"].any(axis=0), lanes)
