"""What an environment gains by holding a MuJoCo model: named parameters, forces, and notice of a blow-up."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import Misshapen, Signal, vector
from situated.usercode.faults import describe, ignoring_user_faults, user_faults
from situated.worlds.abilities import Converges, Forceable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.gymnasium.mujoco_data import data_at
from situated.worlds.gymnasium.mujoco_substeps import Splitter
from situated.worlds.gymnasium.physics import AttributeTuning
from situated.worlds.gymnasium.rows import Rows
from situated.worlds.gymnasium.spaces import idle_action
from situated.worlds.gymnasium.state import Reader, is_mujoco
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.mujoco.forces import Forces, Levelling, Stepping
from situated.worlds.mujoco.level import WorldSensors
from situated.worlds.mujoco.model import ModelTuning, state_names
from situated.worlds.mujoco.parameters import GEAR_OF_A_SERVO, Parameters
from situated.worlds.mujoco.solver import ITERATIONS, Solver, cap_warnings, converging_options
from situated.worlds.mujoco.soundness import FULL, UNSOUND, cause_of_error, cause_of_warnings
from situated.worlds.mujoco.substeps import averaging
from situated.worlds.tuning import Tuning

_TRIAL_FACTOR = 1.25
_TRIAL_SHIFT = 0.01


@dataclass
class _Episode:
    """What faults have done to one environment since its reset, beyond its parameters."""

    pushes: list[tuple[int, Floats]] = field(default_factory=list)
    """Those of the coming step."""
    last_pushes: Forces = ()
    steady_forces: Forces = ()
    levelling: Levelling | None = None
    solver: Solver | None = None
    """Once it has been allowed to converge."""
    error: str | None = None
    """What MuJoCo raised."""


class MujocoEnvironments(Environments, Forceable, SplitsSteps, Converges):
    """A `MujocoEnv` has qpos and qvel as its state. Any other class keeps its own state and its own attributes."""

    MAY_BLOW_UP = True

    def __init__(
        self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting, trial: Trial, dt: float | None
    ) -> None:
        super().__init__(env, factory, name, setting, trial, dt)
        self._routes, self._is_standard = trial.routes, is_mujoco(env)
        self._model = model = self._data(env).model
        if self._is_standard:
            parts = {"qpos": vector(model.nq).structure, "qvel": vector(model.nv).structure}
            self.spec = replace(self.spec, state=Signal(parts, state_names(model)))
        self.parameters, self._averaging = Parameters(model), averaging(model)
        self._attributes = {} if self._is_standard else dict(self.physics)
        own = ModelTuning(model, self.parameters.terms)
        self.physics = {name: own.read(name) for name in ("gravity", *self.parameters.terms)} | self._attributes
        capped = cap_warnings(model, f"set model.opt.iterations = {ITERATIONS} where the environment is made")
        self.spec = replace(self.spec, warnings=(*self.spec.warnings, *capped))
        self._episodes: dict[int, _Episode] = {}
        """By the id of the environment. One that no fault has touched has none."""
        self._stepping: Stepping | None = None
        self._first_reader: Reader | None = None
        self._resets_again = False
        """Whether the first reading shows the model, and only another reset can give it for a changed one."""

    def _data(self, env: Any) -> Any:
        return data_at(env, self._routes[0])

    def _episode(self, env: Any) -> _Episode:
        return self._episodes.setdefault(id(env), _Episode())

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
        if self._first_reader is None:
            with ignoring_user_faults():
                self._resets_again = self._reset_shows_changes(env)

    def _reset_shows_changes(self, env: Any) -> bool:
        """Whether a reset keeps changed parameters, and gives the same start with a reading that shows them."""

        def start() -> tuple[bytes, bytes]:
            reading = np.empty(self.spec.reading.width)
            self.spec.reading.write(super(MujocoEnvironments, self)._reset(env, self._working_seed), reading)
            return reading.tobytes(), self._data(env).qpos.tobytes() + self._data(env).qvel.tobytes()

        reading, state = start()
        if start() != (reading, state):
            return False
        model = self._data(env).model
        tuning = ModelTuning(model, self.parameters.terms)
        # A shifted centre is left out, since putting it back may round the model's bounding boxes anew.
        names = [name for name in ("gravity", *self.parameters.terms) if not name.startswith("com_")]
        try:
            tuning.assign({name: _TRIAL_FACTOR * tuning.read(name) or _TRIAL_SHIFT for name in names})
            changed = [tuning.read(name) for name in names]
            self._follow(env, tuning)
            with self._disturbed(env):
                changed_reading, changed_state = start()
            is_kept = self._data(env).model is model and changed == [tuning.read(name) for name in names]
        finally:
            tuning.undo()
            self._forget(env)
        return is_kept and changed_state == state and changed_reading != reading

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return (name,) if name in self._attributes else self.parameters.members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        if name in self._attributes:
            super().check_parameter(name, value)
            return
        self.parameters.check(self._model, name, value)
        self._watch_a_step()
        if name == "slope" and value and WorldSensors(self._model) and self._stepping and not self._stepping.is_visible:
            raise InputError(
                "the model has sensors in the world's axes, which would read level on a slope, and the environment "
                "steps out of sight. Make it call mujoco.mj_step by that name."
            )

    def side_effect(self, name: str) -> str:
        if name in self.parameters.servo_gears:
            return GEAR_OF_A_SERVO
        if name == "slope" and name not in self._attributes:
            return "tilts gravity, so the angles that the environment takes from qpos or xmat are from the ground."
        return super().side_effect(name) if name in self._attributes else ""

    def _tuning(self, env: Any) -> Tuning:
        if not self.parameters.fits(model := self._data(env).model):
            raise Misshapen("a model with other parts than the first episode's, so set and scale cannot act on it")
        own = ModelTuning(model, self.parameters.terms)
        return _Both(AttributeTuning(env), self._attributes, own) if self._attributes else own

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        changed = self._assigned(physics, lanes)
        for lane in np.flatnonzero(changed).tolist():
            place = int(lanes.index[lane])
            env, tuning = self._pool[place], self._tunings[place]
            self._follow(env, tuning.model if isinstance(tuning, _Both) else tuning)
            if self._stepping and self._stepping.looks_ahead:
                with self._disturbed(env):
                    mujoco.mj_step1(self._data(env).model, self._data(env))
        # The first reading can depend on the model, as Humanoid's inertias do.
        if lanes.step == 0 and physics.keys() - self._attributes.keys():
            if self._first_reader:
                self._each(world, changed, lanes, "reset", self._read_again)
            elif self._resets_again:
                self._each(world, changed, lanes, "reset", lambda env, lane: self._reset_again(env, lanes.seeds[lane]))

    def _follow(self, env: Any, tuning: Tuning) -> None:
        """Take on what a slope asks of whoever steps the model."""
        assert isinstance(tuning, ModelTuning)
        episode, data = self._episode(env), self._data(env)
        forces = np.pad(tuning.adjustments.steady_forces(), [(0, 0), (0, 3)])
        episode.steady_forces = [(body, forces[body]) for body in np.flatnonzero(forces.any(axis=1)).tolist()]
        tilt = tuning.adjustments.tilt
        if tilt.sin and episode.levelling is None and (sensors := WorldSensors(data.model)):
            episode.levelling = Levelling(sensors, data)
        if episode.levelling:
            episode.levelling.tilt = tilt
            with episode.levelling.lifted():  # which turns the readings that there are already
                pass

    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        for place in lanes.index[faulted].tolist():
            env = self._pool[place]
            if converging_options(model := self._data(env).model):
                solver = self._episode(env).solver = Solver(model)
                solver.converge()

    def _disturbed(self, env: Any) -> AbstractContextManager[None]:
        """Within it, the environment's calls to MuJoCo have the faults' forces, and level sensors."""
        episode = self._episodes.get(id(env))
        if episode is None or self._stepping is None:
            return nullcontext()
        forces = [*episode.last_pushes, *episode.steady_forces]
        if not forces and episode.levelling is None:
            return nullcontext()
        return self._stepping.disturbed(self._data(env), forces, episode.levelling)

    def _read_again(self, env: Any, lane: int) -> Any:
        assert self._first_reader is not None
        with self._disturbed(env):
            mujoco.mj_forward(self._data(env).model, self._data(env))
            return self._first_reader(env)

    def _reset_again(self, env: Any, seed: int) -> Any:
        """A reset clears `xfrc_applied`, which is no fault of the environment's if its calls cannot be seen."""
        is_visible = self._stepping and self._stepping.is_visible
        with self._disturbed(env) if is_visible else nullcontext():
            return super()._reset(env, int(seed))

    def body(self, name: str | None) -> int:
        self._watch_a_step()
        return self.parameters.body(name)

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed & lanes.live).tolist():
            env = self._pool[int(lanes.index[lane])]
            self._episode(env).pushes.append((int(bodies[lane]), wrenches[:, lane]))

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed & lanes.live).tolist():
            with self._disturbed(self._pool[int(lanes.index[lane])]):
                super().push(world, change, np.arange(len(lanes)) == lane, lanes)

    def _forget(self, env: Any) -> None:
        episode = self._episodes.pop(id(env), None)
        if episode and episode.solver:
            episode.solver.restore()

    def _untune(self, place: int) -> None:
        super()._untune(place)
        if place in self._pool:
            self._forget(self._pool[place])

    @contextmanager
    def untuned(self) -> Iterator[None]:
        solvers = [episode.solver for episode in self._episodes.values() if episode.solver]
        for solver in solvers:
            solver.restore()
        try:
            with super().untuned():
                yield
        finally:
            for solver in solvers:
                solver.converge()

    def _reset(self, env: Any, seed: int) -> Any:
        with ignoring_user_faults():  # it may make its data only in reset
            self._clear_warnings(env, UNSOUND)  # a reset that only moves the joints would leave the last episode's
        reading = super()._reset(env, seed)
        self._clear_warnings(env, FULL)  # it may have tried placements that it then rejected
        return reading

    def _clear_warnings(self, env: Any, kinds: list[int]) -> None:
        for route in self._routes:
            data_at(env, route).warning.number[kinds] = 0

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        for episode in self._episodes.values():
            episode.last_pushes = episode.pushes
            episode.pushes = []
        transition = super().step(world, drive, moving, lanes)
        for index in lanes.index[moving & lanes.live & np.isnan(world["state"][0])].tolist():
            if cause := self._why_unsound(self._pool[index]):
                lanes.causes[index] = cause
        return transition

    def _step(self, env: Any, action: Any, world: State, drive: Drive, lane: int, step: int) -> Any:
        try:
            result = self._disturbed_step(env, action, drive, lane, step)
            if not self._why_unsound(env):
                return result
        except mujoco.FatalError as error:
            self._episode(env).error = cause_of_error(str(error))
        except user_faults():  # dm_control raises an error of its own
            if not self._why_unsound(env):
                raise
        return self.spec.reading.as_rows(world["reading"][:, [lane]])[0], 0.0, False, True, {}

    def _disturbed_step(self, env: Any, action: Any, drive: Drive, lane: int, step: int) -> Any:
        with self._disturbed(env):
            if drive.earlier is None or drive.until is None or self._splitter is None:
                return env.step(action)
            earlier = self.spec.command.as_rows(drive.earlier[..., lane].T)
            return self._splitter.step(env, action, earlier, drive.until[:, lane], is_first=step == 0)

    def _why_unsound(self, env: Any) -> str | None:
        """MuJoCo carries on after wrong physics, which would pass for a fine step."""
        for route in self._routes:
            counts = data_at(env, route).warning.number.tolist()
            if any(counts) and (cause := cause_of_warnings(counts)):
                return cause
        episode = self._episodes.get(id(env))
        return episode.error if episode else None

    def _true_state(self, env: Any) -> Floats | tuple[float, ...] | None:
        if not self._is_standard:
            return super()._true_state(env)
        data = env.unwrapped.data
        return np.concatenate([data.qpos, data.qvel])

    def _keep(self, env: Any, reading: Any, rows: Rows, lane: int) -> None:
        super()._keep(env, reading, rows, lane)
        if self._why_unsound(env):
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
        self._attributes = attributes
        self._names = names
        self.model = model

    def _get(self, name: str) -> Any:
        return (self._attributes if name in self._names else self.model).read(name)

    def _write(self, values: Mapping[str, Any]) -> None:
        self._attributes.assign({name: value for name, value in values.items() if name in self._names})
        self.model.assign({name: value for name, value in values.items() if name not in self._names})

    def undo(self) -> None:
        self._attributes.undo()
        self.model.undo()

    def redo(self) -> None:
        self._attributes.redo()
        self.model.redo()
