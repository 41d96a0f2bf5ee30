"""What a Gymnasium environment is like, by its spaces and by a trial."""

from dataclasses import replace
from typing import Any

import gymnasium

from situated.core.errors import InputError
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec
from situated.worlds.base import Setting
from situated.worlds.gymnasium.known import is_standard, keeps_readings, keeps_steps, look_up_facts
from situated.worlds.gymnasium.making import find_own_horizon
from situated.worlds.gymnasium.period import find_step_period
from situated.worlds.gymnasium.source import never_ends
from situated.worlds.gymnasium.spaces import find_undeclared_keys, make_signal
from situated.worlds.gymnasium.state import copy_true_state, is_mujoco
from situated.worlds.gymnasium.training_wrappers import account_for_wrappers
from situated.worlds.gymnasium.trial import Trial

_GOAL_KEY = "desired_goal"
_MOST_LANES = 64
_MOST_CLASSIC_LANES = 256
"""The classic control tasks are known to be small, and more lanes share the cost of the loop's step."""


def describe_environment(
    env: Any, name: str | None, setting: Setting, trial: Trial, declared_dt: float | None
) -> WorldSpec:
    """Make an environment's spec. If it shows no true state, the spec's `state` is the same object as its `reading`.

    Args:
        env: The environment, after its trial.
        name: Its registered id, if the study gives one.
        setting: What the study asks of the world.
        trial: What the trial showed.
        declared_dt: The study's `world.dt` in seconds, if it gives one.
    """
    facts = look_up_facts(env)
    true_state = copy_true_state(env)
    reading = make_signal(env.observation_space, facts.reading_names, trial.readings)
    command = make_signal(env.action_space)
    period = find_step_period(env, trial, declared_dt)
    horizon = setting.horizon_in_steps(period.clock)
    if not horizon:
        horizon = find_own_horizon(env, trial.limit_counts)
    if not horizon:
        raise InputError("this environment has no time limit of its own. Add horizon = N at the top of the study.")
    if true_state is None:
        state = reading
        state_source = "the clean reading"
        angles: tuple[int, ...] = ()
    else:
        state = vector_signal(len(true_state), facts.state_names)
        state_source = "qpos and qvel" if is_mujoco(env) else "unwrapped.state"
        angles = facts.angles
    if not name:
        name = _name_environment(env)
    is_small = type(env.unwrapped).__module__.startswith("gymnasium.envs.classic_control.")
    most_lanes = _MOST_CLASSIC_LANES if is_small else _MOST_LANES
    spec = WorldSpec(
        state=state,
        reading=reading,
        command=command,
        horizon=horizon,
        task_family=f"{name}: {setting.describe_tasks()}, started by reset(seed=seed); the state is {state_source}",
        dt=period.seconds,
        why_no_dt=period.clock.why_no_dt,
        goal=find_goal(reading),
        angles=angles,
        seeded=True,
        has_rewards=True,
        runs_user_code=True,
        never_terminates=facts.never_terminates,
        never_ends=keeps_steps(env) and never_ends(type(env.unwrapped)),
        most_lanes=most_lanes,
        implementation=f"Gymnasium {gymnasium.__version__}",
        warnings=period.warnings,
        is_standard=is_standard(env),
        unread_keys=_list_unread_keys(reading, trial),
        has_plain_readings=keeps_readings(env),
    )
    return account_for_wrappers(spec, env, setting)


def _name_environment(env: Any) -> str:
    """Name an environment by the id that it was made from, or else by its class."""
    if env_id := getattr(env.spec, "id", None):
        return str(env_id)
    return type(env.unwrapped).__name__


def _list_unread_keys(reading: Signal, trial: Trial) -> tuple[str, ...]:
    """List, once each, the keys that the trial's readings held and the observation space lacks."""
    keys: list[str] = []
    for sample in trial.readings:
        keys += find_undeclared_keys(reading.structure, sample)
    return tuple(dict.fromkeys(keys))


def find_goal(reading: Signal) -> Signal | None:
    """Give the signal of a goal-conditioned reading's `desired_goal`, or None if it has none."""
    if isinstance(reading.structure, dict) and _GOAL_KEY in reading.structure:
        return Signal(reading.structure[_GOAL_KEY])
    return None


def find_goal_channels(reading: Signal) -> list[int]:
    """List the channels of a reading that hold its `desired_goal`, if it has one."""
    if find_goal(reading) is None:
        return []
    return list(reading.select_channels([_GOAL_KEY]))


def merge_task_specs(spec: WorldSpec, task_spec: WorldSpec) -> WorldSpec:
    """Widen the spec of a world's tasks to cover one more.

    Raises:
        InputError: If a signal of the new task has another shape.
    """
    for name in ("state", "reading", "command"):
        if _list_shapes(getattr(spec, name)) != _list_shapes(getattr(task_spec, name)):
            raise InputError(f"its {name} has another shape than the first task's. Put it in a study of its own.")
    return replace(
        spec,
        horizon=max(spec.horizon, task_spec.horizon),
        never_terminates=spec.never_terminates or task_spec.never_terminates,
        warnings=tuple(dict.fromkeys([*spec.warnings, *task_spec.warnings])),
    )


def _list_shapes(signal: Signal) -> list[tuple[Any, ...]]:
    """List each of a signal's arrays as its path and its shape."""
    return [(path, leaf.shape) for path, leaf, _ in signal.parts]
