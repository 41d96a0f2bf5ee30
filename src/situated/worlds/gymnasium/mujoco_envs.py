"""What an environment gains by holding a MuJoCo model: named parameters, forces, and notice of a blow-up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.flattening import SignalMismatch
from situated.core.lanes import Lanes
from situated.core.signals import Signal, vector_signal
from situated.usercode.faults import describe_error, ignoring_user_faults, user_faults
from situated.worlds.abilities import Converges, Forceable, SplitsSteps, Splitting
from situated.worlds.base import Drive, Setting, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.gymnasium.making import reset
from situated.worlds.gymnasium.mujoco_faults import Simulations
from situated.worlds.gymnasium.mujoco_first_reading import reader_repeats_reset, reset_shows_changes
from situated.worlds.gymnasium.mujoco_substeps import StepSplitter, make_splitter
from situated.worlds.gymnasium.physics import AttributeTuning, CombinedTuning
from situated.worlds.gymnasium.rows import Rows
from situated.worlds.gymnasium.spaces import make_idle_action
from situated.worlds.gymnasium.state import Reader, StateView, copy_mujoco_state, find_reader, is_mujoco
from situated.worlds.gymnasium.trial import Trial
from situated.worlds.mujoco.catalogue import GEAR_OF_A_SERVO, ParameterCatalogue
from situated.worlds.mujoco.forces import BodyForce, Stepping
from situated.worlds.mujoco.level import WorldSensors
from situated.worlds.mujoco.model import ModelTuning, name_state_channels
from situated.worlds.mujoco.solver import CONVERGING_ITERATIONS, warn_of_iteration_cap
from situated.worlds.mujoco.soundness import FULL_BUFFER_WARNINGS, UNSOUND_WARNINGS
from situated.worlds.mujoco.substeps import describe_averaging
from situated.worlds.tuning import Tuning


class MujocoEnvironments(Environments, Forceable, SplitsSteps, Converges):
    """A batch of environments that each step a MuJoCo simulation of their own.

    A `MujocoEnv` has qpos and qvel as its state. Any other class keeps its own state, and its own attributes stay
    parameters beside those of its model.
    """

    MAY_BLOW_UP = True

    def __init__(
        self, env: Any, factory: Callable[[], Any], name: str | None, setting: Setting, trial: Trial, dt: float | None
    ) -> None:
        super().__init__(env, factory, name, setting, trial, dt)
        self._simulations = Simulations(trial.routes)
        self._pool.after_restore = self._simulations.forget
        self._is_mujoco_env = is_mujoco(env)
        self._model = self._simulations.get_data(env).model
        self._parameters = ParameterCatalogue(self._model)
        self._averaging = describe_averaging(self._model)
        self._attributes = {} if self._is_mujoco_env else dict(self.physics)
        """The parameters that are attributes of the environment, and not the model's."""
        self.physics = ModelTuning(self._model, self._parameters.terms).read_all() | self._attributes
        self._first_reader: Reader | None = None
        """Takes the first reading again on a changed model, if any reader can."""
        self._resets_again = False
        """Whether the first reading shows the model, and only another reset can give it for a changed one."""

        if self._is_mujoco_env:
            parts = {"qpos": vector_signal(self._model.nq).structure, "qvel": vector_signal(self._model.nv).structure}
            self.spec = replace(self.spec, state=Signal(parts, name_state_channels(self._model)))
        remedy = f"set model.opt.iterations = {CONVERGING_ITERATIONS} where the environment is made"
        self.spec = replace(self.spec, warnings=(*self.spec.warnings, *warn_of_iteration_cap(self._model, remedy)))

    def is_surely_physical(self, name: str) -> bool:
        return name not in self._attributes

    def _reset(self, env: Any, seed: int) -> Any:
        # A reset that only moves the joints would leave the last episode's warnings.
        with ignoring_user_faults():  # The environment may make its data only in reset.
            self._simulations.clear_warnings(env, UNSOUND_WARNINGS)
        reading = super()._reset(env, seed)
        # It may have tried placements that it then rejected.
        self._simulations.clear_warnings(env, FULL_BUFFER_WARNINGS)
        return reading

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        self._simulations.begin_step()
        transition = super().step(world, drive, moving, lanes)
        diverged = moving & lanes.live & np.isnan(world["state"][0])
        for place in lanes.index[diverged].tolist():
            if cause := self._simulations.explain_unsoundness(self._pool.envs[place]):
                lanes.divergence_causes[place] = cause
        return transition

    def _step_lane(self, env: Any, action: Any, world: State, drive: Drive, lane: int, step: int) -> Any:
        """Step one environment. If its physics was wrong, give its last reading again, no reward and a truncation."""
        try:
            result = self._step_disturbed(env, action, drive, lane, step)
            if not self._simulations.explain_unsoundness(env):
                return result
        except mujoco.FatalError as error:
            self._simulations.note_error(env, str(error))
        except user_faults():  # dm_control raises an error of its own.
            if not self._simulations.explain_unsoundness(env):
                raise
        last_reading = self.spec.reading.as_rows(world["reading"][:, [lane]])[0]
        return last_reading, 0.0, False, True, {}

    def _step_disturbed(self, env: Any, action: Any, drive: Drive, lane: int, step: int) -> Any:
        """Step one environment under the faults' forces, and under any earlier commands for a part of the step."""
        with self._simulations.disturbed(env):
            if drive.earlier is None or drive.until is None or self._splitter is None:
                return env.step(action)
            earlier = self.spec.command.as_rows(drive.earlier[..., lane].T)
            return self._splitter.step(env, action, earlier, drive.until[:, lane], is_first=step == 0)

    def _view_state(self, env: Any) -> StateView | None:
        if self._is_mujoco_env:
            return copy_mujoco_state(env)
        return super()._view_state(env)

    def _record(self, env: Any, reading: Any, rows: Rows, lane: int) -> None:
        super()._record(env, reading, rows, lane)
        if self._simulations.explain_unsoundness(env):
            rows.state[lane] = np.nan

    @cached_property
    def _splitter(self) -> StepSplitter | None:
        if not self._is_mujoco_env:
            return None
        return make_splitter(self._pool.take_for_trial(), self.spec.command, self._pool.trial_seed)

    def splitting(self) -> Splitting | None:
        if self._splitter is None:
            return None
        return Splitting(self._averaging, holds_last_input=self._splitter.wrappers_remember)

    def _probe_stepping(self) -> Stepping:
        """Learn, once, how the environment steps, and how its first reading can be taken again on a changed model."""
        if self._simulations.stepping:
            return self._simulations.stepping
        env = self._pool.take_for_trial()
        seed = self._pool.trial_seed
        try:
            self._reset(env, seed)
            stepping = Stepping(self._simulations.get_data(env), lambda: env.step(make_idle_action(self.spec.command)))
        except user_faults() as error:
            raise InputError(f"a trial step of the environment raised {describe_error(error)}. Mend it.") from error
        self._simulations.stepping = stepping
        with ignoring_user_faults():
            reader = find_reader(env, self.spec, seed)
            first_reading = self._reset(env, seed)
            if reader_repeats_reset(env, self._simulations.get_data(env), reader, self.spec.reading, first_reading):
                self._first_reader = reader
        if self._first_reader is None:
            terms = self._parameters.terms
            with ignoring_user_faults():
                self._resets_again = reset_shows_changes(env, self._simulations, terms, self.spec.reading, seed)
        return stepping

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        if name in self._attributes:
            return (name,)
        return self._parameters.find_members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        if name in self._attributes:
            super().check_parameter(name, value)
            return
        self._parameters.check(self._model, name, value)
        stepping = self._probe_stepping()
        if name == "slope" and value and WorldSensors(self._model) and not stepping.is_visible:
            raise InputError(
                "the model has sensors in the world's axes, which would read level on a slope, and the environment "
                "steps out of sight. Make it call mujoco.mj_step by that name."
            )

    def side_effect(self, name: str) -> str:
        if name in self._parameters.servo_gears:
            return GEAR_OF_A_SERVO
        if name in self._attributes:
            return super().side_effect(name)
        if name == "slope":
            return "tilts gravity, so the angles that the environment takes from qpos or xmat are from the ground."
        return ""

    def _make_tuning(self, env: Any) -> Tuning:
        model = self._simulations.get_data(env).model
        if not self._parameters.fits(model):
            raise SignalMismatch("a model with other parts than the first episode's, so set and scale cannot act on it")
        model_tuning = ModelTuning(model, self._parameters.terms)
        if self._attributes:
            return CombinedTuning(AttributeTuning(env), self._attributes, model_tuning)
        return model_tuning

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        changed = self._assign_parameters(physics, lanes)
        for place in lanes.index[changed].tolist():
            self._follow_model(self._pool.envs[place], self._pool.tunings[place])
        changes_model = any(name not in self._attributes for name in physics)
        if lanes.step != 0 or not changes_model:
            return
        if self._first_reader:
            self._change_lanes(world, changed, lanes, "reset", lambda env, _: self._read_again(env))
        elif self._resets_again:
            seeds = lanes.seeds.tolist()
            self._change_lanes(world, changed, lanes, "reset", lambda env, lane: self._reset_again(env, seeds[lane]))

    def _follow_model(self, env: Any, tuning: Tuning) -> None:
        """Bring a simulation into line with its changed model."""
        model_tuning = tuning.model_tuning if isinstance(tuning, CombinedTuning) else tuning
        assert isinstance(model_tuning, ModelTuning)
        self._simulations.follow_slope(env, model_tuning.adjustments)
        stepping = self._simulations.stepping
        if stepping and stepping.looks_ahead:
            data = self._simulations.get_data(env)
            with self._simulations.disturbed(env):
                mujoco.mj_step1(data.model, data)

    def _read_again(self, env: Any) -> Any:
        """Take an environment's first reading again, on its changed model."""
        assert self._first_reader is not None
        data = self._simulations.get_data(env)
        with self._simulations.disturbed(env):
            mujoco.mj_forward(data.model, data)
            return self._first_reader(env)

    def _reset_again(self, env: Any, seed: int) -> Any:
        """Reset an environment again, on its changed model, and give its first reading."""
        stepping = self._simulations.stepping
        if stepping and stepping.is_visible:
            with self._simulations.disturbed(env):
                return reset(env, seed)
        # A reset clears `xfrc_applied`, which is no fault of the environment's if its calls cannot be seen.
        return reset(env, seed)

    @contextmanager
    def untuned(self) -> Iterator[None]:
        with self._simulations.with_own_solvers(), super().untuned():
            yield

    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        for place in lanes.index[faulted].tolist():
            self._simulations.converge(self._pool.envs[place])

    def body(self, name: str | None) -> int:
        self._probe_stepping()
        return self._parameters.find_body(name)

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed & lanes.live).tolist():
            env = self._pool.envs[int(lanes.index[lane])]
            self._simulations.add_push(env, BodyForce(int(bodies[lane]), wrenches[:, lane]))

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        for lane in np.flatnonzero(pushed & lanes.live).tolist():
            env = self._pool.envs[int(lanes.index[lane])]
            only_this_lane = np.arange(len(lanes)) == lane
            with self._simulations.disturbed(env):
                super().push(world, change, only_this_lane, lanes)
