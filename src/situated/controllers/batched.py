"""A user's controller that takes a whole batch of readings, with the episode axis first."""

from typing import Any

import numpy as np

from situated.controllers.base import Plant
from situated.controllers.instances import WHO, Maker, UsersPolicy
from situated.core.arrays import Floats, State
from situated.core.keyed import CONTROLLER_STREAM
from situated.core.lanes import BatchFault, Lanes
from situated.core.signals import WrongShape
from situated.usercode.batched import BatchCode, as_channels
from situated.usercode.faults import fault, user_faults


class Batched(UsersPolicy):
    """A function, or an object with explicit state."""

    def __init__(self, target: Any, kwargs: dict[str, Any], world: Plant) -> None:
        super().__init__(world)
        self._code = BatchCode(target, kwargs, world.dt, who=WHO, stream=CONTROLLER_STREAM)

    def start(self, lanes: Lanes) -> State:
        return self._code.start(lanes)

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return self._code.step(state, observed, self._world.reading, self._world.command, lanes)


class BatchInstance(UsersPolicy):
    """A callable object may keep something per row, so each episode keeps its row until the whole batch has ended."""

    def __init__(self, maker: Maker, world: Plant) -> None:
        super().__init__(world, maker)
        self._fresh = maker.fresh

    def start(self, lanes: Lanes) -> State:
        self._size = len(lanes)
        return {}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        try:
            if lanes.step == 0:
                self._call, self._readings = self._fresh(0), np.repeat(observed[:, :1], self._size, axis=1)
            self._readings[:, lanes.index[lanes.live]] = observed[:, lanes.live]
            answer = self._call(self._world.reading.as_batch(self._readings))
            return as_channels(self._world.command, answer, self._size).take(lanes.index, axis=1)
        except user_faults() as error:
            if self._size > 1 and not isinstance(error, WrongShape):
                raise BatchFault from error
            for lane in range(len(lanes)):
                lanes.fail(lane, fault(WHO, error))
            return np.full((self._world.command.width, len(lanes)), np.nan)
