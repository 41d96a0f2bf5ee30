"""The arrays that environments fill in, one lane at a time."""

import numpy as np

from situated.core.arrays import Floats, State


class Rows:
    """A copy of the state and the reading with one row per lane, made from arrays of shape (channels, lanes)."""

    def __init__(self, state: Floats, reading: Floats) -> None:
        self.state = state.T.copy()
        self.reading = reading.T.copy()

    def to_world(self, goal_channels: list[int]) -> State:
        """Give the world's arrays, with the lane axis last. The goal is those channels of the reading, if any."""
        reading = np.ascontiguousarray(self.reading.T)
        world = {"state": np.ascontiguousarray(self.state.T), "reading": reading}
        if goal_channels:
            world["goal"] = reading[goal_channels]
        return world
