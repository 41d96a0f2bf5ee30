"""The arrays that environments fill in, one lane at a time."""

import numpy as np

from situated.core.arrays import Floats, State


class Rows:
    """A copy of the state and reading with one row per lane, to be filled in lane by lane."""

    def __init__(self, state: Floats, reading: Floats) -> None:
        self.state, self.reading = state.T.copy(), reading.T.copy()

    def as_state(self, goal_channels: list[int]) -> State:
        world = {"state": np.ascontiguousarray(self.state.T), "reading": np.ascontiguousarray(self.reading.T)}
        return world | {"goal": world["reading"][goal_channels]} if goal_channels else world
