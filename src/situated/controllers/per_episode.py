"""A user's controller that takes one reading at a time."""

import numpy as np

from situated.controllers.base import Plant
from situated.controllers.instances import WHO, Maker, UsersPolicy
from situated.core.arrays import Floats, State
from situated.core.lanes import Lanes
from situated.usercode.faults import fault, user_faults

_MOST_LANES = 256


class PerEpisode(UsersPolicy):
    batched = False

    def __init__(self, maker: Maker, world: Plant, shared: object) -> None:
        super().__init__(world, maker)
        self._fresh = maker.fresh
        self.shared = shared
        self.most_lanes = min(_MOST_LANES, maker.most or _MOST_LANES)

    def start(self, lanes: Lanes) -> State:
        calls = np.empty(len(lanes), dtype=object)
        for lane in range(len(lanes)):
            try:
                calls[lane] = self._fresh(lane)
            except user_faults() as error:
                lanes.fail(lane, fault(WHO, error))
        return {"calls": calls}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        write, calls = self._world.command.write_row, state["calls"].tolist()
        readings = self._world.reading.as_rows(observed)
        commands = np.zeros((len(lanes), self._world.command.width))
        for lane in lanes.live.nonzero()[0].tolist():
            try:
                write(calls[lane](readings[lane]), commands, lane)
            except user_faults() as error:
                commands[lane] = np.nan
                lanes.fail(lane, fault(WHO, error))
        return commands.T.copy()
