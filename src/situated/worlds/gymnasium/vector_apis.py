"""Gymnasium's `VectorEnv` and Stable-Baselines3's `VecEnv`, behind one interface that gives NumPy arrays.

A row is one of a vector's sub-environments.
"""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from situated.core.arrays import Floats, Mask
from situated.worlds.gymnasium.known import inherits_from


class Stepped(NamedTuple):
    """What one step of a vector gave, with an entry for each row."""

    readings: Any
    rewards: Floats
    terminated: Mask
    truncated: Mask
    get_last_reading: Callable[[int], Any]
    """Gives the last reading of a row that has just ended, or None if the vector does not show that separately."""
    get_info: Callable[[int], Mapping[str, Any] | None]
    """Gives a row's info, or None if the row has just ended and the vector shows only its next episode's."""


class Vector(ABC):
    """A vector environment, `env`, whose `size` rows each run an episode of their own."""

    reading_space: Any
    """The space of one row's reading."""
    action_space: Any
    """The space of one row's action."""
    resets_at_once: bool | None
    """Whether a row that ends is reset in the same step. None if the vector does not say."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.size = int(env.num_envs) if hasattr(env, "num_envs") else len(env)
        self._device: Any = None
        """Where its tensors are, if it uses torch."""

    @abstractmethod
    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        """Reset every row, with a seed for each, one for all or none, and give the readings."""

    @abstractmethod
    def step(self, actions: Any) -> Stepped:
        """Step every row, given actions whose first axis is the row."""

    @abstractmethod
    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        """Call a method in each row that is a Gymnasium environment in another process, and give the results."""

    @property
    def _inner(self) -> Any:
        """The vector under its wrappers."""
        return getattr(self.env, "unwrapped", self.env)

    @property
    def registration(self) -> Any:
        """The `EnvSpec` that the vector was made from, or None."""
        return getattr(self.env, "spec", None)

    @property
    def local_rows(self) -> list[Any]:
        """The rows' own Gymnasium environments, or none if they are not in this process."""
        envs = getattr(self._inner, "envs", None)
        if isinstance(envs, list) and all(isinstance(env, gymnasium.Env) for env in envs):
            return envs
        return []

    def remote_rows_have(self, attribute: str) -> bool:
        """Whether any row in another process has an attribute, in its environment or in a wrapper."""
        return any(self._call_remote_rows("has_wrapper_attr", attribute))

    def find_time_limit(self) -> int | None:
        """Find the steps after which the vector truncates a row that is not in this process, if it shows that."""
        if self.remote_rows_have("_max_episode_steps"):
            return int(min(self._call_remote_rows("get_wrapper_attr", "_max_episode_steps")))
        inner = self._inner
        config = getattr(inner, "config", None)
        envpool_limit = config.get("max_episode_steps") if isinstance(config, Mapping) else None
        limits = (
            getattr(inner, "max_episode_steps", None),
            getattr(inner, "max_episode_length", None),  # This is Isaac Lab's name.
            envpool_limit,
            getattr(self.registration, "max_episode_steps", None),
        )
        for limit in limits:
            if isinstance(limit, int | np.integer):
                return int(limit)
        return None

    def lift_time_limit(self) -> None:
        """Lift the limit that `find_time_limit` finds, where there is a known way."""
        inner = self._inner
        if self.remote_rows_have("_max_episode_steps"):
            self._call_remote_rows("set_wrapper_attr", "_max_episode_steps", sys.maxsize)
        elif type(inner).__module__.startswith("gymnasium.envs.") and hasattr(inner, "max_episode_steps"):
            inner.max_episode_steps = int(np.iinfo(np.int32).max)

    def _to_numpy(self, value: Any) -> Any:
        """Turn any torch tensors within a value into arrays, and note their device."""

        def convert(part: Any) -> Any:
            if not hasattr(part, "detach"):
                return part
            self._device = part.device
            return part.detach().cpu().numpy()

        return _map_leaves(value, convert)

    def _to_device(self, actions: Any) -> Any:
        """Turn actions into tensors if the vector has given any, on their device."""
        if self._device is None:
            return actions
        import torch

        return _map_leaves(actions, lambda part: torch.as_tensor(part, device=self._device))

    def _to_flat_array(self, values: Any, dtype: Any) -> Any:
        """Copy one value for each row into an array of shape (rows,)."""
        return np.array(self._to_numpy(values), dtype).reshape(self.size)


