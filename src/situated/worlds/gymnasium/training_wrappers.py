"""Wrappers that were put on for training, and that would change what a figure means if they were left as they are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.worlds.base import Setting

AS_WRAPPED = "To score the environment as it is wrapped, set world.as_wrapped = true."

_FEWEST_SAMPLES = 100
"""Running statistics of fewer readings did not come from training."""


def _get_own_attributes(layer: Any) -> dict[str, Any]:
    """Give the attributes that a layer itself holds. Wrappers pass a missing name on to the layer below."""
    return getattr(layer, "__dict__", {})


def _walk_layers(env: Any) -> Iterator[Any]:
    """Yield each wrapper and then the environment. A vector's rows follow it, where they are in this process."""
    while env is not None:
        yield env
        attributes = _get_own_attributes(env)
        rows = attributes.get("envs")
        if isinstance(rows, list):
            for row in rows:
                yield from _walk_layers(row)
        env = attributes.get("venv", attributes.get("env"))


def _find_normalisers(env: Any) -> list[Any]:
    """Find Gymnasium's NormalizeObservation, single or vector, and Stable-Baselines3's VecNormalize."""
    normalisers = []
    for layer in _walk_layers(env):
        attributes = _get_own_attributes(layer)
        if "obs_rms" in attributes and attributes.get("norm_obs", True):
            normalisers.append(layer)
    return normalisers


def stop_training(env: Any) -> None:
    """Freeze running statistics and give the task's own rewards back, as an evaluation by hand would."""
    for layer in _walk_layers(env):
        attributes = _get_own_attributes(layer)
        if "norm_reward" in attributes:
            layer.training = False
            layer.norm_reward = False
        if "_update_running_mean" in attributes:
            layer._update_running_mean = False
        if "return_rms" in attributes:
            # Gymnasium's wrapper has no switch, and divides rewards by the root of the sum of these two.
            layer.return_rms.var = 1.0
            layer.epsilon = 0.0


def check_statistics(env: Any) -> None:
    """Refuse a wrapper that would normalise readings with statistics that did not come from training."""
    for layer in _find_normalisers(env):
        statistics = layer.obs_rms.values() if isinstance(layer.obs_rms, dict) else [layer.obs_rms]
        if any(getattr(part, "count", _FEWEST_SAMPLES) < _FEWEST_SAMPLES for part in statistics):
            raise InputError(
                f"{type(layer).__name__} would normalise the readings with new statistics, and not with those of "
                f"training. Take it off and give the controller's normalize, or load them into it. {AS_WRAPPED}"
            )


def account_for_wrappers(spec: WorldSpec, env: Any, setting: Setting) -> WorldSpec:
    """Add to a spec what the environment's remaining wrappers mean for a stack and a rule.

    Raises:
        InputError: If the success rule would judge normalised readings as the state.
    """
    stacks = [layer for layer in _walk_layers(env) if "random_stages" in _get_own_attributes(layer)]
    inner_draws = frozenset(path for stack in stacks for path in stack.random_stages)
    warnings = list(spec.warnings)
    if stacks:
        warnings.append("The environment is already behind wrap(). Those faults are a part of every arm here.")
    normalisers = _find_normalisers(env)
    has_other_units = bool(normalisers) and not setting.as_wrapped
    if has_other_units and setting.judges_state and spec.state is spec.reading:
        raise InputError(
            f"{type(normalisers[0]).__name__} normalises the readings, and the success rule would judge those as the "
            f"state. Take it off, and give the controller's normalize. {AS_WRAPPED}"
        )
    return replace(
        spec,
        is_normalised=bool(normalisers),
        has_other_units=has_other_units,
        inner_draws=inner_draws,
        warnings=tuple(warnings),
    )
