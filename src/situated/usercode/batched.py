"""Users' code that works on a whole batch, with the episode axis first: a controller, stage, world or monitor."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.flattening import WrongShape, write_value
from situated.core.keyed import add_normal, draw_uniforms
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.text import format_value
from situated.usercode.faults import describe_fault, user_faults
from situated.usercode.loading import check_call, instantiate
from situated.usercode.state_arrays import flatten_state, rebuild_state

Rows = Ints | slice
"""The lanes that one call is about."""


class _DrawKeys(NamedTuple):
    """What identifies the numbers of one draw, besides the step."""

    keys: Bits
    """The distinct random keys of the batch."""
    key_of_row: NDArray[np.uint32]
    channels: Ints
    """One for each column. No other draw from the same `Batch` has them."""


class Batch:
    """What batched code is told about the episodes that it is given, and its source of random numbers.

    You never make one. It is passed to the `start` and `step` of your batched controller, stage, monitor or world, and
    to a batched function that has a parameter named `batch`. Its draws follow from each episode's seed and the step,
    so they repeat, and paired arms get the same ones.

    Attributes:
        size: The number of episodes in the call, which falls as they end.
        step: The number of the step that all of them are on, from 0.
        dt: Seconds between calls, or None if the world does not say.

    Example:
        >>> def act(readings, batch):
        ...     return -0.5 * readings + 0.01 * batch.normal(1)
        >>> controller = {"kind": "python", "entry": act, "batched": True}
        >>> success = {"kind": "final", "tolerance": 0.1}
        >>> study = situated.Study(world="tracker", controller=controller, success=success, seeds=5)
        >>> situated.run(study).episodes.height
        5
    """

    def __init__(self, lanes: Lanes, rows: Rows, stream: str, dt: float | None) -> None:
        """Tell of some `rows` of the `lanes`. The `stream` keeps these draws apart from those of other parts."""
        self._lanes = lanes
        self._rows = rows
        self._stream = stream
        self._channels_drawn = 0
        self.size = len(lanes.index[rows])
        self.step = lanes.step
        self.dt = dt

    def normal(self, columns: int | None = None) -> Floats:
        """Draw standard normal numbers, which are paired across arms. Each call gives new ones.

        Args:
            columns: How many to draw for each episode. Default: one, without an axis of its own.

        Returns:
            An array of shape (size,), or (size, columns).

        Example:
            >>> def add_noise(readings, batch):
            ...     return readings + 0.1 * batch.normal(readings.shape[1])
            >>> situated.testing.check_stage(add_noise)
        """
        keys, key_of_row, channels = self._next_draw(columns)
        zeros = np.zeros((len(channels), self.size))
        draws = add_normal(zeros, zeros + 1, keys, key_of_row, channels, self.step)
        if columns is None:
            return draws.reshape(self.size)
        return draws.T

    def uniform(self, columns: int | None = None) -> Floats:
        """Draw numbers that are uniform in [0, 1), and paired across arms. Each call gives new ones.

        Args:
            columns: How many to draw for each episode. Default: one, without an axis of its own.

        Returns:
            An array of shape (size,), or (size, columns).

        Example:
            >>> def lose_a_tenth(readings, batch):
            ...     return readings * (batch.uniform(1) >= 0.1)
            >>> situated.testing.check_stage(lose_a_tenth)
        """
        keys, key_of_row, channels = self._next_draw(columns)
        draws = np.array([draw_uniforms(keys, self.step, channel)[key_of_row] for channel in channels.tolist()])
        if columns is None:
            return draws.reshape(self.size)
        return draws.T

    def _next_draw(self, columns: int | None) -> _DrawKeys:
        """Take the next unused channels, and note that the live episodes have drawn."""
        lanes = self._lanes
        first_channel = self._channels_drawn
        count = 1 if columns is None else columns
        self._channels_drawn += count
        live_positions = lanes.index[self._rows][lanes.live[self._rows]]
        lanes.has_drawn[live_positions] = True
        keys, key_of_lane = lanes.random_keys(self._stream)
        return _DrawKeys(keys, key_of_lane[self._rows], np.arange(first_channel, self._channels_drawn))


def as_channels(signal: Signal, answer: Any, count: int) -> Floats:
    """Check user code's values of a signal for `count` episodes, and give them as (channels, lanes)."""
    values = np.empty((signal.width, count))
    write_value(signal, answer, values.T)
    return values


def call_isolating_faults(
    attempt: Callable[[Ints], Floats], width: int, lanes: Lanes, who: str, chosen: Mask | None = None
) -> Floats:
    """Call user code on a batch, and halve the batch until each fault is down to its own episode, which is failed.

    Args:
        attempt: Gives the values of some lanes, as (width, those lanes).
        width: How many channels the values have.
        lanes: The running episodes.
        who: What an episode's reason calls the code.
        chosen: The lanes to ask about. Default: the live ones.

    Returns:
        The values, as (width, lanes), with NaN in each lane that failed or was not asked about.
    """
    values = np.full((width, len(lanes)), np.nan)
    if chosen is None:
        chosen = lanes.live
    if not chosen.any():
        return values
    waiting = [np.flatnonzero(chosen)]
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
                lanes.fail(lane, describe_fault(who, error))
    return values


