"""Making a Gymnasium environment and setting it up to run: its time limits, its options and its drawing."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium

from situated.core.errors import InputError
from situated.core.flattening import SignalMismatch
from situated.core.installing import format_install_advice
from situated.usercode.faults import describe_error, user_faults
from situated.worlds.gymnasium.known import list_wrappers
from situated.worlds.gymnasium.vector_apis import find_vector_class


def make(factory: Callable[[], Any]) -> Any:
    """Call a factory, and check that it gives a Gymnasium environment or a vector of them."""
    env = factory()
    if not isinstance(env, gymnasium.Env) and not find_vector_class(env):
        raise TypeError(f"{type(env).__name__} is not a gymnasium.Env (old gym environments need shimmy)")
    return env


def make_first(factory: Callable[[], Any]) -> Any:
    """Make a study's first environment, whose faults are the user's to mend before anything runs.

    Raises:
        InputError: If it cannot be made, lacks its spaces, or has the old gym API.
    """
    try:
        env = make(factory)
        # These raise if the environment has not set its spaces.
        _ = env.observation_space
        _ = env.action_space
    except user_faults() as error:
        remedy = _suggest_remedy(error)
        raise InputError(
            f"the environment could not be made: {describe_error(error).rstrip('.')}. {remedy}."
        ) from error
    if not find_vector_class(env) and not _takes_seed(env.unwrapped.reset):
        raise InputError(
            "the environment's reset() takes no seed, as in the old gym API. Give it the signature "
            "reset(self, *, seed=None, options=None), or wrap it with shimmy's GymV21CompatibilityV0."
        )
    return env


def _suggest_remedy(error: BaseException) -> str:
    """Say what to do about an environment that could not be made."""
    if isinstance(error, gymnasium.error.DependencyNotInstalled) and "mujoco" in str(error).lower():
        return format_install_advice("mujoco")
    if isinstance(error, gymnasium.error.UnregisteredEnv):
        return 'If a module of yours registers it, write id = "module:Name-v0"'
    return "Check its name and kwargs"


def _takes_seed(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return "seed" in parameters or takes_any_keyword


def reset(env: Any, seed: int) -> Any:
    """Reset an environment, and give its first reading."""
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise SignalMismatch("something other than the pair (reading, info)")
    return result[0]


def list_time_limits(env: Any) -> list[Any]:
    """List an environment's `TimeLimit` wrappers, from the outermost in."""
    return [wrapper for wrapper in list_wrappers(env) if isinstance(wrapper, gymnasium.wrappers.TimeLimit)]


def has_timed_out(env: Any) -> bool:
    """Whether any of an environment's time limits has been reached."""
    return any(limit._elapsed_steps >= limit._max_episode_steps for limit in list_time_limits(env))


def find_own_horizon(env: Any, limit_counts: Sequence[float]) -> int | None:
    """Give the steps after which an environment's time limits end an episode, or None if it has none.

    Args:
        env: The environment.
        limit_counts: How many steps each time limit counts for one `step()`. Under a frame skip that is several.
    """
    horizons = []
    for limit, count in zip(list_time_limits(env), limit_counts, strict=True):
        steps_per_call = count if count < math.inf else 1  # An irregular count is taken as one.
        horizons.append(math.ceil(limit._max_episode_steps / steps_per_call))
    return min(horizons, default=None)


def lift_time_limits(env: Any, horizon: int | None, limit_counts: Sequence[float]) -> None:
    """Lift the time limits that could end an episode before the study's horizon, if it gives one.

    The others stay, since a wrapper may act on a truncation.
    """
    for limit, count in zip(list_time_limits(env), limit_counts, strict=False):
        if horizon and (horizon - 1) * count >= limit._max_episode_steps:
            limit._max_episode_steps = sys.maxsize


def enable_drawing(env: Any) -> None:
    """Set an environment to draw itself into arrays."""
    if find_vector_class(env) or "rgb_array" not in env.metadata.get("render_modes", ()):
        raise InputError('it cannot draw itself. That needs "rgb_array" among its metadata\'s render_modes')
    env.unwrapped.render_mode = "rgb_array"


def set_reset_options(env: Any, options: Mapping[str, Any]) -> None:
    """Monkey-patch an environment's `reset`, so that `options` is its default."""
    # A wrapper would do too, but would count as one that may change steps.
    plain_reset = env.reset

    def reset_with_options(**arguments: Any) -> Any:
        defaults = {"options": deepcopy(options)}
        return plain_reset(**(defaults | arguments))

    env.reset = reset_with_options
