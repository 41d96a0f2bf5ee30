from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Metric, MetricStep


@dataclass(frozen=True)
class StepsWithin(Metric):
    """How many of the last steps ended within the tolerance. A missing error breaks the run."""

    reads_error = True
    tolerance: float

    def start(self, lanes: Lanes) -> State:
        return {"run": np.zeros(len(lanes), np.int64)}

    def update(self, state: State, step: MetricStep, lanes: Lanes) -> None:
        state["run"] = np.where(lanes.live, (state["run"] + 1) * (step.error <= self.tolerance), state["run"])

    def finish(self, state: State, ended: Ints) -> State:
        return {"steps_within": state["run"][ended]}
