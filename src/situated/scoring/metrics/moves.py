from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State
from situated.core.lanes import Lanes
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Metric, MetricStep


@dataclass(frozen=True)
class Moves(Metric):
    """How far the judged state moved on the last step, and perhaps on the longest. Missing moves are passed over."""

    measure: ErrorMeasure
    with_largest: bool

    def start(self, lanes: Lanes) -> State:
        unknown = np.full((self.measure.state_width, len(lanes)), np.nan)
        return {"before": unknown, "after": unknown, "largest": np.zeros(len(lanes))}

    def update(self, state: State, step: MetricStep, lanes: Lanes) -> None:
        state["before"], state["after"] = step.state, step.next_state
        if self.with_largest:
            state["largest"] = np.fmax(state["largest"], self.measure.move(step.state, step.next_state))

    def finish(self, state: State, ended: Ints) -> State:
        last = self.measure.move(state["before"].take(ended, 1), state["after"].take(ended, 1))
        moves = (
            {"last_move": last, "largest_move": state["largest"][ended]} if self.with_largest else {"last_move": last}
        )
        return {name: np.where(np.isfinite(last), move, np.nan) for name, move in moves.items()}
