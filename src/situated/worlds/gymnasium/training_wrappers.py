"""Wrappers that were put on for training, and that would change what a figure means if they were left as they are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.worlds.base import Setting

_FEWEST_SAMPLES = 100
"""Running statistics of fewer readings did not come from training."""
AS_WRAPPED = "To score the environment as it is wrapped, set world.as_wrapped = true."


def _layers(env: Any) -> Iterator[Any]:
    """By each one's own attributes, because wrappers pass a missing name on to the layer below.

    A vector's rows follow it, where they are in this process.
    """
    while env is not None:
        yield env
        attributes = getattr(env, "__dict__", {})
        if isinstance(rows := attributes.get("envs"), list):
            for row in rows:
                yield from _layers(row)
        env = attributes.get("venv", attributes.get("env"))


def _normalisers(env: Any) -> list[Any]:
    """Gymnasium's NormalizeObservation, single or vector, and Stable-Baselines3's VecNormalize."""
    attributes = ((layer, getattr(layer, "__dict__", {})) for layer in _layers(env))
    return [layer for layer, names in attributes if "obs_rms" in names and names.get("norm_obs", True)]


def stop_training(env: Any) -> None:
    """Freeze running statistics and give the task's own rewards back, as an evaluation by hand would."""
    for layer in _layers(env):
        attributes = getattr(layer, "__dict__", {})
        if "norm_reward" in attributes:
            layer.training = False
            layer.norm_reward = False
        if "_update_running_mean" in attributes:
            layer._update_running_mean = False
        if "return_rms" in attributes:  # Gymnasium's has no switch, and divides by the root of their sum
            layer.return_rms.var = 1.0
            layer.epsilon = 0.0


def check_statistics(env: Any) -> None:
    for layer in _normalisers(env):
        moments = layer.obs_rms.values() if isinstance(layer.obs_rms, dict) else [layer.obs_rms]
        if any(getattr(part, "count", _FEWEST_SAMPLES) < _FEWEST_SAMPLES for part in moments):
            raise InputError(
                f"{type(layer).__name__} would normalise the readings with new statistics, and not with those of "
                f"training. Take it off and give the controller's normalize, or load them into it. {AS_WRAPPED}"
            )


def with_wrappers(spec: WorldSpec, env: Any, setting: Setting) -> WorldSpec:
    """The spec, with what the wrappers that remain mean for a stack and a rule."""
    stacks = [layer for layer in _layers(env) if "random_stages" in getattr(layer, "__dict__", {})]
    inner_draws = frozenset(path for layer in stacks for path in layer.random_stages)
    warnings = list(spec.warnings)
    if stacks:
        warnings.append("The environment is already behind wrap(). Those faults are a part of every arm here.")
    normalisers = _normalisers(env)
    if normalisers and setting.judges_state and spec.state is spec.reading and not setting.as_wrapped:
        raise InputError(
            f"{type(normalisers[0]).__name__} normalises the readings, and the success rule would judge those as the "
            f"state. Take it off, and give the controller's normalize. {AS_WRAPPED}"
        )
    return replace(
        spec,
        is_normalised=bool(normalisers),
        has_other_units=bool(normalisers) and not setting.as_wrapped,
        inner_draws=inner_draws,
        warnings=tuple(warnings),
    )
