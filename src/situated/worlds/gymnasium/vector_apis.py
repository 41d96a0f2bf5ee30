"""Gymnasium's `VectorEnv` and Stable-Baselines3's `VecEnv`, behind one interface that gives NumPy arrays."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from situated.core.arrays import Floats, Mask


class Stepped(NamedTuple):
    readings: Any
    rewards: Floats
    terminated: Mask
    truncated: Mask
    last_reading: Callable[[int], Any]
    """Of a row that has just ended, if it is given apart from `readings`. Otherwise None."""
    info: Callable[[int], Mapping[str, Any] | None]
    """None for a row that has just ended, if only its next episode's is given."""


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _mapped(part, change) for key, part in value.items()}
    return tuple(_mapped(part, change) for part in value) if isinstance(value, tuple) else change(value)


class Vector(ABC):
    spaces: tuple[Any, Any]
    """Of one row's reading and action."""
    resets_at_once: bool | None
    """Whether a row that ends is reset in the same step. None if it does not say."""

    def __init__(self, env: Any) -> None:
        self.env, self.size = env, int(env.num_envs if hasattr(env, "num_envs") else len(env))
        self._device: Any = None
        """Where its tensors are, if it uses torch."""

    def _plain(self, value: Any) -> Any:
        def as_array(part: Any) -> Any:
            if not hasattr(part, "detach"):
                return part
            self._device = part.device
            return part.detach().cpu().numpy()

        return _mapped(value, as_array)

    def _own(self, actions: Any) -> Any:
        if self._device is None:
            return actions
        import torch

        return _mapped(actions, lambda part: torch.as_tensor(part, device=self._device))

    def _flat(self, values: Any, dtype: Any) -> Any:
        return np.array(self._plain(values), dtype).reshape(self.size)

    @property
    def singles(self) -> list[Any]:
        """Its rows' own environments, where they are in this process."""
        found = getattr(getattr(self.env, "unwrapped", self.env), "envs", None)
        return found if isinstance(found, list) and all(isinstance(own, gymnasium.Env) for own in found) else []

    @abstractmethod
    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        """The method's result in each row that is a Gymnasium environment in another process."""

    def remote_rows_have(self, attribute: str) -> bool:
        return any(self._call_remote_rows("has_wrapper_attr", attribute))

    def time_limit(self) -> int | None:
        """The steps after which it truncates a row that is not in this process, if it shows that."""
        if self.remote_rows_have("_max_episode_steps"):
            return int(min(self._call_remote_rows("get_wrapper_attr", "_max_episode_steps")))
        inner = getattr(self.env, "unwrapped", self.env)
        config = getattr(inner, "config", None)
        limits = (
            getattr(inner, "max_episode_steps", None),
            getattr(inner, "max_episode_length", None),  # Isaac Lab's
            config.get("max_episode_steps") if isinstance(config, Mapping) else None,  # envpool's
            getattr(getattr(self.env, "spec", None), "max_episode_steps", None),
        )
        return next((int(limit) for limit in limits if isinstance(limit, int | np.integer)), None)

    def lift_time_limit(self) -> None:
        """That of `time_limit`, where there is a known way."""
        inner = getattr(self.env, "unwrapped", self.env)
        if self.remote_rows_have("_max_episode_steps"):
            self._call_remote_rows("set_wrapper_attr", "_max_episode_steps", sys.maxsize)
        elif type(inner).__module__.startswith("gymnasium.envs.") and hasattr(inner, "max_episode_steps"):
            inner.max_episode_steps = int(np.iinfo(np.int32).max)

    @abstractmethod
    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        """With a seed for each row, or one for all."""

    @abstractmethod
    def step(self, actions: Any) -> Stepped: ...


def _row_of(info: Mapping[str, Any], row: int) -> dict[str, Any]:
    """A key with an underscore in front says which rows have the key without it."""
    own = {key: values for key, values in info.items() if not key.startswith("_") or key[1:] not in info}
    return {
        key: _row_of(values, row) if isinstance(values, Mapping) else values[row] if np.ndim(values) else values
        for key, values in own.items()
        if f"_{key}" not in info or info[f"_{key}"][row]
    }


