"""Making a Gymnasium environment, and what must be found out about it before it runs."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium

from situated.core.errors import InputError
from situated.core.installing import installing
from situated.core.signals import Misshapen
from situated.usercode.faults import describe, user_faults
from situated.worlds.gymnasium.known import wrappers
from situated.worlds.gymnasium.vector_apis import vector_kind


def make(factory: Callable[[], Any]) -> Any:
    env = factory()
    if not isinstance(env, gymnasium.Env) and not vector_kind(env):
        raise TypeError(f"{type(env).__name__} is not a gymnasium.Env (old gym environments need shimmy)")
    return env


def make_first(factory: Callable[[], Any]) -> Any:
    try:
        env = make(factory)
        _ = env.observation_space, env.action_space
    except user_faults() as error:
        remedy = "Check its name and kwargs"
        if isinstance(error, gymnasium.error.DependencyNotInstalled) and "mujoco" in str(error).lower():
            remedy = installing("mujoco")
        elif isinstance(error, gymnasium.error.UnregisteredEnv):
            remedy = 'If a module of yours registers it, write id = "module:Name-v0"'
        raise InputError(f"the environment could not be made: {describe(error).rstrip('.')}. {remedy}.") from error
    if vector_kind(env):
        return env
    parameters = inspect.signature(env.unwrapped.reset).parameters
    if "seed" not in parameters and not any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    ):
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


def time_limits(env: Any) -> list[Any]:
    return [layer for layer in wrappers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]


def has_timed_out(env: Any) -> bool:
    return any(limit._elapsed_steps >= limit._max_episode_steps for limit in time_limits(env))


def own_horizon(env: Any, counts: Sequence[float]) -> int | None:
    """`counts` says how many steps each time limit counts for one `step()`. Under a frame skip that is several."""
    limits = zip(time_limits(env), counts, strict=True)
    return min(
        (math.ceil(wrapper._max_episode_steps / (count if count < math.inf else 1)) for wrapper, count in limits),
        default=None,
    )


def lift_time_limits(env: Any, horizon: int | None, counts: Sequence[float]) -> None:
    """Those that could end an episode before the horizon. The others stay, since a wrapper may act on a truncation."""
    for limit, count in zip(time_limits(env), counts, strict=False):
        if horizon and (horizon - 1) * count >= limit._max_episode_steps:
            limit._max_episode_steps = sys.maxsize


def drawing(env: Any) -> Any:
    """The environment, set to draw itself into arrays."""
    if vector_kind(env) or "rgb_array" not in env.metadata.get("render_modes", ()):
        raise InputError('it cannot draw itself. That needs "rgb_array" among its metadata\'s render_modes')
    env.unwrapped.render_mode = "rgb_array"
    return env


def with_options(env: Any, options: Mapping[str, Any]) -> Any:
    """The environment, set to be reset with these. A wrapper would count as one that may change its steps."""
    plain_reset = env.reset
    env.reset = lambda **arguments: plain_reset(**{"options": deepcopy(options)} | arguments)
    return env
