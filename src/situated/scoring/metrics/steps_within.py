from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.jit import plain_kernel
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Reader, Steps


@dataclass(frozen=True)
class StepsWithin(Metric):
    """How many of the last steps ended within the tolerance. A missing error breaks the run."""

    tolerance: float
    error: Reader

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        return {"run": np.zeros(len(lanes), np.int64)}

    def update(self, state: State, steps: Steps) -> None:
        _count(state["run"], steps.read(self.error)[0], self.tolerance, steps.live)

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        return {"steps_within": state["run"][ended]}


@plain_kernel
def _count(run: Ints, errors: Floats, tolerance: float, live: Mask) -> None:
    for error in errors:
        for lane in range(len(run)):
            run[lane] = (run[lane] + 1) * (error[lane] <= tolerance) if live[lane] else run[lane]
