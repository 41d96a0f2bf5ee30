from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import PerChannel
from situated.core.lanes import Lanes
from situated.core.signals import Signal, spread
from situated.monitors.base import Monitor


class Residual(Monitor):
    """The largest absolute difference between this step's signal and the previous step's."""

    kind: Literal["residual"] = "residual"
    initial: PerChannel | None = None
    """What step 0 is compared with. Default: the signal itself."""

    def parameters(self, reading: Signal) -> State:
        return {"previous": spread("initial", np.nan if self.initial is None else self.initial, reading.width)}

    def step(self, state: State, signal: Floats, lanes: Lanes) -> Floats:
        previous, state["previous"] = state["previous"], signal
        if lanes.step == 0:
            previous = np.where(np.isnan(previous), signal, previous)
        score: Floats = np.abs(signal - previous).max(axis=0)
        return score
