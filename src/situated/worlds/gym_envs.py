"""Gymnasium's own environments, stepped lane by lane from a bounded pool."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import is_number
from situated.core.errors import InputError
from situated.core.interfaces import Setting, Simulator, Transition
from situated.core.lanes import Lanes
from situated.core.signals import Misshapen, vector
from situated.core.usercode import USER_FAULTS, describe
from situated.worlds import gym_physics
from situated.worlds.gym_known import angles, keeps_steps, known, wrappers
from situated.worlds.gym_spaces import signal_of
from situated.worlds.gym_state import Reader, feels, find_reader, is_mujoco, set_state, true_state

_SEEDS_TRIED = 100


class Environments(Simulator):
    seeded = True
    has_rewards = True
    runs_user_code = True
    most_lanes = 64

    def __init__(self, factory: Callable[[], Any], name: str | None, setting: Setting, *, deterministic: bool) -> None:
        self._factory = factory
        self._declared_horizon = setting.horizon
        self._reader: Reader | None = None
        try:
            env = self._make()
            spaces = env.observation_space, env.action_space
        except USER_FAULTS as error:
            remedy = "Check its name and kwargs"
            if isinstance(error, gymnasium.error.DependencyNotInstalled) and "mujoco" in str(error).lower():
                remedy = "In the clone, run: pip install '.[mujoco]'"
            elif isinstance(error, gymnasium.error.UnregisteredEnv):
                remedy = 'If a module of yours registers it, write id = "module:Name-v0"'
            raise InputError(f"the environment could not be made: {describe(error).rstrip('.')}. {remedy}.") from error
        if not _takes_seed(env):
            raise InputError(
                "the environment's reset() takes no seed, as in the old gym API. Give it the signature "
                "reset(self, *, seed=None, options=None), or wrap it with shimmy's GymV21CompatibilityV0."
            )
        self._pool = {0: env}
        self._working_seed, sample = _first_reading(env, setting.seeds)
        facts, state = known(env), true_state(env)
        self.reading = signal_of(spaces[0], facts.reading, sample)
        self.command = signal_of(spaces[1])
        self._state_is_known = state is not None
        self.state = self.reading if state is None else vector(len(state), facts.state)
        self.horizon = setting.horizon or _time_limit(env)
        self.dt = _step_period(env.unwrapped) if keeps_steps(env) else None
        self.angles = angles(facts) if self._state_is_known else ()
        self.deterministic = deterministic
        self.physics, self.knows_its_physics = gym_physics.parameters_of(env), gym_physics.is_known(env)
        self._felt: set[str] = set()
        self._untuned: dict[int, dict[str, Any]] = {}
        self.never_terminates = facts.never_terminates
        self.implementation = f"Gymnasium {gymnasium.__version__}"
        name = name or getattr(env.spec, "id", None) or type(env.unwrapped).__name__
        source = "the clean reading" if state is None else "qpos and qvel" if is_mujoco(env) else "unwrapped.state"
        self.task_family = f"{name}: one task, started by reset(seed=seed); the state is {source}"

    def _make(self) -> Any:
        env = self._factory()
        if not isinstance(env, gymnasium.Env):
            raise TypeError(f"{type(env).__name__} is not a gymnasium.Env (old gym environments need shimmy)")
        for layer in _time_limits(env):
            if (self._declared_horizon or 0) > layer._max_episode_steps:
                layer._max_episode_steps = sys.maxsize
        return env

    def start(self, lanes: Lanes) -> State:
        rows = _Rows(np.zeros((self.state.width, len(lanes))), np.zeros((self.reading.width, len(lanes))))
        for lane, seed in enumerate(lanes.seeds.tolist()):
            try:
                if lane not in self._pool:
                    self._pool[lane] = self._make()
                self._untune(lane)
                self._keep(self._pool[lane], _reset(self._pool[lane], seed), rows, lane)
            except USER_FAULTS as error:
                self._fail(lanes, lane, "reset", error)
        return rows.as_state()

    def read(self, world: State, goal: Floats) -> Floats:
        return world["reading"]

    def step(self, world: State, applied: Floats, moving: Mask, lanes: Lanes) -> Transition:
        rows = _Rows(world["state"], world["reading"])
        reward = np.zeros(len(lanes))
        terminated, truncated = np.zeros(len(lanes), np.bool_), np.zeros(len(lanes), np.bool_)
        infos = {}
        actions, places = self.command.as_rows(applied), lanes.index.tolist()
        for lane in np.flatnonzero(moving).tolist():
            env = self._pool[places[lane]]
            try:
                if len(result := env.step(actions[lane])) != 5:
                    raise Misshapen("something other than (reading, reward, terminated, truncated, info)")
                reading, earned, terminated[lane], truncated[lane], info = result
                reward[lane] = earned if isinstance(earned, float) else float(np.asarray(earned).item())
                infos[lane] = dict(info)
                self._keep(env, reading, rows, lane)
            except USER_FAULTS as error:
                self._fail(lanes, lane, "step", error)
        world.update(rows.as_state())
        return Transition(reward, terminated, truncated, infos)

    def _keep(self, env: Any, reading: Any, rows: "_Rows", lane: int) -> None:
        self.reading.write(reading, rows.reading[lane])
        if not self._state_is_known:
            rows.state[lane] = rows.reading[lane]
            return
        state = true_state(env)
        if state is None or len(state) != self.state.width:
            raise Misshapen(f"an unwrapped.state that is no longer {self.state.width} number(s)")
        rows.state[lane] = state

    def _fail(self, lanes: Lanes, lane: int, call: str, error: BaseException) -> None:
        what = f"gave {error}" if isinstance(error, Misshapen) else f"raised {describe(error)}"
        lanes.fail(lane, f"the environment's {call} {what}")
        self._discard(int(lanes.index[lane]))  # whatever broke must not reach the next episode

    def _untune(self, place: int) -> None:
        """A changed parameter would survive reset."""
        if place in self._untuned:
            gym_physics.assign(self._pool[place], self._untuned.pop(place))

    def _discard(self, place: int) -> None:
        if place in self._pool:
            with suppress(*USER_FAULTS):
                self._untune(place)
                self._pool[place].close()
            del self._pool[place]

    def check_parameter(self, name: str, value: float) -> None:
        if self.knows_its_physics:
            gym_physics.check_range(name, value)
        elif name not in self._felt:
            try:
                is_read = gym_physics.is_read(self._pool[0], name, self.reading, self.command, self._working_seed)
            except USER_FAULTS as error:
                raise InputError(f"a trial change of {name} failed: {describe(error)}. Use world.kwargs.") from error
            if not is_read:
                raise InputError(f"changing {name} had no effect on a trial episode. Use world.kwargs instead.")
            self._felt.add(name)

    def nominal(self, names: Sequence[str], lanes: Lanes) -> State:
        for place in lanes.index.tolist():
            self._untuned[place] = {name: getattr(self._pool[place].unwrapped, name) for name in names}
        return {name: np.array([self._untuned[place][name] for place in lanes.index.tolist()], float) for name in names}

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        for lane in np.flatnonzero(lanes.live).tolist():
            values = {name: float(row[lane]) for name, row in physics.items()}
            gym_physics.assign(self._pool[int(lanes.index[lane])], values)

    def check_push(self, size: Floats) -> None:
        if not self._state_is_known:
            raise InputError(
                "a push is added to the true state, and this environment keeps none in unwrapped.state. "
                "Keep it there, or disturb the world with actuator.bias, start and stop."
            )
        if self._reader is not None:
            return
        env = self._pool[0]
        action = self.command.as_rows(np.clip(0.0, self.command.low, self.command.high)[:, None])[0]
        reader = find_reader(env, self.reading, action, self._working_seed)
        try:
            felt = any(feels(env, np.full_like(size, trial), action, self._working_seed) for trial in (0.01, 1, -1))
        except USER_FAULTS as error:
            raise InputError(f"a trial push failed: {describe(error)}. unwrapped.state must be writable.") from error
        if not felt:
            raise InputError("changing unwrapped.state has no effect on this environment. Make step() start from it.")
        self._reader = reader

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        assert self._reader is not None
        rows = _Rows(world["state"], world["reading"])
        for lane in np.flatnonzero(pushed).tolist():
            env = self._pool[int(lanes.index[lane])]
            try:
                set_state(env, rows.state[lane] + change[:, lane])
                self._keep(env, self._reader(env), rows, lane)
            except USER_FAULTS as error:
                self._fail(lanes, lane, "push", error)
        world.update(rows.as_state())

    def close(self) -> None:
        for place in list(self._pool):
            self._discard(place)


class _Rows:
    """A copy of the state and reading with one row per lane, to be filled in lane by lane."""

    def __init__(self, state: Floats, reading: Floats) -> None:
        self.state, self.reading = state.T.copy(), reading.T.copy()

    def as_state(self) -> State:
        return {"state": self.state.T.copy(), "reading": self.reading.T.copy()}


def _takes_seed(env: Any) -> bool:
    parameters = inspect.signature(env.unwrapped.reset).parameters
    return "seed" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _reset(env: Any, seed: int) -> Any:
    result = env.reset(seed=seed)
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise Misshapen("something other than the pair (reading, info)")
    return result[0]


def _first_reading(env: Any, seeds: Sequence[int]) -> tuple[int, Any]:
    """A seed that resets, and its reading. A seed that does not will cost only its own episodes."""
    for seed in seeds[:_SEEDS_TRIED]:
        with suppress(*USER_FAULTS):
            return seed, _reset(env, seed)
    return seeds[0], None


def _time_limits(env: Any) -> list[Any]:
    return [layer for layer in wrappers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]


def _time_limit(env: Any) -> int:
    limits = [int(layer._max_episode_steps) for layer in _time_limits(env)]
    if not limits:
        raise InputError("this environment has no time limit of its own. Add horizon = N at the top of the study.")
    return min(limits)


def _step_period(inner: Any) -> float | None:
    is_cartpole = any(base.__name__ == "CartPoleEnv" for base in type(inner).__mro__)
    period: Any = getattr(inner, "tau" if is_cartpole else "dt", None)
    return float(period) if is_number(period) and 0 < period < math.inf else None
