"""A user's controller that takes a whole batch of readings, with the episode axis first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.controllers.instances import Maker, UsersPolicy, fault
from situated.core.arrays import Floats, Ints, State
from situated.core.interfaces import Simulator
from situated.core.lanes import BatchFault, Lanes
from situated.core.signals import WrongShape
from situated.core.usercode import USER_FAULTS


@dataclass(frozen=True)
class Batch:
    """What an object with `start` and `step` methods is told about the episodes that it is given."""

    size: int
    """How many episodes there are. It falls as they end."""
    step: int
    dt: float | None
    """Seconds per step, where the world says."""


class _Batched(UsersPolicy):
    def _commands(self, answer: Any, count: int) -> Floats:
        commands = np.empty((self._world.command.width, count))
        self._world.command.write(answer, commands.T)
        return commands

    def _isolating(self, attempt: Callable[[Ints], Floats], lanes: Lanes) -> Floats:
        """Commands for the live lanes, halving them until each fault is down to its own episode."""
        commands = np.full((self._world.command.width, len(lanes)), np.nan)
        waiting = [np.flatnonzero(lanes.live)] if lanes.live.any() else []
        while waiting:
            rows = waiting.pop()
            try:
                commands[:, rows] = attempt(rows)
            except WrongShape as error:
                # A function of one reading can happen to fit a batch of some size, so smaller ones are not tried.
                for lane in rows.tolist():
                    lanes.fail(lane, fault(error))
            except USER_FAULTS as error:
                if len(rows) == 1:
                    lanes.fail(int(rows[0]), fault(error))
                else:
                    waiting += np.array_split(rows, 2)
        return commands


class BatchFunction(_Batched):
    def __init__(self, function: Callable[[Any], Any], world: Simulator) -> None:
        super().__init__(world)
        self._function = function

    def _call(self, observed: Floats) -> Floats:
        return self._commands(self._function(self._world.reading.as_batch(observed)), observed.shape[1])

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        try:
            return self._call(observed)
        except USER_FAULTS:
            return self._isolating(lambda rows: self._call(observed[:, rows]), lanes)


class BatchInstance(_Batched):
    """A callable object may keep something per row, so each episode keeps its row until the whole batch has ended."""

    def __init__(self, maker: Maker, world: Simulator) -> None:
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
            return self._commands(answer, self._size).take(lanes.index, axis=1)
        except USER_FAULTS as error:
            if self._size > 1 and not isinstance(error, WrongShape):
                raise BatchFault from error
            for lane in range(len(lanes)):
                lanes.fail(lane, fault(error))
            return np.full((self._world.command.width, len(lanes)), np.nan)


class ExplicitState(_Batched):
    """`start(batch)` gives the state, and `step(state, readings, batch)` the pair (state, commands).

    The state is an array with the episode axis first, or a dict, tuple or list of such states.
    """

    def __init__(self, controller: Any, world: Simulator) -> None:
        super().__init__(world)
        self._controller = controller

    def start(self, lanes: Lanes) -> State:
        try:
            self._layout = self._controller.start(Batch(len(lanes), 0, self._world.dt))
            arrays = _arrays(self._layout, len(lanes))
        except USER_FAULTS as error:
            for lane in range(len(lanes)):
                lanes.fail(lane, fault(error))
            return {}
        return {str(place): np.moveaxis(array, 0, -1).copy() for place, array in enumerate(arrays)}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        def attempt(rows: Ints) -> Floats:
            own = _rebuilt(self._layout, (np.moveaxis(array[..., rows], -1, 0) for array in state.values()))
            readings = self._world.reading.as_batch(observed[:, rows])
            result = self._controller.step(own, readings, Batch(len(rows), lanes.step, self._world.dt))
            if not (isinstance(result, tuple) and len(result) == 2):
                raise WrongShape("something other than the pair (state, commands)")
            commands = self._commands(result[1], len(rows))
            arrays = [np.moveaxis(array, 0, -1) for array in _arrays(result[0], len(rows))]
            if [new.shape[:-1] for new in arrays] != [old.shape[:-1] for old in state.values()]:
                raise WrongShape("a state whose arrays are not shaped as start() made them")
            for key, array in zip(state, arrays, strict=True):
                state[key] = state[key].astype(np.result_type(state[key], array), copy=False)
                state[key][..., rows] = array
            return commands

        return self._isolating(attempt, lanes)


def _arrays(state: Any, count: int) -> list[NDArray[Any]]:
    if state is None:
        return []
    if isinstance(state, dict | tuple | list):
        parts = [state[key] for key in sorted(state)] if isinstance(state, dict) else state
        return [array for part in parts for array in _arrays(part, count)]
    array = np.asarray(state)
    if array.shape[:1] != (count,):
        raise WrongShape("a state with an array whose first axis is not the episode")
    return [array]


def _rebuilt(layout: Any, arrays: Any) -> Any:
    if isinstance(layout, dict):
        return {key: _rebuilt(layout[key], arrays) for key in sorted(layout)}
    if isinstance(layout, tuple | list):
        parts = [_rebuilt(part, arrays) for part in layout]
        return type(layout)(*parts) if hasattr(layout, "_fields") else type(layout)(parts)
    return None if layout is None else next(arrays)
