"""Making a Gymnasium environment, and what must be found out about it before it runs."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium

from situated.core.component import is_number
from situated.core.errors import InputError
from situated.core.signals import Misshapen
from situated.core.usercode import describe, ignoring_user_faults, user_faults
from situated.worlds.gym_known import keeps_steps, wrappers

_SEEDS_TRIED = 100


def make(factory: Callable[[], Any], horizon: int | None) -> Any:
    env = factory()
    if not isinstance(env, gymnasium.Env):
        raise TypeError(f"{type(env).__name__} is not a gymnasium.Env (old gym environments need shimmy)")
    for layer in _time_limits(env):
        if (horizon or 0) > layer._max_episode_steps:
            layer._max_episode_steps = sys.maxsize
    return env


def make_first(factory: Callable[[], Any], horizon: int | None) -> Any:
    try:
        env = make(factory, horizon)
        _ = env.observation_space, env.action_space
    except user_faults() as error:
        remedy = "Check its name and kwargs"
        if isinstance(error, gymnasium.error.DependencyNotInstalled) and "mujoco" in str(error).lower():
            remedy = "In the clone, run: pip install '.[mujoco]'"
        elif isinstance(error, gymnasium.error.UnregisteredEnv):
            remedy = 'If a module of yours registers it, write id = "module:Name-v0"'
        raise InputError(f"the environment could not be made: {describe(error).rstrip('.')}. {remedy}.") from error
    parameters = inspect.signature(env.unwrapped.reset).parameters
    if "seed" not in parameters and not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        raise InputError(
            "the environment's reset() takes no seed, as in the old gym API. Give it the signature "
            "reset(self, *, seed=None, options=None), or wrap it with shimmy's GymV21CompatibilityV0."
        )
    return env


def reset(env: Any, seed: int) -> Any:
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise Misshapen("something other than the pair (reading, info)")
    return result[0]


def first_reading(env: Any, seeds: Sequence[int]) -> tuple[int, Any]:
    """A seed that resets, and its reading. A seed that does not will cost only its own episodes."""
    for seed in seeds[:_SEEDS_TRIED]:
        with ignoring_user_faults():
            return seed, reset(env, seed)
    return seeds[0], None


def _time_limits(env: Any) -> list[Any]:
    return [layer for layer in wrappers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]


def time_limit(env: Any) -> int | None:
    return min((int(layer._max_episode_steps) for layer in _time_limits(env)), default=None)


def step_period(env: Any) -> float | None:
    inner = env.unwrapped
    is_cartpole = any(base.__name__ == "CartPoleEnv" for base in type(inner).__mro__)
    period: Any = getattr(inner, "tau" if is_cartpole else "dt", None)
    return float(period) if is_number(period) and 0 < period < math.inf and keeps_steps(env) else None


def drawing(env: Any) -> Any:
    """The environment, set to draw itself into arrays."""
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise InputError('it cannot draw itself. That needs "rgb_array" among its metadata\'s render_modes')
    env.unwrapped.render_mode = "rgb_array"
    return env
