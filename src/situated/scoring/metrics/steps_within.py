"""The fact `steps_within`, which the rule `settle` reads."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.jit import interpretable_kernel
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Reader, Steps


@dataclass(frozen=True)
class StepsWithin(Metric):
    """How many of the last steps in a row ended within the tolerance. A missing error breaks the streak."""

    tolerance: float
    error: Reader

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        return {"streak": np.zeros(len(lanes), np.int64)}

    def update(self, state: State, steps: Steps) -> None:
        _extend_streaks(state["streak"], steps.read(self.error)[0], self.tolerance, steps.live)

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        return {"steps_within": state["streak"][ended]}


@interpretable_kernel
def _extend_streaks(streaks: Ints, errors: Floats, tolerance: float, live: Mask) -> None:
    """Count each step that is within the tolerance, and begin again at any other. `errors` is (steps, lanes)."""
    for error in errors:
        for lane in range(len(streaks)):
            extended = (streaks[lane] + 1) * (error[lane] <= tolerance)
            streaks[lane] = extended if live[lane] else streaks[lane]