class GymnasiumVector(Vector):
    """A vector with Gymnasium's API, which envpool and Isaac Lab have too."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if hasattr(env, "single_observation_space"):
            self.reading_space = env.single_observation_space
            self.action_space = env.single_action_space
        else:
            self.reading_space = env.observation_space
            self.action_space = env.action_space
        mode = getattr(env, "metadata", {}).get("autoreset_mode")
        mode_name = getattr(mode, "value", mode)
        self._resets_itself = mode_name != gymnasium.vector.AutoresetMode.DISABLED.value
        self._ended = np.zeros(self.size, np.bool_)
        if mode_name is not None:
            self.resets_at_once = mode_name == gymnasium.vector.AutoresetMode.SAME_STEP.value
        elif inherits_from(env, "EnvPoolMixin"):
            self.resets_at_once = False
        elif not isinstance(env, gymnasium.vector.VectorEnv):  # Isaac Lab's vectors are such.
            self.resets_at_once = True
        else:
            self.resets_at_once = None

    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        inner = self._inner
        if isinstance(inner, gymnasium.vector.AsyncVectorEnv):
            return inner.call(method, *arguments)
        return ()

    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        self._ended[:] = False
        with warnings.catch_warnings(action="ignore"):  # envpool says each time that it ignores the seeds.
            result = self.env.reset() if seeds is None else self.env.reset(seed=seeds)
            return self._to_numpy(result[0])

    def step(self, actions: Any) -> Stepped:
        if not self._resets_itself and self._ended.any():
            self.env.reset(options={"reset_mask": self._ended})
        readings, rewards, terminated, truncated, infos = self.env.step(self._to_device(actions))
        terminated = self._to_flat_array(terminated, np.bool_)
        truncated = self._to_flat_array(truncated, np.bool_)
        ended = terminated | truncated
        self._ended = ended
        last_readings = None
        if isinstance(infos, Mapping):
            last_readings = infos.get("final_obs", infos.get("final_observation"))

        def get_last_reading(row: int) -> Any:
            if last_readings is None:
                return None
            return self._to_numpy(_map_leaves(last_readings, lambda part: part[row]))

        def get_info(row: int) -> Mapping[str, Any] | None:
            info = _select_row(self._to_numpy(infos), row) if isinstance(infos, Mapping) else infos[row]
            if not ended[row]:
                return dict(info)
            if info.get("final_info") is not None:
                return dict(info["final_info"])
            has_been_reset = self.resets_at_once or last_readings is not None
            if has_been_reset:
                return None
            return dict(info)

        return Stepped(
            readings=self._to_numpy(readings),
            rewards=self._to_flat_array(rewards, np.float64),
            terminated=terminated,
            truncated=truncated,
            get_last_reading=get_last_reading,
            get_info=get_info,
        )


class BaselinesVector(Vector):
    """A `VecEnv` of Stable-Baselines3."""

    resets_at_once = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.reading_space = env.observation_space
        self.action_space = env.action_space

    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        inner = self.env.unwrapped
        if inherits_from(inner, "SubprocVecEnv"):
            return list(inner.env_method(method, *arguments))
        return ()

    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        if isinstance(seeds, int):
            self.env.seed(seeds)
        elif seeds is not None:  # Its seed() can only count up from one number.
            self.env.unwrapped._seeds = list(seeds)
        return self._to_numpy(self.env.reset())

    def step(self, actions: Any) -> Stepped:
        readings, rewards, ended, infos = self.env.step(self._to_device(actions))
        ended = self._to_flat_array(ended, np.bool_)
        truncated = ended & [bool(info.get("TimeLimit.truncated")) for info in infos]
        rewards = self._to_flat_array(rewards, np.float64)
        return Stepped(
            readings=self._to_numpy(readings),
            rewards=rewards,
            terminated=ended & ~truncated,
            truncated=truncated,
            get_last_reading=lambda row: self._to_numpy(infos[row].get("terminal_observation")),
            get_info=lambda row: infos[row],
        )


def find_vector_class(env: Any) -> type[Vector] | None:
    """Find the kind of `Vector` that suits an environment, or give None if it is no vector."""
    if inherits_from(env, "VecEnv"):
        return BaselinesVector
    if isinstance(env, gymnasium.vector.VectorEnv) or inherits_from(env, "EnvPoolMixin"):
        return GymnasiumVector
    # Isaac Lab's vectors are a plain Env by their class.
    if hasattr(type(env), "unwrapped") and hasattr(env, "single_action_space"):
        return GymnasiumVector
    return None


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to each leaf within nested mappings and tuples."""
    if isinstance(value, Mapping):
        return {key: _map_leaves(part, change) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(_map_leaves(part, change) for part in value)
    return change(value)


def _select_row(infos: Mapping[str, Any], row: int) -> dict[str, Any]:
    """Take one row's info from a vector's. There, a key with an underscore in front says which rows have that key."""
    info = {}
    for key, values in infos.items():
        is_mask = key.startswith("_") and key[1:] in infos
        if is_mask or (f"_{key}" in infos and not infos[f"_{key}"][row]):
            continue
        if isinstance(values, Mapping):
            info[key] = _select_row(values, row)
        elif np.ndim(values):
            info[key] = values[row]
        else:
            info[key] = values
    return info
