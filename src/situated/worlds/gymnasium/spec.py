"""What a Gymnasium environment is like, by its spaces and by a trial."""

from typing import Any

import gymnasium

from situated.core.errors import InputError
from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec
from situated.core.times import Clock
from situated.worlds.base import Setting
from situated.worlds.gymnasium.known import angles, is_standard, keeps_readings, keeps_steps, known
from situated.worlds.gymnasium.making import own_horizon
from situated.worlds.gymnasium.period import step_period
from situated.worlds.gymnasium.source import never_ends
from situated.worlds.gymnasium.spaces import signal_of, undeclared_keys
from situated.worlds.gymnasium.state import is_mujoco, true_state
from situated.worlds.gymnasium.training_wrappers import with_wrappers
from situated.worlds.gymnasium.trial import Trial

GOAL_KEY = "desired_goal"


def describe_environment(
    env: Any, name: str | None, setting: Setting, trial: Trial, declared_dt: float | None
) -> WorldSpec:
    facts, state = known(env), true_state(env)
    reading = signal_of(env.observation_space, facts.reading, trial.readings)
    command, parts = signal_of(env.action_space), reading.structure if isinstance(reading.structure, dict) else {}
    dt, doubt = step_period(env, trial, declared_dt)
    clock = Clock(dt, f"{doubt}. Set world.dt to the seconds that one step() lasts, or give steps instead")
    if not (horizon := setting.horizon(clock) or own_horizon(env, trial.limit_counts)):
        raise InputError("this environment has no time limit of its own. Add horizon = N at the top of the study.")
    unread_keys = dict.fromkeys(key for given in trial.readings for key in undeclared_keys(reading.structure, given))
    name = name or getattr(env.spec, "id", None) or type(env.unwrapped).__name__
    source = "the clean reading" if state is None else "qpos and qvel" if is_mujoco(env) else "unwrapped.state"
    # These are known to be small, and more lanes share the cost of the loop's step.
    is_small = type(env.unwrapped).__module__.startswith("gymnasium.envs.classic_control.")
    spec = WorldSpec(
        reading if state is None else vector(len(state), facts.state), reading, command, horizon,
        f"{name}: {setting.family()}, started by reset(seed=seed); the state is {source}",
        dt=dt, why_no_dt=clock.why_no_dt,
        goal=Signal(parts[GOAL_KEY]) if GOAL_KEY in parts else None, angles=() if state is None else angles(facts),
        seeded=True, has_rewards=True, runs_user_code=True, never_terminates=facts.never_terminates,
        most_lanes=256 if is_small else 64, implementation=f"Gymnasium {gymnasium.__version__}",
        warnings=(doubt,) if doubt and dt else (), is_standard=is_standard(env), unread_keys=tuple(unread_keys),
        has_plain_readings=keeps_readings(env), never_ends=keeps_steps(env) and never_ends(type(env.unwrapped)),
    )  # fmt: skip
    return with_wrappers(spec, env, setting)
