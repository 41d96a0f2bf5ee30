"""The `python` world: the user's own code, which steps a whole batch with the episode axis first."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.fields import Count, Entry, FileNames, Period
from situated.core.flattening import WrongShape
from situated.core.keyed import WORLD_STREAM
from situated.core.lanes import Lanes
from situated.core.signals import vector_signal
from situated.core.spec import WorldSpec
from situated.core.text import format_value
from situated.core.times import Clock
from situated.usercode.batched import Batch, as_channels, call_isolating_faults, has_explicit_state, instance_of
from situated.usercode.faults import describe_fault, user_faults
from situated.usercode.loading import UserCode
from situated.worlds.abilities import Pushable
from situated.worlds.base import Drive, Setting, Simulator, Transition, World

_WHO = "the world"
"""What a message calls the user's code."""

_TRIAL_EPISODES = 7

# A step's result is one array: the channels of the next state, and then these two rows.
_EXTRA_ROWS = 2
_REWARD_ROW = -2
_TERMINATED_ROW = -1


class Python(World):
    """The user's own batched world: `start(batch)`, `step(state, applied, batch)` and perhaps `read(state, batch)`."""

    kind: Literal["python"] = "python"
    entry: Entry
    kwargs: dict[str, Any] = Field(default_factory=dict)
    files: FileNames = ()

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def open(self, setting: Setting) -> Simulator:
        loaded = setting.code.load(self.entry)
        if not has_explicit_state(loaded):
            raise InputError(
                f'{format_value(self.entry)} needs start and step methods. For an Env, use kind = "gymnasium".'
            )
        user_world = instance_of(loaded, self.kwargs)
        return _PythonSimulator(user_world, format_value(self.entry, quote=False), setting)


class _Attributes(Component):
    """What the user's object says of itself."""

    commands: Count
    horizon: Count | None = None
    dt: Period | None = None


def _read_attributes(user_world: Any, name: str) -> _Attributes:
    """Validate the object's attributes, any of which may be a NumPy number."""
    table = {}
    for key in _Attributes.study_keys():
        if hasattr(user_world, key):
            table[key] = np.asarray(getattr(user_world, key)).tolist()
    return parse(_Attributes, table, f"{name}'s attribute")


def _for_each_episode(value: Any, episodes: int) -> Any:
    """Repeat a scalar for each episode, and leave anything else as it is."""
    if np.ndim(value) == 0:
        return np.full(episodes, value)
    return value


class _PythonSimulator(Simulator, Pushable):
    """Calls the user's object, so that a fault in it ends only the episodes that caused it."""

    def __init__(self, user_world: Any, name: str, setting: Setting) -> None:
        attributes = _read_attributes(user_world, name)
        horizon = setting.horizon_in_steps(Clock(attributes.dt)) or attributes.horizon
        if horizon is None:
            raise InputError("this world has no horizon attribute. Add horizon = N at the top of the study.")
        self._user_world = user_world
        try:
            self._learn_spec(attributes, horizon, name)
        except user_faults() as error:
            raise InputError(f"on a trial step, {describe_fault(_WHO, error)}. Mend it and run again.") from error

    def _learn_spec(self, attributes: _Attributes, horizon: int, name: str) -> None:
        """Set `spec` from what a trial step of a few episodes shows, and check the shapes that the code returns."""
        lanes = Lanes(np.arange(_TRIAL_EPISODES), np.zeros(_TRIAL_EPISODES, np.int64))
        batch = Batch(lanes, slice(None), WORLD_STREAM, attributes.dt)
        state = np.array(self._user_world.start(batch), np.float64)
        reading = state
        if hasattr(self._user_world, "read") and state.ndim == 2:
            reading = np.asarray(self._user_world.read(state.copy(), batch))
        for array in (state, reading):
            if array.ndim != 2 or len(array) != _TRIAL_EPISODES:
                raise WrongShape("a state or a reading whose shape is not (episodes, channels)")

        zero_command = np.zeros((_TRIAL_EPISODES, attributes.commands))
        result = self._user_world.step(state.copy(), zero_command.copy(), batch)
        has_rewards = isinstance(result, tuple)
        self.spec = WorldSpec(
            state=vector_signal(state.shape[1]),
            reading=vector_signal(reading.shape[1]),
            command=vector_signal(attributes.commands),
            horizon=horizon,
            task_family=f"{name}: one task, started by start(batch)",
            dt=attributes.dt,
            has_rewards=has_rewards,
            never_terminates=not has_rewards,
            runs_user_code=True,
            implementation="your own batched code",
        )
        # A second step goes through the checks that the loop's steps will meet, and those need the spec.
        self._advance(state.T, zero_command.T, batch)

    def start(self, lanes: Lanes) -> State:
        def attempt(rows: Ints) -> Floats:
            batch = Batch(lanes, rows, f"{WORLD_STREAM} starting", self.spec.dt)
            return as_channels(self.spec.state, self._user_world.start(batch), len(rows))

        return {"state": call_isolating_faults(attempt, self.spec.state.width, lanes, _WHO)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        if not hasattr(self._user_world, "read"):
            return world["state"]

        def attempt(rows: Ints) -> Floats:
            batch = Batch(lanes, rows, f"{WORLD_STREAM} reading", self.spec.dt)
            reading = self._user_world.read(world["state"].T[rows], batch)
            return as_channels(self.spec.reading, reading, len(rows))

        readings = call_isolating_faults(attempt, self.spec.reading.width, lanes, _WHO)
        return np.where(lanes.live, readings, 0.0)

    def _advance(self, state: Floats, applied: Floats, batch: Batch) -> Floats:
        """Call the user's `step`. Returns the next state, with two more rows: the reward, and whether it terminated."""
        result = self._user_world.step(state.T.copy(), applied.T.copy(), batch)
        if self.spec.has_rewards and isinstance(result, tuple) and len(result) == 3:
            next_state, reward, terminated = result
        elif not self.spec.has_rewards and not isinstance(result, tuple):
            next_state = result
            reward = 0
            terminated = False
        else:
            raise WrongShape("something other than the next state, or (next state, reward, terminated)")
        if np.asarray(terminated).dtype != np.bool_:
            raise WrongShape("(next state, reward, terminated) with a third item that is not booleans")

        reward = _for_each_episode(reward, batch.size)
        terminated = _for_each_episode(terminated, batch.size)
        return np.vstack(
            [
                as_channels(self.spec.state, next_state, batch.size),
                as_channels(vector_signal(1), reward, batch.size),
                as_channels(vector_signal(1), terminated, batch.size),
            ]
        )

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        def attempt(rows: Ints) -> Floats:
            batch = Batch(lanes, rows, WORLD_STREAM, self.spec.dt)
            return self._advance(world["state"][:, rows], drive.applied[:, rows], batch)

        result = call_isolating_faults(attempt, self.spec.state.width + _EXTRA_ROWS, lanes, _WHO, moving)
        moved = moving & lanes.live
        world["state"] = np.where(moved, result[:-_EXTRA_ROWS], world["state"])
        reward = None
        if self.spec.has_rewards:
            reward = np.where(moved, result[_REWARD_ROW], 0.0)
        terminated = moved & (result[_TERMINATED_ROW] != 0)
        return Transition(reward=reward, terminated=terminated)
