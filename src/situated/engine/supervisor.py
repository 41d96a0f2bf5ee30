"""The monitor and operator of a batch while they run."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Mask
from situated.core.lanes import Lanes
from situated.engine.batch import Batch
from situated.engine.wiring import Wiring
from situated.stages.base import NEVER


class Supervision(NamedTuple):
    sent: Floats
    score: Floats | None = None
    alarm: Mask | None = None
    explained: Mask | None = None
    intervened: Mask | None = None
    aborted: Mask | None = None


def _explained_steps(wiring: Wiring) -> list[tuple[int, int]]:
    """For each stage, the first and last step on which it explains an alarm."""
    assert wiring.monitor is not None
    grace = wiring.monitor.window + (wiring.sensor_delay if wiring.monitor.reads == "observed" else 0)
    spans = [placed.disturbance() for placed in wiring.stages]
    return [(first, last + grace) for first, last in spans] or [(NEVER, NEVER)]


class Supervisor:
    def __init__(self, batch: Batch, lanes: Lanes) -> None:
        wirings = batch.wirings
        self._monitor, self._operator, self._lanes = wirings[0].monitor, wirings[0].operator, lanes
        if self._monitor is not None:
            self._watching = lanes.own(batch.parameters([wiring.monitor_parameters for wiring in wirings]))
            self._responding = lanes.own(batch.parameters([wiring.operator_parameters for wiring in wirings]))
            thresholds = [wiring.monitor.threshold for wiring in wirings if wiring.monitor]
            spans = [_explained_steps(wiring) for wiring in wirings]
            self._rules = lanes.own({"threshold": batch.values(thresholds), "explained": batch.values(spans)})

    def step(self, measured: Floats, observed: Floats, command: Floats) -> Supervision:
        if self._monitor is None:
            return Supervision(command)
        lanes = self._lanes
        score = self._monitor.step(self._watching, observed if self._monitor.reads == "observed" else measured, lanes)
        alarm = (score > self._rules["threshold"]) & lanes.live
        first, last = self._rules["explained"]
        explained = alarm & np.any((first <= lanes.step) & (lanes.step <= last), axis=0)
        response = self._operator.step(self._responding, alarm, command)
        return Supervision(response.sent, score, alarm, explained, response.intervened, response.aborted)