def has_explicit_state(target: Any) -> bool:
    """Whether it is an object, or the class of one, with `start` and `step`."""
    return hasattr(target, "start") and hasattr(target, "step")


def instance_of(target: Any, kwargs: dict[str, Any]) -> Any:
    """Make an instance of a class with `kwargs`. An object that is made already stays as it is, and takes none."""
    if isinstance(target, type):
        check_call(target, (), kwargs)
        return instantiate(target, kwargs)
    if kwargs:
        raise InputError(
            f"{format_value(target)} is made already. Name its class, or make it with those values yourself."
        )
    return target


def _takes_batch(function: Any) -> bool:
    """Whether a function asks for the `Batch`, by a parameter named batch after its first."""
    try:
        parameters = list(inspect.signature(function).parameters)
    except ValueError:  # It has no signature, like some built-in functions.
        return False
    return "batch" in parameters[1:]


class BatchCode:
    """A function of the batch, or an object whose `start(batch)` gives a state and `step(state, x, batch)` a pair.

    The pair is the new state and the output. `state_arrays.py` says what a state may be.
    """

    def __init__(self, target: Any, kwargs: dict[str, Any], dt: float | None, *, who: str, stream: str) -> None:
        """Check how the code can be called, and make it if it is a class.

        Args:
            target: The function, class or object.
            kwargs: Passed to a class when it is made, or to a function on every call.
            dt: Seconds between calls, if the world says.
            who: What an error calls the code.
            stream: The name that keys its draws.
        """
        self._who = who
        self._stream = stream
        self._dt = dt
        self._state_keys: list[str] = []
        self._function: Callable[..., Any] | None = None
        if has_explicit_state(target):
            self._object = instance_of(target, kwargs)
        elif callable(target) and not isinstance(target, type):
            self._takes_batch = _takes_batch(target)
            keywords = dict(kwargs)
            if self._takes_batch:
                keywords["batch"] = None
            check_call(target, ("x",), keywords)
            self._function = partial(target, **kwargs)
        else:
            raise InputError(f"entry = {format_value(target)} must be a function, or have start and step methods.")

    def start(self, lanes: Lanes) -> State:
        """Give the initial state, with the lane axis last, or {} for a function. If `start` raises, all lanes fail."""
        if self._function:
            return {}
        try:
            self._first_state = self._object.start(Batch(lanes, slice(None), f"{self._stream} starting", self._dt))
            arrays = flatten_state(self._first_state, len(lanes))
        except user_faults() as error:
            for lane in range(len(lanes)):
                lanes.fail(lane, describe_fault(self._who, error))
            return {}
        self._state_keys = [f"own {place}" for place in range(len(arrays))]
        return {key: np.moveaxis(array, 0, -1).copy() for key, array in zip(self._state_keys, arrays, strict=True)}

    def step(self, state: State, values: Floats, takes: Signal, gives: Signal, lanes: Lanes) -> Floats:
        """Call the code on `values` of the signal `takes`, and return the signal `gives`, both as (channels, lanes)."""

        def attempt(rows: Rows) -> Floats:
            inputs = takes.as_batch(values[:, rows])
            batch = Batch(lanes, rows, self._stream, self._dt)
            if self._function is None:
                return self._step_object(state, rows, inputs, batch, gives)
            if self._takes_batch:
                return as_channels(gives, self._function(inputs, batch=batch), batch.size)
            return as_channels(gives, self._function(inputs), batch.size)

        # A function has no state to spoil, so it is first tried on all lanes, which saves picking out the live ones.
        if self._function:
            try:
                return attempt(slice(None))
            except user_faults():
                pass  # The call below finds the episodes at fault.
        return call_isolating_faults(attempt, gives.width, lanes, self._who)

    def _step_object(self, state: State, rows: Rows, inputs: Any, batch: Batch, gives: Signal) -> Floats:
        """Step the object on some lanes. Their state is updated only once its whole answer has been checked."""
        old_arrays = (np.moveaxis(state[key][..., rows], -1, 0) for key in self._state_keys)
        result = self._object.step(rebuild_state(self._first_state, old_arrays), inputs, batch)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise WrongShape("something other than the pair (state, output)")
        new_state, answer = result
        output = as_channels(gives, answer, batch.size)
        new_arrays = [np.moveaxis(array, 0, -1) for array in flatten_state(new_state, batch.size)]
        if [array.shape[:-1] for array in new_arrays] != [state[key].shape[:-1] for key in self._state_keys]:
            raise WrongShape("a state whose arrays are not shaped as start() made them")
        for key, array in zip(self._state_keys, new_arrays, strict=True):
            # A state that starts as whole numbers may go on as fractions.
            state[key] = state[key].astype(np.result_type(state[key], array), copy=False)
            state[key][..., rows] = array
        return output
