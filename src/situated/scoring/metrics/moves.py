from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State
from situated.core.lanes import Lanes
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Steps


@dataclass(frozen=True)
class Moves(Metric):
    """How far the judged state moved on the last step, and perhaps on the longest. Missing moves are passed over."""

    measure: ErrorMeasure
    with_largest: bool

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        unknown = np.full((self.measure.state_width, len(lanes)), np.nan)
        return {"before": unknown, "after": unknown, "largest": np.zeros(len(lanes))}

    def update(self, state: State, steps: Steps) -> None:
        before, after = steps.signals["state"], steps.signals["next_state"]
        state["before"], state["after"] = steps.shaped(before)[:, -1], steps.shaped(after)[:, -1]
        if self.with_largest:
            moves = steps.shaped(self.measure.move(before, after))[0]
            state["largest"] = np.fmax(state["largest"], np.fmax.reduce(moves))

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        last = self.measure.move(state["before"].take(ended, 1), state["after"].take(ended, 1))
        moves = (
            {"last_move": last, "largest_move": state["largest"][ended]} if self.with_largest else {"last_move": last}
        )
        return {name: np.where(np.isfinite(last), move, np.nan) for name, move in moves.items()}
