"""Gymnasium's own environments, stepped lane by lane from a bounded pool."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError, listing
from situated.core.lanes import Lanes
from situated.core.signals import Misshapen
from situated.usercode.faults import describe, fault, ignoring_user_faults, user_faults
from situated.worlds.abilities import Footprint, Pushable, Renderable, Tunable, Weighable
from situated.worlds.base import Drive, Setting, Simulator, Transition
from situated.worlds.gymnasium.known import known
from situated.worlds.gymnasium.making import has_timed_out, lift_time_limits, make, reset
from situated.worlds.gymnasium.physics import (
    AttributeTuning,
    check_range,
    constants_of,
    is_known,
    is_read,
    parameters_of,
)
from situated.worlds.gymnasium.rows import Rows
from situated.worlds.gymnasium.source import derived_constants
from situated.worlds.gymnasium.spaces import idle_action
from situated.worlds.gymnasium.spec import GOAL_KEY, describe_environment
from situated.worlds.gymnasium.state import Reader, feels, find_reader, kept_state, set_state
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.tuning import Tuning

_FLOATS = frozenset([float, np.float32, np.float64])


def _resident_bytes() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


class Environments(Simulator, Tunable, Pushable, Renderable, Weighable):
    def __init__(
        self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting, trial: Trial, dt: float | None
    ) -> None:
        self.spec, self.physics = describe_environment(env, name, setting, trial, dt), parameters_of(env)
        self._horizon = setting.horizon(self.spec.clock)
        lift_time_limits(env, self._horizon, trial.limit_counts)
        self._factories, self._pool = [factory], {0: env}
        self._task_of: dict[int, int] = {}
        """By place in the pool, where tasks are made in different ways."""
        self._working_seed, self._limit_counts = trial.seed, trial.limit_counts
        self._goal_channels = list(self.spec.reading.select([GOAL_KEY])) if self.spec.goal else []
        self._state_is_known, self._is_classic = self.spec.state is not self.spec.reading, is_known(env)
        self._single_use = known(env).single_use and name is not None  # only an id is sure to make a new one
        self._reader: Reader | None = None
        self._inners: dict[int, Any] = {}
        """Each running environment's `unwrapped`, which is slow to ask for on every step."""
        self._felt: set[str] = set()
        self._tunings: dict[int, Tuning] = {}

    def add_task(self, other: "Environments") -> None:
        """Take on the way in which `other` makes its environments, as the next task."""
        other.close()
        for name in ("state", "reading", "command"):
            ours, theirs = (
                [(path, leaf.shape) for path, leaf, _ in getattr(world.spec, name).parts] for world in (self, other)
            )
            if ours != theirs:
                raise InputError(f"its {name} has another shape than the first task's. Put it in a study of its own.")
        if (other.spec.dt, type(other)) != (self.spec.dt, type(self)):
            raise InputError("its steps last for another time than the first task's. Put it in a study of its own.")
        self._factories += other._factories
        warnings = tuple(dict.fromkeys([*self.spec.warnings, *other.spec.warnings]))
        self.spec = replace(
            self.spec,
            horizon=max(self.spec.horizon, other.spec.horizon),
            never_terminates=self.spec.never_terminates or other.spec.never_terminates,
            warnings=warnings,
        )

    def another(self, task: int = 0) -> Any:
        env = make(self._factories[task])
        lift_time_limits(env, self._horizon, self._limit_counts)
        return env

    @property
    def _trial_env(self) -> Any:
        if 0 not in self._pool:
            self._pool[0], self._task_of[0] = self.another(), 0
        self._untune(0)
        return self._pool[0]

    def _reset(self, env: Any, seed: int) -> Any:
        return reset(env, seed)

    def start(self, lanes: Lanes) -> State:
        if self._single_use:
            self.close()
        rows = Rows(np.zeros((self.spec.state.width, len(lanes))), np.zeros((self.spec.reading.width, len(lanes))))
        for lane, seed in enumerate(lanes.seeds.tolist()):
            try:
                task = int(lanes.tasks[lane]) if len(self._factories) > 1 else 0
                if self._task_of.get(lane, 0) != task:
                    self._discard(lane)
                if lane not in self._pool:
                    self._pool[lane], self._task_of[lane] = self.another(task), task
                self._untune(lane)
                reading = self._reset(env := self._pool[lane], seed)
                self._inners[id(env)] = env.unwrapped
                self._keep(env, reading, rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, "reset", error)
        return rows.as_state(self._goal_channels)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        if self.spec.goal is None:
            return world["reading"]
        reading = world["reading"].copy()
        reading[self._goal_channels] = goal
        return reading

    def _step(self, env: Any, action: Any, world: State, drive: Drive, lane: int, step: int) -> Any:
        return env.step(action)

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        count, places = len(moving), lanes.index.tolist()
        reward, terminated, truncated = np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        actions, infos, rows = self.spec.command.as_rows(drive.applied), {}, Rows(world["state"], world["reading"])
        timed_out = np.zeros(count, np.bool_)
        pool, advance, keep = self._pool, self._step, self._keep
        for lane in moving.nonzero()[0].tolist():
            env = pool[places[lane]]
            try:
                if len(result := advance(env, actions[lane], world, drive, lane, lanes.step)) != 5:
                    raise Misshapen("something other than (reading, reward, terminated, truncated, info)")
                reading, earned, has_ended, is_cut, info = result
                if has_ended or is_cut:
                    terminated[lane], truncated[lane] = bool(has_ended), bool(is_cut)
                    timed_out[lane] = bool(is_cut) and has_timed_out(env)
                reward[lane] = earned if isinstance(earned, float) else float(np.asarray(earned).item())
                infos[lane] = {**info} if type(info) is dict else dict(info)
                keep(env, reading, rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, "step", error)
        world.update(rows.as_state(self._goal_channels))
        return Transition(reward, terminated, truncated, infos, timed_out=timed_out)

    def _each(self, world: State, chosen: Mask, lanes: Lanes, call: str, change: Callable[[Any, int], Any]) -> None:
        """Keep the reading that `change` gives for each chosen lane's environment, and the state that it leaves."""
        rows, places = Rows(world["state"], world["reading"]), lanes.index.tolist()
        for lane in np.flatnonzero(chosen).tolist():
            env = self._pool[places[lane]]
            try:
                self._keep(env, change(env, lane), rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, call, error)
        world.update(rows.as_state(self._goal_channels))

    def _true_state(self, env: Any) -> Floats | tuple[float, ...] | None:
        """It need not be a copy."""
        inner = self._inners[id(env)]
        state: Any = getattr(inner, "state", None)
        if (form := type(state)) is np.ndarray:
            is_plain = state.ndim == 1 and state.dtype.kind == "f"
        else:
            is_plain = form is tuple and _FLOATS.issuperset(map(type, state))
        return state if is_plain else kept_state(inner)

    def _keep(self, env: Any, reading: Any, rows: Rows, lane: int) -> None:
        self.spec.reading.write_row(reading, rows.reading, lane)
        if not self._state_is_known:
            rows.state[lane] = rows.reading[lane]
            return
        state = self._true_state(env)
        if state is None or len(state) != self.spec.state.width:
            raise Misshapen(f"an unwrapped.state that is no longer {self.spec.state.width} number(s)")
        rows.state[lane] = state

    def _fail(self, lanes: Lanes, lane: int, call: str, error: BaseException) -> None:
        lanes.fail(lane, fault(f"the environment's {call}", error))
        self._discard(int(lanes.index[lane]))  # whatever broke must not reach the next episode

    def _untune(self, place: int) -> None:
        if place in self._tunings:
            self._tunings.pop(place).undo()

    def _discard(self, place: int) -> None:
        if place in self._pool:
            with ignoring_user_faults():
                self._untune(place)
                self._pool[place].close()
            self._inners.pop(id(self._pool.pop(place)), None)

    def check_parameter(self, name: str, value: float) -> None:
        if self._is_classic:
            check_range(name, value)
        elif name not in self._felt:
            try:
                is_felt = is_read(self._trial_env, name, self.spec.reading, self.spec.command, self._working_seed)
            except user_faults() as error:
                raise InputError(f"a trial change of {name} failed: {describe(error)}. Use world.kwargs.") from error
            if not is_felt:
                raise InputError(f"changing {name} had no effect on a trial episode. Use world.kwargs instead.")
            if derived := derived_constants(self._trial_env.unwrapped, name):
                raise InputError(
                    f"the environment works out {listing(derived)} from {name} as it is set up, and that would keep "
                    f"its old value. Change {name} through world.kwargs, or have step() work the rest out from it."
                )
            self._felt.add(name)

    def constants(self) -> list[str]:
        steady: Collection[str] = self.physics
        if not self._is_classic:
            with ignoring_user_faults():
                steady = constants_of(self._trial_env, self.spec.command, self._working_seed)
        return [name for name in self.physics if name in steady]

    def side_effect(self, name: str) -> str:
        if self._is_classic:
            return ""
        return (
            "changes only that attribute of your environment, after reset(). To make the environment anew with "
            "another value, use world.kwargs."
        )

    def _tuning(self, env: Any) -> Tuning:
        return AttributeTuning(env)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        values = np.full((len(names), len(lanes)), np.nan)
        for lane in np.flatnonzero(lanes.live).tolist():
            try:
                if (place := int(lanes.index[lane])) not in self._tunings:
                    self._tunings[place] = self._tuning(self._pool[place])
                values[:, lane] = [self._tunings[place].read(name) for name in names]
            except user_faults() as error:
                self._fail(lanes, lane, "reset", error)
        return values

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        self._assigned(physics, lanes)

    def _assigned(self, physics: State, lanes: Lanes) -> Mask:
        changed = np.zeros(len(lanes), np.bool_)
        for lane in np.flatnonzero(lanes.live).tolist():
            values = {name: float(row[lane]) for name, row in physics.items()}
            changed[lane] = self._tunings[int(lanes.index[lane])].assign(values)
        return changed

    def _find_reader(self) -> Reader:
        return find_reader(self._trial_env, self.spec.reading, idle_action(self.spec.command), self._working_seed)

    def check_push(self, size: Floats) -> None:
        if not self._state_is_known:
            raise InputError(
                "a push is added to the true state, and this environment keeps none in unwrapped.state. "
                "Keep it there, or disturb the world with actuator.bias, start and stop."
            )
        if self._reader is not None:
            return
        env, action, reader = self._trial_env, idle_action(self.spec.command), self._find_reader()
        try:
            felt = any(feels(env, np.full_like(size, trial), action, self._working_seed) for trial in (0.01, 1, -1))
        except user_faults() as error:
            raise InputError(f"a trial push failed: {describe(error)}. unwrapped.state must be writable.") from error
        if not felt:
            raise InputError("changing unwrapped.state has no effect on this environment. Make step() start from it.")
        self._reader = reader

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        def pushed_reading(env: Any, lane: int) -> Any:
            assert self._reader is not None
            set_state(env, world["state"][:, lane] + change[:, lane])
            return self._reader(env)

        self._each(world, pushed, lanes, "push", pushed_reading)

    def footprint(self) -> Footprint:
        """The first has paid for the imports. A small figure may be the allocator's whim, so it is taken twice."""
        reset(self._trial_env, self._working_seed)
        found: list[Footprint] = []
        for place in (1, 2):
            if place not in self._pool and (not found or 2**17 < found[0].bytes < 2**24):
                before = _resident_bytes()
                self._pool[place], self._task_of[place] = self.another(), 0
                reset(self._pool[place], self._working_seed)
                started = time.perf_counter()
                self._pool[place].step(idle_action(self.spec.command))
                found.append(Footprint(_resident_bytes() - before, time.perf_counter() - started))
        if (least := min(found)).bytes > 2**24:
            self._discard(1)
        return least

    @contextmanager
    def untuned(self) -> Iterator[None]:
        """Within it, the environments have their own parameters."""
        with ExitStack() as stack:
            for tuning in self._tunings.values():
                stack.enter_context(tuning.lifted())
            yield

    def render(self) -> Any:
        return self._pool[0].render()

    def close(self) -> None:
        for place in list(self._pool):
            self._discard(place)
