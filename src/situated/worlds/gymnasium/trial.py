"""A few trial steps of an environment, which show what it does, whatever its attributes say."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from situated.core.patching import replaced
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.known import keeps_steps
from situated.worlds.gymnasium.making import reset, time_limits
from situated.worlds.gymnasium.mujoco_data import Route, data_at, find_routes
from situated.worlds.gymnasium.spaces import idle_action, signal_of

_SEEDS_TRIED = 100
_EPISODES = 3
_STEPS = 12
_CLOCK_NAMES = ("time", "sim_time", "simulation_time", "current_time", "elapsed_time", "t", "_time", "_t")
_INNER_STEPS = "inner steps"


@dataclass
class Trial:
    seed: int
    """One that resets, if any does. A seed that does not will cost only its own episodes."""
    readings: list[Any] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    """To each MuJoCo simulation that is stepped."""
    inner_steps: list[float] = field(default_factory=list)
    """How often the wrappers stepped the environment, on each whole step."""
    mujoco_ticks: list[float] = field(default_factory=list)
    """How far MuJoCo's clock moved on each whole step."""
    attribute_ticks: dict[str, list[float]] = field(default_factory=dict)
    """The same for each attribute that looks like a clock."""
    limit_counts: list[float] = field(default_factory=list)
    """For each time limit, how many steps it counts for one `step()`, or infinity where that is not regular."""


def steady(ticks: Sequence[float]) -> float | None:
    """The one positive amount by which a clock moves, if there is one, without the rounding of a running sum."""
    if not ticks or not 0 < ticks[0] < math.inf or not np.allclose(ticks, ticks[0], rtol=1e-6, atol=0):
        return None
    return float(f"{np.mean(ticks):.12g}")


def try_environment(env: Any, seeds: Sequence[int]) -> Trial:
    trial, is_plain = Trial(seeds[0]), keeps_steps(env)
    if is_plain:
        trial.inner_steps = [1]
    trial.limit_counts = [1 if is_plain else math.inf] * len(time_limits(env))
    for seed in seeds[:_SEEDS_TRIED]:
        with ignoring_user_faults():
            trial.seed, trial.readings = seed, [deepcopy(reset(env, seed))]
            break
    else:
        trial.seed = seeds[0]
    with ignoring_user_faults():
        trial.routes = find_routes(env)
        _measure(env, trial, is_plain)
    return trial


def _measure(env: Any, trial: Trial, is_plain: bool) -> None:
    inner, limits, action = env.unwrapped, time_limits(env), idle_action(signal_of(env.action_space))
    names = [name for name in _CLOCK_NAMES if isinstance(vars(inner).get(name), int | float | np.floating)]
    counted_at_reset = [limit._elapsed_steps for limit in limits]
    clocks: dict[Any, Callable[[], float]] = {name: partial(getattr, inner, name) for name in names}
    clocks |= {route: partial(_mujoco_time, env, route) for route in trial.routes}
    clocks |= {number: partial(getattr, limit, "_elapsed_steps") for number, limit in enumerate(limits)}
    ticks: dict[Any, list[float]] = {key: [] for key in (*clocks, _INNER_STEPS)}
    inner_step, inner_steps, endings = inner.step, 0, 0

    def counted_step(*arguments: Any, **keywords: Any) -> Any:
        nonlocal inner_steps
        inner_steps += 1
        return inner_step(*arguments, **keywords)

    clocks[_INNER_STEPS] = lambda: inner_steps
    with replaced(inner, "step", counted_step), ignoring_user_faults():
        for _ in range(_STEPS if names or trial.routes or not is_plain else 1):
            before = {key: float(clock()) for key, clock in clocks.items()}
            reading, _, terminated, truncated, _ = env.step(deepcopy(action))
            trial.readings[1:] = [deepcopy(reading)]
            if not (terminated or truncated):  # the last step of an episode may stop part of the way
                for key, clock in clocks.items():
                    ticks[key].append(float(clock()) - before[key])
            elif (endings := endings + 1) == _EPISODES:
                break
            else:
                reset(env, trial.seed)
    # A simulation whose clock stands still is a copy that is kept for kinematics.
    trial.routes = [route for route in trial.routes if any(ticks[route])] or trial.routes[:1]
    trial.mujoco_ticks = [tick for tick in ticks[trial.routes[0]] if not math.isnan(tick)] if trial.routes else []
    trial.attribute_ticks = {name: ticks[name] for name in names}
    if not is_plain:
        trial.inner_steps = ticks[_INNER_STEPS]
        trial.limit_counts = [
            (not early and steady(ticks[number])) or math.inf for number, early in enumerate(counted_at_reset)
        ]


def _mujoco_time(env: Any, route: Route) -> float:
    """NaN after a blow-up, which sets the clock back."""
    from situated.worlds.mujoco.soundness import UNSTABLE

    data = data_at(env, route)
    return math.nan if data.warning.number[UNSTABLE].any() else float(data.time)
