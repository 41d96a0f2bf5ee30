"""Trials that refuse a fault which an environment would not feel, and which would therefore seem harmless."""

from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list
from situated.core.flattening import write_value
from situated.core.spec import WorldSpec
from situated.usercode.faults import describe_error, user_faults
from situated.worlds.abilities import IdleParameter
from situated.worlds.gymnasium.physics import TRIAL_STEPS, AttributeTuning
from situated.worlds.gymnasium.pool import Pool
from situated.worlds.gymnasium.source import find_derived_constants, find_use_by_steps
from situated.worlds.gymnasium.spaces import draw_actions, make_idle_action
from situated.worlds.gymnasium.state import copy_true_state, set_state

_TRIAL_FACTORS = (2.0, 1e-3)
"""An attribute is multiplied by each of these in turn, until one has an effect."""
_TRIAL_PUSHES = (0.01, 1, -1)
"""Each of these is added to the whole state in turn, until one has an effect."""


class _StepResult(NamedTuple):
    """What one step led to, in forms that are equal only where every bit is."""

    values: bytes
    """The reading or the state."""
    reward: str
    terminated: bool


def check_attribute_is_felt(pool: Pool, spec: WorldSpec, name: str) -> None:
    """Refuse an attribute whose change would have no effect, or only a part of the effect that it should have."""
    try:
        env = pool.take_for_trial()
        unchanged = _trace_episode(env, spec, pool.trial_seed, name, factor=None)
        traces = (_trace_episode(env, spec, pool.trial_seed, name, factor) for factor in _TRIAL_FACTORS)
        is_felt = any(trace != unchanged for trace in traces)
    except user_faults() as error:
        raise InputError(f"a trial change of {name} failed: {describe_error(error)}. Use world.kwargs.") from error
    if not is_felt:
        # One that each step may read can still act late, on some seeds, or in a state that the trial never reached.
        use = find_use_by_steps(env.unwrapped, name)
        refusal = f"changing {name} had no effect on a trial episode. Use world.kwargs instead."
        if use == "never":
            raise IdleParameter(refusal)
        if use == "doubtful":
            raise InputError(refusal)
    if derived := find_derived_constants(env.unwrapped, name):
        raise InputError(
            f"the environment works out {format_list(derived)} from {name} as it is set up, and that would keep "
            f"its old value. Change {name} through world.kwargs, or have step() work the rest out from it."
        )


def _trace_episode(env: Any, spec: WorldSpec, seed: int, name: str, factor: float | None) -> list[_StepResult]:
    """Run a short episode under fixed random actions, with an attribute multiplied by `factor` unless that is None."""
    env.reset(seed=seed)
    tuning = AttributeTuning(env)
    trace = []
    try:
        if factor is not None:
            value = tuning.read(name)
            if value == 0:  # No factor would change it.
                value = 1.0
            tuning.assign({name: factor * value})
        for action in draw_actions(spec.command, TRIAL_STEPS):
            reading, reward, terminated, truncated, _ = env.step(action)
            row = np.empty(spec.reading.width)
            write_value(spec.reading, reading, row)
            trace.append(_StepResult(row.tobytes(), repr(reward), bool(terminated)))
            if terminated or truncated:
                break
    finally:
        tuning.undo()
    return trace


def check_push_is_felt(env: Any, spec: WorldSpec, seed: int, size: Floats) -> None:
    """Refuse pushes if a change of `unwrapped.state` does not alter the next step, as when that is only a copy.

    Args:
        env: An environment that is free for a trial.
        spec: The environment's spec.
        seed: A seed with which the environment resets.
        size: The study's push, of which only the shape is used.
    """
    action = make_idle_action(spec.command)
    try:
        for amount in _TRIAL_PUSHES:
            push = np.full_like(size, amount)
            if _step_after_push(env, 0 * push, action, seed) != _step_after_push(env, push, action, seed):
                return
    except user_faults() as error:
        raise InputError(f"a trial push failed: {describe_error(error)}. unwrapped.state must be writable.") from error
    raise InputError("changing unwrapped.state has no effect on this environment. Make step() start from it.")


def _step_after_push(env: Any, push: Floats, action: Any, seed: int) -> _StepResult:
    """Reset an environment, add a push to its state, and take one step."""
    env.reset(seed=seed)
    set_state(env, np.asarray(copy_true_state(env)) + push)
    _, reward, terminated, _, _ = env.step(action)
    state = np.asarray(copy_true_state(env))
    return _StepResult(state.tobytes(), repr(reward), bool(terminated))
