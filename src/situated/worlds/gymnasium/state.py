"""Reading and pushing the true state of a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.flattening import write_value
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.usercode.faults import user_faults
from situated.worlds.gymnasium.known import inherits_from, keeps_readings
from situated.worlds.gymnasium.spaces import make_idle_action

Reader = Callable[[Any], Any]
"""Gives an environment's reading as it stands, without stepping it."""
StateView = Floats | tuple[float, ...]
"""A state's values, which the environment may go on to change."""

_FLOAT_TYPES = frozenset([float, np.float32, np.float64])


def is_mujoco(env: Any) -> bool:
    """Whether the environment under the wrappers is a `MujocoEnv`."""
    return inherits_from(env.unwrapped, "MujocoEnv")


def copy_true_state(env: Any) -> Floats | None:
    """Copy a `MujocoEnv`'s qpos and qvel, or else `unwrapped.state` if the environment keeps numbers there."""
    if is_mujoco(env):
        return copy_mujoco_state(env)
    return _copy_state_attribute(env.unwrapped)


def copy_mujoco_state(env: Any) -> Floats:
    """Copy a `MujocoEnv`'s qpos and then its qvel."""
    data = env.unwrapped.data
    return np.concatenate([data.qpos, data.qvel])


def _copy_state_attribute(inner: Any) -> Floats | None:
    """Copy an unwrapped environment's `state` as flat floats, or give None if it holds no numbers."""
    try:
        state = np.asarray(getattr(inner, "state", None))
    except user_faults():
        return None
    if state.dtype.kind not in "fiub" or not state.size:
        return None
    return state.astype(np.float64).ravel()


def view_state_attribute(inner: Any) -> StateView | None:
    """Give an unwrapped environment's `state`, or None. This runs on every step, so flat floats are not copied."""
    state: Any = getattr(inner, "state", None)
    form = type(state)
    if form is np.ndarray:
        is_flat_floats = state.ndim == 1 and state.dtype.kind == "f"
    else:
        is_flat_floats = form is tuple and _FLOAT_TYPES.issuperset(map(type, state))
    return state if is_flat_floats else _copy_state_attribute(inner)


def set_state(env: Any, values: Floats) -> None:
    """Write a state back in the form in which the environment keeps it. Integers stay so while they are whole."""
    inner = env.unwrapped
    if is_mujoco(env):
        qpos, qvel = np.split(values, [inner.model.nq])
        inner.set_state(qpos, qvel)
        return
    old_state = inner.state
    old_array = np.asarray(old_state)
    keeps_dtype = old_array.dtype.kind == "f" or (values == values.round()).all()
    dtype = old_array.dtype if keeps_dtype else np.float64
    new_array = values.reshape(old_array.shape).astype(dtype)
    if isinstance(old_state, list):
        inner.state = list(new_array)
    elif isinstance(old_state, tuple):
        inner.state = tuple(new_array)
    elif isinstance(old_state, np.ndarray):
        inner.state = new_array
    else:
        inner.state = new_array.item()


def _read_state_as_observation(env: Any) -> Any:
    space = env.observation_space
    return np.asarray(env.unwrapped.state).astype(space.dtype).reshape(space.shape)


_READERS: tuple[Reader, ...] = (
    lambda env: env.unwrapped._get_obs(),
    lambda env: env.unwrapped._get_ob(),
    _read_state_as_observation,
)


def find_reader(env: Any, spec: WorldSpec, seed: int) -> Reader:
    """Find a way to read an environment after a push, which is shown to give what its own `reset` and `step` give.

    Raises:
        InputError: If there is none.
    """
    if keeps_readings(env):
        action = make_idle_action(spec.command)
        for reader in _READERS:
            try:
                if not _reads_the_same(reader, env, spec.reading, env.reset(seed=seed)[0]):
                    continue
                if _reads_the_same(reader, env, spec.reading, env.step(action)[0]):
                    return reader
            except user_faults():
                continue
    raise InputError(
        "a pushed state could not be read back from this environment. Give it a _get_obs() method that returns "
        "what step() returns, with no wrapper that may change readings, or disturb it with actuator.bias instead."
    )


def _reads_the_same(reader: Reader, env: Any, signal: Signal, reading: Any) -> bool:
    """Whether a reader gives the values of the reading that the environment has just given."""
    rows = np.empty((2, signal.width))
    write_value(signal, reading, rows[0])
    write_value(signal, reader(env), rows[1])
    return np.array_equal(rows[0], rows[1])
