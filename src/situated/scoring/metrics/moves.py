"""The facts `last_move` and `largest_move`, which show whether an episode was still moving when it ended."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State
from situated.core.lanes import Lanes
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Steps


@dataclass(frozen=True)
class Moves(Metric):
    """How far the judged outputs moved on the last step, and `with_largest` the most that they moved on any.

    A missing move is skipped in finding the largest. If the last is missing or infinite, neither has a value.
    """

    measure: ErrorMeasure
    with_largest: bool

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        unknown = np.full((self.measure.state_width, len(lanes)), np.nan)
        return {"before": unknown, "after": unknown, "largest": np.zeros(len(lanes))}

    def update(self, state: State, steps: Steps) -> None:
        before = steps.signals["state"]
        after = steps.signals["next_state"]
        state["before"] = steps.unflatten(before)[:, -1]
        state["after"] = steps.unflatten(after)[:, -1]
        if self.with_largest:
            moves = steps.unflatten(self.measure.move(before, after))[0]
            state["largest"] = np.fmax(state["largest"], np.fmax.reduce(moves))

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        last_move = self.measure.move(state["before"].take(ended, 1), state["after"].take(ended, 1))
        is_known = np.isfinite(last_move)
        columns = {"last_move": np.where(is_known, last_move, np.nan)}
        if self.with_largest:
            columns["largest_move"] = np.where(is_known, state["largest"][ended], np.nan)
        return columns
