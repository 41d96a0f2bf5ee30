"""What an environment gains by holding a MuJoCo model: named parameters, forces, and notice of a blow-up."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import Misshapen, Signal, vector
from situated.usercode.faults import describe, ignoring_user_faults, user_faults
from situated.worlds.abilities import Forceable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.gymnasium.mujoco_data import data_at
from situated.worlds.gymnasium.mujoco_substeps import Splitter
from situated.worlds.gymnasium.physics import AttributeTuning, check_range
from situated.worlds.gymnasium.rows import Rows
from situated.worlds.gymnasium.spaces import idle_action
from situated.worlds.gymnasium.state import Reader, is_mujoco
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.mujoco.forces import Stepping
from situated.worlds.mujoco.model import UNSTABLE, ModelTuning, state_names
from situated.worlds.mujoco.parameters import GEAR_OF_A_SERVO, Parameters
from situated.worlds.mujoco.substeps import averaging
from situated.worlds.tuning import Tuning


class MujocoEnvironments(Environments, Forceable, SplitsSteps):
    """A `MujocoEnv` has qpos and qvel as its state. Any other class keeps its own state and its own attributes."""

    def __init__(
        self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting, trial: Trial, dt: float | None
    ) -> None:
        super().__init__(env, factory, name, setting, trial, dt)
        self._routes, self._is_standard = trial.routes, is_mujoco(env)
        model = self._data(env).model
        if self._is_standard:
            parts = {"qpos": vector(model.nq).structure, "qvel": vector(model.nv).structure}
            self.spec = replace(self.spec, state=Signal(parts, state_names(model)))
        self.parameters, self._averaging = Parameters(model), averaging(model)
        self._attributes = {} if self._is_standard else dict(self.physics)
        own = ModelTuning(model, self.parameters.terms)
        self.physics = {name: own.read(name) for name in ("gravity", *self.parameters.terms)} | self._attributes
        self._forces: dict[int, list[tuple[int, Floats]]] = {}
        self._stepping: Stepping | None = None
        self._first_reader: Reader | None = None

    def _data(self, env: Any) -> Any:
        return data_at(env, self._routes[0])

    def _watch_a_step(self) -> None:
        """Learn how the environment steps, and whether its first reading can be taken again on a changed model."""
        if self._stepping:
            return
        env = self._trial_env
        try:
            self._reset(env, self._working_seed)
            self._stepping = Stepping(self._data(env), lambda: env.step(idle_action(self.spec.command)))
        except user_faults() as error:
            raise InputError(f"a trial step of the environment raised {describe(error)}. Mend it.") from error
        with ignoring_user_faults():
            reader, readings = self._find_reader(), np.empty((2, self.spec.reading.width))
            self.spec.reading.write(self._reset(env, self._working_seed), readings[0])
            mujoco.mj_forward(self._data(env).model, self._data(env))
            self.spec.reading.write(reader(env), readings[1])
            self._first_reader = reader if np.array_equal(*readings) else None

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return (name,) if name in self._attributes else self.parameters.members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        if name in self._attributes:
            super().check_parameter(name, value)
        else:
            check_range(name, value)
            self._watch_a_step()

    def side_effect(self, name: str) -> str:
        if name in self.parameters.servo_gears:
            return GEAR_OF_A_SERVO
        if name == "slope" and name not in self._attributes:
            return "tilts gravity, so the environment's own angles are from the ground, and not from the vertical."
        return super().side_effect(name) if name in self._attributes else ""

    def _tuning(self, env: Any) -> Tuning:
        if not self.parameters.fits(model := self._data(env).model):
            raise Misshapen("a model with other parts than the first episode's, so set and scale cannot act on it")
        own = ModelTuning(model, self.parameters.terms)
        return _Both(AttributeTuning(env), self._attributes, own) if self._attributes else own

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        changed = self._assigned(physics, lanes)
        if self._stepping and self._stepping.looks_ahead:
            for place in lanes.index[changed].tolist():
                data = self._data(self._pool[place])
                mujoco.mj_step1(data.model, data)
        # The first reading can depend on the model, as Humanoid's inertias do.
        if lanes.step == 0 and self._first_reader and physics.keys() - self._attributes.keys():
            self._each(world, changed, lanes, "reset", self._read_again)

    def _read_again(self, env: Any, lane: int) -> Any:
        assert self._first_reader is not None
        mujoco.mj_forward(self._data(env).model, self._data(env))
        return self._first_reader(env)

    def body(self, name: str | None) -> int:
        self._watch_a_step()
        return self.parameters.body(name)

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed).tolist():
            self._forces.setdefault(lane, []).append((int(bodies[lane]), wrenches[:, lane]))

    def _reset(self, env: Any, seed: int) -> Any:
        with ignoring_user_faults():  # it may make its data only in reset
            for route in self._routes:  # and a reset that only moves the joints would leave the last episode's count
                data_at(env, route).warning.number[UNSTABLE] = 0
        return super()._reset(env, seed)

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        try:
            return super().step(world, drive, moving, lanes)
        finally:
            self._forces.clear()

    def _step(self, env: Any, action: Any, world: State, drive: Drive, lane: int, step: int) -> Any:
        try:
            result = self._pushed_step(env, action, drive, lane, step)
            if not self._blew_up(env):
                return result
        except user_faults():  # dm_control raises an error of its own
            if not self._blew_up(env):
                raise
        return self.spec.reading.as_rows(world["reading"][:, [lane]])[0], 0.0, False, True, {}

    def _pushed_step(self, env: Any, action: Any, drive: Drive, lane: int, step: int) -> Any:
        forces = self._forces.get(lane)
        with self._stepping.pushing(self._data(env), forces) if forces and self._stepping else nullcontext():
            if drive.earlier is None or drive.until is None or self._splitter is None:
                return env.step(action)
            earlier = self.spec.command.as_rows(drive.earlier[..., lane].T)
            return self._splitter.step(env, action, earlier, drive.until[:, lane], is_first=step == 0)

    def _blew_up(self, env: Any) -> bool:
        """MuJoCo then puts the model back in its first pose and carries on, which would pass for a fine step."""
        counts = [data_at(env, route).warning.number.tolist() for route in self._routes]
        return any(own[kind] for own in counts for kind in UNSTABLE)

    def _true_state(self, env: Any) -> Floats | tuple[float, ...] | None:
        if not self._is_standard:
            return super()._true_state(env)
        data = env.unwrapped.data
        return np.concatenate([data.qpos, data.qvel])

    def _keep(self, env: Any, reading: Any, rows: Rows, lane: int) -> None:
        super()._keep(env, reading, rows, lane)
        if self._blew_up(env):
            rows.state[lane] = np.nan

    @cached_property
    def _splitter(self) -> Splitter | None:
        return Splitter.fit(self._trial_env, self.spec.command, self._working_seed) if self._is_standard else None

    def splitting(self) -> Splitting | None:
        return Splitting(self._averaging, self._splitter.wrappers_remember) if self._splitter else None


class _Both(Tuning):
    """An environment's own attributes, and under any other name its model's parameters."""

    def __init__(self, attributes: Tuning, names: Mapping[str, float], model: Tuning) -> None:
        super().__init__()
        self._attributes, self._names, self._model = attributes, names, model

    def _get(self, name: str) -> Any:
        return (self._attributes if name in self._names else self._model).read(name)

    def _write(self, values: Mapping[str, Any]) -> None:
        self._attributes.assign({name: value for name, value in values.items() if name in self._names})
        self._model.assign({name: value for name, value in values.items() if name not in self._names})

    def undo(self) -> None:
        self._attributes.undo()
        self._model.undo()

    def redo(self) -> None:
        self._attributes.redo()
        self._model.redo()
