"""The `residual` monitor, which watches for jumps in the reading."""

from typing import Literal

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State, broadcast_to_channels
from situated.core.fields import Channels, PerChannel
from situated.core.lanes import Lanes
from situated.monitors.base import Monitor, Signals
from situated.usercode.loading import UserCode


class Residual(Monitor):
    """Scores the largest absolute difference between this step's reading and the previous step's."""

    kind: Literal["residual"] = "residual"
    channels: Channels | None = None
    """The channels of the reading that it watches. Default: all that sensors give."""
    initial: PerChannel | None = None
    """What step 0 is compared with. Default: the reading itself."""

    def parameters(self, world: Plant, code: UserCode) -> State:
        channels = np.array(world.sensor_channels(self.channels))
        initial = np.nan if self.initial is None else self.initial
        return {"channels": channels, "previous": broadcast_to_channels("initial", initial, len(channels))}

    def step(self, state: State, signals: Signals, lanes: Lanes) -> Floats:
        reading = signals[self.reads][state["channels"][:, 0]]
        previous = state["previous"]
        state["previous"] = reading
        if lanes.step == 0:  # NaN marks the lanes that have no `initial`.
            previous = np.where(np.isnan(previous), reading, previous)
        score: Floats = np.abs(reading - previous).max(axis=0)
        return score
