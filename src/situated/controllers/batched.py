"""A user's controller that takes a whole batch of readings, with the episode axis first."""

from typing import Any

import numpy as np

from situated.controllers.base import Plant
from situated.controllers.instances import WHO, InstancePool, UsersPolicy
from situated.core.arrays import Floats, State
from situated.core.flattening import WrongShape
from situated.core.keyed import CONTROLLER_STREAM
from situated.core.lanes import BatchFault, Lanes
from situated.usercode.batched import BatchCode, as_channels
from situated.usercode.faults import describe_fault, user_faults


class Batched(UsersPolicy):
    """A function of the batch, or an object with explicit state."""

    def __init__(self, target: Any, kwargs: dict[str, Any], world: Plant) -> None:
        super().__init__(world)
        self._code = BatchCode(target, kwargs, world.dt, who=WHO, stream=CONTROLLER_STREAM)

    def start(self, lanes: Lanes) -> State:
        return self._code.start(lanes)

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return self._code.step(state, observed, self._world.reading, self._world.command, lanes)


class BatchInstance(UsersPolicy):
    """A callable object that takes the batch.

    It may keep state for each row, so each episode keeps its row until the whole batch has ended. The row of an
    episode that has ended repeats its last reading.
    """

    def __init__(self, pool: InstancePool, world: Plant) -> None:
        super().__init__(world, pool)
        self._take_instance = pool.take

    def start(self, lanes: Lanes) -> State:
        self._size = len(lanes)
        return {}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        try:
            if lanes.step == 0:
                self._instance = self._take_instance(0)
                self._readings = np.repeat(observed[:, :1], self._size, axis=1)
            self._readings[:, lanes.index[lanes.live]] = observed[:, lanes.live]
            answer = self._instance(self._world.reading.as_batch(self._readings))
            commands = as_channels(self._world.command, answer, self._size)
            return commands.take(lanes.index, axis=1)
        except user_faults() as error:
            # Smaller batches may find the episodes at fault. A wrong shape would only recur.
            if self._size > 1 and not isinstance(error, WrongShape):
                raise BatchFault from error
            for lane in range(len(lanes)):
                lanes.fail(lane, describe_fault(WHO, error))
            return np.full((self._world.command.width, len(lanes)), np.nan)
