"""A user's controller that takes one reading at a time."""

import numpy as np

from situated.controllers.base import Plant
from situated.controllers.instances import MOST_INSTANCES, WHO, InstancePool, UsersPolicy
from situated.core.arrays import Floats, State
from situated.core.flattening import write_row
from situated.core.lanes import Lanes
from situated.usercode.faults import describe_fault, user_faults


class PerEpisode(UsersPolicy):
    """A policy that gives each episode a callable of its own, and calls them in turn."""

    batched = False

    def __init__(self, pool: InstancePool, world: Plant, shared: object) -> None:
        super().__init__(world, pool)
        self._take_instance = pool.take
        self.shared = shared
        self.most_lanes = min(MOST_INSTANCES, pool.most_instances or MOST_INSTANCES)

    def start(self, lanes: Lanes) -> State:
        calls = np.empty(len(lanes), dtype=object)
        for lane in range(len(lanes)):
            try:
                calls[lane] = self._take_instance(lane)
            except user_faults() as error:
                lanes.fail(lane, describe_fault(WHO, error))
        return {"calls": calls}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        signal = self._world.command
        calls = state["calls"].tolist()
        readings = self._world.reading.as_rows(observed)
        commands = np.zeros((len(lanes), signal.width))
        for lane in lanes.live.nonzero()[0].tolist():
            try:
                answer = calls[lane](readings[lane])
                write_row(signal, answer, commands, lane)
            except user_faults() as error:
                commands[lane] = np.nan
                lanes.fail(lane, describe_fault(WHO, error))
        return commands.T.copy()
