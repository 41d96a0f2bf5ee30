"""Reading and pushing the true state of a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.usercode.faults import user_faults
from situated.worlds.gymnasium.known import keeps_readings

Reader = Callable[[Any], Any]

_READERS: tuple[Reader, ...] = (
    lambda env: env.unwrapped._get_obs(),
    lambda env: env.unwrapped._get_ob(),
    lambda env: (
        np.asarray(env.unwrapped.state).astype(env.observation_space.dtype).reshape(env.observation_space.shape)
    ),
)


def is_mujoco(env: Any) -> bool:
    return any(base.__name__ == "MujocoEnv" for base in type(env.unwrapped).__mro__)


def true_state(env: Any) -> Floats | None:
    """A copy of MuJoCo's qpos and qvel, or of `unwrapped.state` if the environment keeps numbers there."""
    if is_mujoco(env):
        return np.concatenate([env.unwrapped.data.qpos, env.unwrapped.data.qvel])
    return kept_state(env.unwrapped)


def kept_state(inner: Any) -> Floats | None:
    try:
        state = np.asarray(getattr(inner, "state", None))
    except user_faults():
        return None
    return state.astype(np.float64).ravel() if state.dtype.kind in "fiub" and state.size else None


def set_state(env: Any, values: Floats) -> None:
    """Write the state back in the form in which the environment keeps it."""
    if is_mujoco(env):
        env.unwrapped.set_state(*np.split(values, [env.unwrapped.model.nq]))
        return
    old = env.unwrapped.state
    like = np.asarray(old)
    keeps_dtype = like.dtype.kind == "f" or (values == values.round()).all()
    new = values.reshape(like.shape).astype(like.dtype if keeps_dtype else np.float64)
    if isinstance(old, list | tuple):
        env.unwrapped.state = list(new) if isinstance(old, list) else tuple(new)
    else:
        env.unwrapped.state = new if isinstance(old, np.ndarray) else new.item()


def find_reader(env: Any, reading: Signal, action: Any, seed: int) -> Reader:
    """A way to read the environment after a push, shown to give what its own `reset` and `step` give."""

    def agrees(reader: Reader, own: Any) -> bool:
        rows = np.empty((2, reading.width))
        reading.write(own, rows[0])
        reading.write(reader(env), rows[1])
        return np.array_equal(rows[0], rows[1])

    if keeps_readings(env):
        for reader in _READERS:
            try:
                if agrees(reader, env.reset(seed=seed)[0]) and agrees(reader, env.step(action)[0]):
                    return reader
            except user_faults():
                continue
    raise InputError(
        "a pushed state could not be read back from this environment. Give it a _get_obs() method that returns "
        "what step() returns, with no wrapper that may change readings, or disturb it with actuator.bias instead."
    )


def feels(env: Any, change: Floats, action: Any, seed: int) -> bool:
    """Whether adding `change` to `unwrapped.state` alters the next step. If not, that attribute is only a copy."""
    results = []
    for push in (0 * change, change):
        env.reset(seed=seed)
        set_state(env, np.asarray(true_state(env)) + push)
        _, reward, terminated, _, _ = env.step(action)
        results.append((np.asarray(true_state(env)).tobytes(), repr(reward), bool(terminated)))
    return results[0] != results[1]
