"""A simulator that steps one Gymnasium environment for each lane."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError
from situated.core.flattening import SignalMismatch, write_row
from situated.core.lanes import Lanes
from situated.usercode.faults import describe_fault, ignoring_user_faults, user_faults
from situated.worlds.abilities import Footprint, Pushable, Renderable, Tunable, Weighable
from situated.worlds.base import Drive, Setting, Simulator, Transition
from situated.worlds.gymnasium.checks import check_attribute_is_felt, check_push_is_felt
from situated.worlds.gymnasium.footprint import measure_footprint
from situated.worlds.gymnasium.known import look_up_facts
from situated.worlds.gymnasium.making import has_timed_out, reset
from situated.worlds.gymnasium.physics import (
    AttributeTuning,
    check_range,
    find_non_constants,
    is_classic,
    read_parameters,
)
from situated.worlds.gymnasium.pool import Pool
from situated.worlds.gymnasium.rows import Rows
from situated.worlds.gymnasium.spec import describe_environment, find_goal_channels, merge_task_specs
from situated.worlds.gymnasium.state import Reader, StateView, find_reader, set_state, view_state_attribute
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.tuning import Tuning


class Environments(Simulator, Tunable, Pushable, Renderable, Weighable):
    """A batch of Gymnasium environments. An error in one of them ends only that lane's episode.

    Args:
        env: The first environment, which is made already.
        factory: Makes another like it.
        name: Its registered id, if the study gives one.
        setting: What the study asks of the world.
        trial: What a trial of `env` showed.
        dt: The seconds that a step lasts, if the study declares them.
    """

    def __init__(
        self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting, trial: Trial, dt: float | None
    ) -> None:
        self.spec = describe_environment(env, name, setting, trial, dt)
        self.physics = read_parameters(env)
        self._pool = Pool(env, factory, setting.horizon_in_steps(self.spec.clock), trial)
        self._goal_channels = find_goal_channels(self.spec.reading)
        self._state_is_known = self.spec.state is not self.spec.reading
        self._is_classic = is_classic(env)
        # Only an id is sure to make a new environment each time.
        self._is_single_use = look_up_facts(env).is_single_use and name is not None
        self._push_reader: Reader | None = None
        self._checked_attributes: set[str] = set()

    def add_task(self, other: "Environments") -> None:
        """Take on the way in which `other` makes its environments, as the next task."""
        other.close()
        merged_spec = merge_task_specs(self.spec, other.spec)
        if other.spec.dt != self.spec.dt or type(other) is not type(self):
            raise InputError("its steps last for another time than the first task's. Put it in a study of its own.")
        self._pool.factories += other._pool.factories
        self.spec = merged_spec

    def make_environment(self) -> Any:
        """Make one more environment of the first task, which belongs to the caller."""
        return self._pool.make()

    def start(self, lanes: Lanes) -> State:
        if self._is_single_use:
            self.close()
        rows = Rows(np.zeros((self.spec.state.width, len(lanes))), np.zeros((self.spec.reading.width, len(lanes))))
        tasks_differ = len(self._pool.factories) > 1
        for lane, seed in enumerate(lanes.seeds.tolist()):
            task = int(lanes.tasks[lane]) if tasks_differ else 0
            try:
                env = self._pool.take(lane, task)
                reading = self._reset(env, seed)
                self._pool.unwrapped[id(env)] = env.unwrapped
                self._record(env, reading, rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, "reset", error)
        return rows.to_world(self._goal_channels)

    def _reset(self, env: Any, seed: int) -> Any:
        """Reset one environment, and give its first reading."""
        return reset(env, seed)

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        if self.spec.goal is None:
            return world["reading"]
        reading = world["reading"].copy()
        reading[self._goal_channels] = goal
        return reading

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        count = len(moving)
        rewards = np.zeros(count)
        terminated = np.zeros(count, np.bool_)
        truncated = np.zeros(count, np.bool_)
        timed_out = np.zeros(count, np.bool_)
        infos = {}
        rows = Rows(world["state"], world["reading"])
        actions = self.spec.command.as_rows(drive.applied)
        places = lanes.index.tolist()
        envs = self._pool.envs
        for lane in moving.nonzero()[0].tolist():
            env = envs[places[lane]]
            try:
                result = self._step_lane(env, actions[lane], world, drive, lane, lanes.step)
                if len(result) != 5:
                    raise SignalMismatch("something other than (reading, reward, terminated, truncated, info)")
                reading, reward, is_terminated, is_truncated, info = result
                if is_terminated or is_truncated:
                    terminated[lane] = bool(is_terminated)
                    truncated[lane] = bool(is_truncated)
                    timed_out[lane] = bool(is_truncated) and has_timed_out(env)
                if not isinstance(reward, float):
                    reward = float(np.asarray(reward).item())
                rewards[lane] = reward
                infos[lane] = {**info} if type(info) is dict else dict(info)  # The first way is quicker.
                self._record(env, reading, rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, "step", error)
        world.update(rows.to_world(self._goal_channels))
        return Transition(rewards, terminated, truncated, infos, timed_out=timed_out)

    def _step_lane(self, env: Any, action: Any, world: State, drive: Drive, lane: int, step: int) -> Any:
        """Step one lane's environment, and give what its `step` returns."""
        return env.step(action)

    def _change_lanes(
        self, world: State, chosen: Mask, lanes: Lanes, call: str, change: Callable[[Any, int], Any]
    ) -> None:
        """Change some lanes' environments between steps, and record their new readings and states in `world`.

        Args:
            world: The batch's arrays.
            chosen: The lanes to change.
            lanes: The batch.
            call: What an error is blamed on, such as "reset".
            change: Changes an environment, given it and its lane, and returns its reading.
        """
        rows = Rows(world["state"], world["reading"])
        places = lanes.index.tolist()
        for lane in np.flatnonzero(chosen).tolist():
            env = self._pool.envs[places[lane]]
            try:
                self._record(env, change(env, lane), rows, lane)
            except user_faults() as error:
                self._fail(lanes, lane, call, error)
        world.update(rows.to_world(self._goal_channels))

    def _record(self, env: Any, reading: Any, rows: Rows, lane: int) -> None:
        """Write an environment's reading and its true state into its lane's rows."""
        write_row(self.spec.reading, reading, rows.reading, lane)
        if not self._state_is_known:
            rows.state[lane] = rows.reading[lane]
            return
        state = self._view_state(env)
        if state is None or len(state) != self.spec.state.width:
            raise SignalMismatch(f"an unwrapped.state that is no longer {self.spec.state.width} number(s)")
        rows.state[lane] = state

    def _view_state(self, env: Any) -> StateView | None:
        """Give a running environment's true state, which need not be a copy."""
        return view_state_attribute(self._pool.unwrapped[id(env)])

    def _fail(self, lanes: Lanes, lane: int, call: str, error: BaseException) -> None:
        """End a lane's episode as an error, and discard its environment, so that what broke reaches no other."""
        lanes.fail(lane, describe_fault(f"the environment's {call}", error))
        self._pool.discard(int(lanes.index[lane]))

    def check_parameter(self, name: str, value: float) -> None:
        if self._is_classic:
            check_range(name, value)
        elif name not in self._checked_attributes:
            check_attribute_is_felt(self._pool, self.spec, name)
            self._checked_attributes.add(name)

    def explain_non_constants(self) -> dict[str, str]:
        if not self._is_classic:
            with ignoring_user_faults():
                return find_non_constants(self._pool.take_for_trial(), self.spec.command, self._pool.trial_seed)
        return {}

    def is_surely_physical(self, name: str) -> bool:
        return self._is_classic

    def side_effect(self, name: str) -> str:
        if self._is_classic:
            return ""
        return (
            "changes only that attribute of your environment, after reset(). To make the environment anew with "
            "another value, use world.kwargs."
        )

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        values = np.full((len(names), len(lanes)), np.nan)
        tunings = self._pool.tunings
        for lane in np.flatnonzero(lanes.live).tolist():
            place = int(lanes.index[lane])
            try:
                if place not in tunings:
                    tunings[place] = self._make_tuning(self._pool.envs[place])
                values[:, lane] = [tunings[place].read(name) for name in names]
            except user_faults() as error:
                self._fail(lanes, lane, "reset", error)
        return values

    def _make_tuning(self, env: Any) -> Tuning:
        return AttributeTuning(env)

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        self._assign_parameters(physics, lanes)

    def _assign_parameters(self, physics: State, lanes: Lanes) -> Mask:
        """Give each live lane's environment its values, and return the lanes in which any was new."""
        changed = np.zeros(len(lanes), np.bool_)
        for lane in np.flatnonzero(lanes.live).tolist():
            values = {name: float(row[lane]) for name, row in physics.items()}
            changed[lane] = self._pool.tunings[int(lanes.index[lane])].assign(values)
        return changed

    def untuned(self) -> AbstractContextManager[None]:
        """Give the environments their own parameters for the length of a `with` block."""
        return self._pool.untuned()

    def check_push(self, size: Floats) -> None:
        if not self._state_is_known:
            raise InputError(
                "a push is added to the true state, and this environment keeps none in unwrapped.state. "
                "Keep it there, or disturb the world with actuator.bias, start and stop."
            )
        if self._push_reader is None:
            env = self._pool.take_for_trial()
            reader = find_reader(env, self.spec, self._pool.trial_seed)
            check_push_is_felt(env, self.spec, self._pool.trial_seed, size)
            self._push_reader = reader

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        def push_and_read(env: Any, lane: int) -> Any:
            assert self._push_reader is not None
            set_state(env, world["state"][:, lane] + change[:, lane])
            return self._push_reader(env)

        self._change_lanes(world, pushed, lanes, "push", push_and_read)

    def footprint(self) -> Footprint:
        return measure_footprint(self._pool, self.spec.command)

    def render(self) -> Any:
        return self._pool.envs[0].render()

    def close(self) -> None:
        self._pool.close()
