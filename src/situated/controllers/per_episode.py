"""A user's controller that takes one reading at a time."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.interfaces import Policy, Simulator
from situated.core.lanes import Lanes
from situated.core.signals import Misshapen
from situated.core.usercode import USER_FAULTS, describe


def fault(error: BaseException) -> str:
    return (
        f"the controller gave {error}" if isinstance(error, Misshapen) else f"the controller raised {describe(error)}"
    )


class Maker:
    """Hands out controllers that remember nothing: made anew, or reused after their `reset()`."""

    def __init__(self, make: Callable[[], Any], kwargs: dict[str, Any], *, only_one: bool = False) -> None:
        self._make = make
        self._kwargs = kwargs
        self._reusable: dict[int, Any] = {}
        self.only_one = only_one

    def fresh(self, place: int) -> Callable[[Any], Any]:
        instance = self._reusable.pop(place) if place in self._reusable else self._make()
        reset = getattr(instance.__self__ if isinstance(instance, MethodType) else instance, "reset", None)
        if callable(reset):
            reset()
            self._reusable[place] = instance
        return partial(instance, **self._kwargs) if self._kwargs else instance


class PerEpisode(Policy):
    runs_user_code = True
    batched = False

    def __init__(self, maker: Maker, world: Simulator, shared: object) -> None:
        self.shared = shared
        self._maker = maker
        self._world = world
        self.most_lanes = 1 if maker.only_one else 256

    def start(self, lanes: Lanes) -> State:
        calls = np.empty(len(lanes), dtype=object)
        for lane in range(len(lanes)):
            try:
                calls[lane] = self._maker.fresh(lane)
            except USER_FAULTS as error:
                lanes.fail(lane, fault(error))
        return {"calls": calls}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        signal, calls = self._world.command, state["calls"]
        readings = self._world.reading.as_rows(observed)
        commands = np.zeros((len(lanes), signal.width))
        for lane in np.flatnonzero(lanes.live).tolist():
            try:
                signal.write(calls[lane](readings[lane]), commands[lane])
            except USER_FAULTS as error:
                commands[lane] = np.nan
                lanes.fail(lane, fault(error))
        return commands.T.copy()
