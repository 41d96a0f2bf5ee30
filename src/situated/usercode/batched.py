"""Users' code that works on a whole batch, with the episode axis first: a controller, stage, world or monitor."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.keyed import add_normal, uniforms
from situated.core.lanes import Lanes
from situated.core.signals import Signal, WrongShape
from situated.core.text import spell
from situated.usercode.faults import fault, user_faults
from situated.usercode.loading import check_call, made

Rows = Ints | slice
"""The lanes that one call is about."""


class Batch:
    """What batched code is told about the episodes that it is given."""

    def __init__(self, lanes: Lanes, rows: Rows, stream: str, dt: float | None) -> None:
        self._lanes, self._rows, self._stream, self._drawn = lanes, rows, stream, 0
        self.size = len(lanes.index[rows])
        """How many episodes there are. It falls as they end."""
        self.step = lanes.step
        self.dt = dt
        """Seconds between calls, where the world says."""

    def normal(self, columns: int | None = None) -> Floats:
        """Standard normal draws, one for each episode or `columns` of them, which are paired across arms."""
        keys, key_of_row, channels = self._next(columns)
        zeros = np.zeros((len(channels), self.size))
        draws = add_normal(zeros, zeros + 1, keys, key_of_row, channels, self.step)
        return draws[0] if columns is None else draws.T

    def uniform(self, columns: int | None = None) -> Floats:
        """As `normal`, but uniform in [0, 1)."""
        keys, key_of_row, channels = self._next(columns)
        draws = np.array([uniforms(keys, self.step, channel)[key_of_row] for channel in channels.tolist()])
        return draws.reshape(self.size) if columns is None else draws.T

    def _next(self, columns: int | None) -> tuple[Any, Any, Ints]:
        lanes, first = self._lanes, self._drawn
        self._drawn += 1 if columns is None else columns
        lanes.drew[lanes.index[self._rows][lanes.live[self._rows]]] = True
        keys, key_of_lane = lanes.keys(self._stream)
        return keys, key_of_lane[self._rows], np.arange(first, self._drawn)


def as_channels(signal: Signal, answer: Any, count: int) -> Floats:
    """A batch of values from user code, as (channels, lanes)."""
    values = np.empty((signal.width, count))
    signal.write(answer, values.T)
    return values


def isolating(
    attempt: Callable[[Ints], Floats], width: int, lanes: Lanes, who: str, chosen: Mask | None = None
) -> Floats:
    """Values for the live or `chosen` lanes, halved until each fault is down to its own episode. Others get NaN."""
    values = np.full((width, len(lanes)), np.nan)
    chosen = lanes.live if chosen is None else chosen
    waiting = [np.flatnonzero(chosen)] if chosen.any() else []
    while waiting:
        rows = waiting.pop()
        try:
            values[:, rows] = attempt(rows)
        except user_faults() as error:
            # A function of one episode can happen to fit a batch of some size, so a wrong shape is not tried again.
            if len(rows) > 1 and not isinstance(error, WrongShape):
                waiting += np.array_split(rows, 2)
                continue
            for lane in rows.tolist():
                lanes.fail(lane, fault(who, error))
    return values


def has_explicit_state(target: Any) -> bool:
    return hasattr(target, "start") and hasattr(target, "step")


class BatchCode:
    """A function of the batch, or an object whose `start(batch)` gives a state and `step(state, x, batch)` a pair.

    The state is an array with the episode axis first, or a dict, tuple or list of such states.
    """

    def __init__(self, target: Any, kwargs: dict[str, Any], dt: float | None, *, who: str, stream: str) -> None:
        """`who` is what an error calls it, and `stream` keys its draws."""
        self._who, self._stream, self._dt, self._keys = who, stream, dt, list[str]()
        self._function: Callable[..., Any] | None = None
        if has_explicit_state(target):
            self._object = instance_of(target, kwargs)
        elif callable(target) and not isinstance(target, type):
            self._takes_batch = takes_batch(target)
            check_call(target, ("x",), kwargs | ({"batch": None} if self._takes_batch else {}))
            self._function = partial(target, **kwargs)
        else:
            raise InputError(f"entry = {spell(target)} must be a function, or have start and step methods.")

    def start(self, lanes: Lanes) -> State:
        if self._function:
            return {}
        try:
            self._layout = self._object.start(Batch(lanes, slice(None), f"{self._stream} starting", self._dt))
            arrays = _arrays(self._layout, len(lanes))
        except user_faults() as error:
            for lane in range(len(lanes)):
                lanes.fail(lane, fault(self._who, error))
            return {}
        self._keys = [f"own {place}" for place in range(len(arrays))]
        return {key: np.moveaxis(array, 0, -1).copy() for key, array in zip(self._keys, arrays, strict=True)}

    def step(self, state: State, x: Floats, given: Signal, wanted: Signal, lanes: Lanes) -> Floats:
        """The answer to `x`, which is a value of the signal `given`, as a value of the signal `wanted`."""

        def attempt(rows: Rows) -> Floats:
            inputs, batch = given.as_batch(x[:, rows]), Batch(lanes, rows, self._stream, self._dt)
            if self._function is None:
                return self._advance(state, rows, inputs, batch, wanted)
            answer = self._function(inputs, batch=batch) if self._takes_batch else self._function(inputs)
            return as_channels(wanted, answer, batch.size)

        if self._function:
            try:
                return attempt(slice(None))
            except user_faults():
                pass
        return isolating(attempt, wanted.width, lanes, self._who)

    def _advance(self, state: State, rows: Rows, inputs: Any, batch: Batch, wanted: Signal) -> Floats:
        own = _rebuilt(self._layout, (np.moveaxis(state[key][..., rows], -1, 0) for key in self._keys))
        result = self._object.step(own, inputs, batch)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise WrongShape("something other than the pair (state, output)")
        output = as_channels(wanted, result[1], batch.size)
        arrays = [np.moveaxis(array, 0, -1) for array in _arrays(result[0], batch.size)]
        if [new.shape[:-1] for new in arrays] != [state[key].shape[:-1] for key in self._keys]:
            raise WrongShape("a state whose arrays are not shaped as start() made them")
        for key, array in zip(self._keys, arrays, strict=True):
            state[key] = state[key].astype(np.result_type(state[key], array), copy=False)
            state[key][..., rows] = array
        return output


def takes_batch(function: Any) -> bool:
    """Whether a function asks for the `Batch`, by a parameter named batch after its first."""
    try:
        return "batch" in list(inspect.signature(function).parameters)[1:]
    except ValueError:
        return False


def instance_of(target: Any, kwargs: dict[str, Any]) -> Any:
    if isinstance(target, type):
        check_call(target, (), kwargs)
        return made(target, kwargs)
    if kwargs:
        raise InputError(f"{spell(target)} is made already. Name its class, or make it with those values yourself.")
    return target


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


def _rebuilt(layout: Any, arrays: Iterator[NDArray[Any]]) -> Any:
    if isinstance(layout, dict):
        return {key: _rebuilt(layout[key], arrays) for key in sorted(layout)}
    if isinstance(layout, tuple | list):
        parts = [_rebuilt(part, arrays) for part in layout]
        return type(layout)(*parts) if hasattr(layout, "_fields") else type(layout)(parts)
    return None if layout is None else next(arrays)