class GymnasiumVector(Vector):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        prefix = "single_" if hasattr(env, "single_observation_space") else ""
        self.spaces = getattr(env, f"{prefix}observation_space"), getattr(env, f"{prefix}action_space")
        mode = getattr(env, "metadata", {}).get("autoreset_mode")
        mode = getattr(mode, "value", mode)
        self._resets_itself = mode != gymnasium.vector.AutoresetMode.DISABLED.value
        self._ended = np.zeros(self.size, np.bool_)
        self.resets_at_once = None
        if mode is not None:
            self.resets_at_once = mode == gymnasium.vector.AutoresetMode.SAME_STEP.value
        elif any(base.__name__ == "EnvPoolMixin" for base in type(env).__mro__):
            self.resets_at_once = False
        elif not isinstance(env, gymnasium.vector.VectorEnv):  # as Isaac Lab's
            self.resets_at_once = True

    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        inner = getattr(self.env, "unwrapped", self.env)
        return inner.call(method, *arguments) if isinstance(inner, gymnasium.vector.AsyncVectorEnv) else ()

    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        self._ended[:] = False
        with warnings.catch_warnings(action="ignore"):  # envpool says each time that it ignores them
            return self._plain(self.env.reset(**{} if seeds is None else {"seed": seeds})[0])

    def step(self, actions: Any) -> Stepped:
        if not self._resets_itself and self._ended.any():
            self.env.reset(options={"reset_mask": self._ended})
        readings, rewards, terminated, truncated, given = self.env.step(self._own(actions))
        terminated, truncated = self._flat(terminated, np.bool_), self._flat(truncated, np.bool_)
        self._ended = ended = terminated | truncated
        lasts = given.get("final_obs", given.get("final_observation")) if isinstance(given, Mapping) else None

        def last_reading(row: int) -> Any:
            own = _mapped(lasts, lambda part: part[row]) if lasts is not None else None
            return self._plain(own)

        def info(row: int) -> Mapping[str, Any] | None:
            entries = _row_of(self._plain(given), row) if isinstance(given, Mapping) else given[row]
            if ended[row] and entries.get("final_info") is not None:
                return dict(entries["final_info"])
            is_next_episodes = ended[row] and (self.resets_at_once or lasts is not None)
            return None if is_next_episodes else dict(entries)

        return Stepped(
            self._plain(readings), self._flat(rewards, np.float64), terminated, truncated, last_reading, info
        )


class BaselinesVector(Vector):
    resets_at_once = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.spaces = env.observation_space, env.action_space

    def _call_remote_rows(self, method: str, *arguments: Any) -> Sequence[Any]:
        inner = self.env.unwrapped
        is_remote = any(base.__name__ == "SubprocVecEnv" for base in type(inner).__mro__)
        return list(inner.env_method(method, *arguments)) if is_remote else ()

    def reset(self, seeds: Sequence[int] | int | None) -> Any:
        if isinstance(seeds, int):
            self.env.seed(seeds)
        elif seeds is not None:  # its seed() can only count up from one number
            self.env.unwrapped._seeds = list(seeds)
        return self._plain(self.env.reset())

    def step(self, actions: Any) -> Stepped:
        readings, rewards, ended, infos = self.env.step(self._own(actions))
        ended = self._flat(ended, np.bool_)
        truncated = ended & [bool(info.get("TimeLimit.truncated")) for info in infos]

        def last_reading(row: int) -> Any:
            return self._plain(infos[row].get("terminal_observation"))

        rewards = self._flat(rewards, np.float64)
        return Stepped(self._plain(readings), rewards, ended & ~truncated, truncated, last_reading, infos.__getitem__)


def vector_kind(env: Any) -> type[Vector] | None:
    bases = {base.__name__ for base in type(env).__mro__}
    if "VecEnv" in bases:
        return BaselinesVector
    is_vector = isinstance(env, gymnasium.vector.VectorEnv) or "EnvPoolMixin" in bases
    # Isaac Lab's are a plain Env by their class.
    return (
        GymnasiumVector
        if is_vector or (hasattr(type(env), "unwrapped") and hasattr(env, "single_action_space"))
        else None
    )
