"""A few trial steps of an environment, which show what it does, whatever its attributes say.

A tick is how far a clock or a counter moves in one whole step.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from situated.core.patching import patch_attribute
from situated.core.rounding import round_to_digits
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.known import keeps_steps
from situated.worlds.gymnasium.making import list_time_limits, reset
from situated.worlds.gymnasium.mujoco_data import Route, find_routes, follow_route
from situated.worlds.gymnasium.spaces import make_idle_action, make_signal

_MOST_SEEDS = 100
_MOST_EPISODES = 3
_MOST_STEPS = 12
_CLOCK_NAMES = ("time", "sim_time", "simulation_time", "current_time", "elapsed_time", "t", "_time", "_t")
_TICK_TOLERANCE = 1e-6
"""The relative difference within which ticks count as equal."""


@dataclass
class Trial:
    """What a trial of an environment showed. Whatever its errors kept from being measured is left empty."""

    seed: int
    """A seed with which the environment resets, if any does. A seed that does not will cost only its own episodes."""
    readings: list[Any] = field(default_factory=list)
    """The reading after the reset, and that after the last step."""
    routes: list[Route] = field(default_factory=list)
    """The route to each MuJoCo simulation that is stepped."""
    inner_steps: list[float] = field(default_factory=list)
    """How often the wrappers stepped the environment, on each whole step."""
    mujoco_ticks: list[float] = field(default_factory=list)
    """The ticks of MuJoCo's clock, in seconds."""
    attribute_ticks: dict[str, list[float]] = field(default_factory=dict)
    """The ticks of each attribute that looks like a clock."""
    limit_counts: list[float] = field(default_factory=list)
    """For each time limit, how many steps it counts for one `step()`, or infinity where that is not regular."""


@dataclass
class _Clock:
    """A number that may grow as the environment steps, and its ticks so far."""

    read: Callable[[], float]
    ticks: list[float] = field(default_factory=list)


def find_steady_tick(ticks: Sequence[float]) -> float | None:
    """Give the one positive amount by which a clock moves, or None if there is no such amount."""
    if not ticks or not 0 < ticks[0] < math.inf:
        return None
    if not np.allclose(ticks, ticks[0], rtol=_TICK_TOLERANCE, atol=0):
        return None
    return round_to_digits(float(np.mean(ticks)), 12)  # This drops the rounding error of a running sum.


def try_environment(env: Any, seeds: Sequence[int]) -> Trial:
    """Reset an environment with the first of the seeds that works, and watch a few idle steps. Errors are ignored."""
    trial = Trial(seeds[0])
    has_plain_steps = keeps_steps(env)
    if has_plain_steps:
        trial.inner_steps = [1]
        trial.limit_counts = [1] * len(list_time_limits(env))
    else:
        trial.limit_counts = [math.inf] * len(list_time_limits(env))
    for seed in seeds[:_MOST_SEEDS]:
        with ignoring_user_faults():
            trial.readings = [deepcopy(reset(env, seed))]
            trial.seed = seed
            break
    with ignoring_user_faults():
        trial.routes = find_routes(env)
        _measure_clocks(env, trial, has_plain_steps)
    return trial


def _measure_clocks(env: Any, trial: Trial, has_plain_steps: bool) -> None:
    """Fill in a trial's ticks and counts, from steps of an environment that has just been reset."""
    inner = env.unwrapped
    limits = list_time_limits(env)
    action = make_idle_action(make_signal(env.action_space))
    counts_at_reset = [limit._elapsed_steps for limit in limits]
    plain_step = inner.step
    inner_step_count = 0

    def counted_step(*arguments: Any, **keywords: Any) -> Any:
        nonlocal inner_step_count
        inner_step_count += 1
        return plain_step(*arguments, **keywords)

    names = [name for name in _CLOCK_NAMES if isinstance(vars(inner).get(name), int | float | np.floating)]
    attribute_clocks = {name: _Clock(partial(getattr, inner, name)) for name in names}
    mujoco_clocks = {route: _Clock(partial(_read_mujoco_time, env, route)) for route in trial.routes}
    limit_clocks = [_Clock(partial(getattr, limit, "_elapsed_steps")) for limit in limits]
    step_clock = _Clock(lambda: inner_step_count)
    clocks = [*attribute_clocks.values(), *mujoco_clocks.values(), *limit_clocks, step_clock]
    needs_ticks = attribute_clocks or mujoco_clocks or not has_plain_steps
    steps = _MOST_STEPS if needs_ticks else 1
    with patch_attribute(inner, "step", counted_step), ignoring_user_faults():
        _take_steps(env, action, steps, clocks, trial)

    # A simulation whose clock stands still is a copy that is kept for kinematics.
    stepped_routes = [route for route, clock in mujoco_clocks.items() if any(clock.ticks)]
    if stepped_routes:
        trial.routes = stepped_routes
    else:
        trial.routes = trial.routes[:1]
    if trial.routes:
        trial.mujoco_ticks = [tick for tick in mujoco_clocks[trial.routes[0]].ticks if not math.isnan(tick)]
    trial.attribute_ticks = {name: clock.ticks for name, clock in attribute_clocks.items()}
    if not has_plain_steps:
        trial.inner_steps = step_clock.ticks
        trial.limit_counts = list(map(_find_limit_count, limit_clocks, counts_at_reset))


def _take_steps(env: Any, action: Any, steps: int, clocks: Sequence[_Clock], trial: Trial) -> None:
    """Take up to `steps` steps, and record each clock's ticks and the trial's last reading."""
    episodes = 0
    for _ in range(steps):
        times_before = [float(clock.read()) for clock in clocks]
        reading, _, terminated, truncated, _ = env.step(deepcopy(action))
        trial.readings = [*trial.readings[:1], deepcopy(reading)]
        if terminated or truncated:  # The last step of an episode may stop part of the way, so it gives no tick.
            episodes += 1
            if episodes == _MOST_EPISODES:
                return
            reset(env, trial.seed)
            continue
        for clock, time_before in zip(clocks, times_before, strict=True):
            clock.ticks.append(float(clock.read()) - time_before)


def _find_limit_count(clock: _Clock, count_at_reset: int | None) -> float:
    """Give how many steps a time limit counts for one `step()`. It is infinity if that varies, or `reset` steps too."""
    if count_at_reset:
        return math.inf
    count = find_steady_tick(clock.ticks)
    return math.inf if count is None else count


def _read_mujoco_time(env: Any, route: Route) -> float:
    """Read a simulation's clock, in seconds. It is NaN after a blow-up, which sets the clock back."""
    from situated.worlds.mujoco.soundness import UNSTABLE_WARNINGS

    data = follow_route(env, route)
    if data.warning.number[UNSTABLE_WARNINGS].any():
        return math.nan
    return float(data.time)
