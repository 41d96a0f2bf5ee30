from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import Number
from situated.core.lanes import Lanes
from situated.core.signals import vector
from situated.core.spec import WorldSpec
from situated.worlds.abilities import Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World


class Tracker(World):
    """A point on a line. It reads its position minus the supplied goal, and moves by what is applied."""

    kind: Literal["tracker"] = "tracker"
    start: Number = 1.0
    target: Number = 0.0

    def open(self, setting: Setting) -> Simulator:
        return _Trackers(self, setting.horizon or 40)


class _Trackers(Simulator, Pushable):
    def __init__(self, tracker: Tracker, horizon: int) -> None:
        self._tracker, family = tracker, f"tracker: one task, from {tracker.start:g} to {tracker.target:g}"
        state, reading, command, goal = (vector(1, (name,)) for name in ("position", "offset", "move", "target"))
        self.spec = WorldSpec(state, reading, command, horizon, family, goal=goal, has_target=True)

    def start(self, lanes: Lanes) -> State:
        shape = (1, len(lanes))
        return {"state": np.full(shape, self._tracker.start), "target": np.full(shape, self._tracker.target)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return world["state"] - goal

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"] = np.where(moving, world["state"] + drive.applied, world["state"])
        return Transition()
