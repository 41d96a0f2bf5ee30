from collections.abc import Mapping
from typing import Literal

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State, spread
from situated.core.component import Channels, PerChannel
from situated.core.lanes import Lanes
from situated.monitors.base import Monitor, Seen
from situated.usercode.loading import UserCode


class Residual(Monitor):
    """The largest absolute difference between this step's signal and the previous step's."""

    kind: Literal["residual"] = "residual"
    channels: Channels | None = None
    initial: PerChannel | None = None
    """What step 0 is compared with. Default: the signal itself."""

    def parameters(self, world: Plant, code: UserCode) -> State:
        channels = np.array(world.sensed(self.channels))
        previous = spread("initial", np.nan if self.initial is None else self.initial, len(channels))
        return {"channels": channels, "previous": previous}

    def step(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        signal = seen[self.reads][state["channels"][:, 0]]
        previous, state["previous"] = state["previous"], signal
        if lanes.step == 0:
            previous = np.where(np.isnan(previous), signal, previous)
        score: Floats = np.abs(signal - previous).max(axis=0)
        return score
