"""The `python` stage, which is the user's own code."""

from collections.abc import Hashable
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.lanes import Lanes
from situated.core.signals import vector_signal
from situated.stages.base import SignalStage
from situated.stages.site import Site
from situated.usercode.batched import BatchCode
from situated.usercode.part import OwnCode


class Python(OwnCode, SignalStage):
    """The user's own function of (episodes, channels), or object with `start` and `step`."""

    kind: Literal["python"] = "python"

    def sets_each_channel(self) -> bool:
        return True

    def parameters(self, site: Site) -> State:
        code = BatchCode(site.code.load(self.entry), self.kwargs, site.world.spec.dt, who=site.path, stream=site.path)
        # A state holds only arrays, so each lane gets a reference to the one object.
        return {"code": np.array(code, dtype=object)}

    def has_zero_strength(self, parameters: State) -> bool:
        return False

    def structure(self, parameters: State) -> Hashable:
        return self.identity()

    def start(self, parameters: State, site: Site, lanes: Lanes) -> State:
        # Each arm has made its own copy of the code, and the one that is started must outlast the first lane.
        code = np.repeat(parameters["code"][:1], len(lanes))
        user_state: State = code[0].start(lanes)
        return parameters | {"code": code} | user_state

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        signal = vector_signal(len(x))
        output = state["code"][0].step(state, x, signal, signal, lanes)
        return np.where(lanes.live, output, x)
