"""Lanes of one `MjModel`, all stepped in one call. The true state is qpos and then qvel."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.lanes import Lanes
from situated.worlds.abilities import Converges, Forceable, Pushable, SplitsSteps, Splitting, Tunable
from situated.worlds.base import Drive, Simulator
from situated.worlds.mujoco.adjustments import field_of
from situated.worlds.mujoco.model import ModelTuning
from situated.worlds.mujoco.parameters import GEAR_OF_A_SERVO, Parameters
from situated.worlds.mujoco.solver import converging_options
from situated.worlds.mujoco.soundness import UNSOUND, cause_of_error, cause_of_warnings
from situated.worlds.mujoco.substeps import averaging, clip_controls, shares_of_frames

_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)


class ModelBatch(Simulator, Tunable, Pushable, Forceable, SplitsSteps, Converges):
    """A subclass gives the spec, the start states and the reading, and calls `advance` in its `step`."""

    MAY_BLOW_UP = True

    def __init__(self, model: Any, frame_skip: int, joints: Sequence[int] = (), *, keeps_solver: bool = False) -> None:
        """If it `keeps_solver`, no fault changes the solver's settings."""
        self._model = model
        self._frame_skip = frame_skip
        self._parameters = Parameters(model, joints)
        self._converging = {} if keeps_solver else converging_options(model)
        tuning = ModelTuning(model, self._parameters.terms)
        self.physics = {name: tuning.read(name) for name in ("gravity", *self._parameters.terms)}

    @abstractmethod
    def place(self, lanes: Lanes) -> None:
        """Put each simulation of the batch in the state from which its episode begins."""

    def controls(self, command: Floats) -> Any:
        """The model's controls, with the episode axis first."""
        return self.spec.command.as_batch(command)

    def start(self, lanes: Lanes) -> State:
        self._batch = batch = Batch(self._model, len(lanes), nthread=1)
        self._tuned = dict[int, dict[str, float]]()
        self._errors = dict[int, str]()
        """What MuJoCo raised, by simulation."""
        self._qpos, self._qvel, self._ctrl = map(batch.bind, ("qpos", "qvel", "ctrl"))
        self._forces = batch.bind("xfrc_applied")
        """Those of the last step stay until the next, so that sensors which are worked out in between feel them."""
        self._coming_forces = np.zeros_like(self._forces)
        self._steady_forces = np.zeros_like(self._forces)
        self.place(lanes)
        return {"state": self._states(lanes.index)}

    def _states(self, indices: Ints) -> Floats:
        return np.concatenate([self._qpos[indices], self._qvel[indices]], axis=1).T.copy()

    def call(self, method: Callable[..., None], *arguments: Any) -> None:
        """Call a method of the batch. An error of MuJoCo's ends only the episodes that it arose in."""
        try:
            method(*arguments)
        except SimulationError as error:
            for index in error.ids.tolist():
                self._errors.setdefault(index, cause_of_error(self._batch.error(index)))

    def simulate(self, indices: Ints, count: int) -> None:
        """Take so many physics steps under the present controls."""
        self.call(self._batch.step, indices, count)

    @contextmanager
    def _without_sensors(self) -> Iterator[None]:
        """Sensors are read after a step, so within it only those with a memory need to be worked out."""
        if not self._model.nsensor or self._model.sensor_history.any() or self._model.nplugin:
            yield
            return
        flags = self._batch.expand("opt.disableflags")
        flags |= _NO_SENSORS
        yield
        flags &= ~_NO_SENSORS

    def _drive(self, drive: Drive, moving: Mask, indices: Ints) -> None:
        if drive.earlier is None or drive.until is None:
            self._ctrl[indices] = self.controls(drive.applied[:, moving])
            self.simulate(indices, self._frame_skip)
            return
        inputs = (*drive.earlier[..., moving], drive.applied[:, moving])
        controls = clip_controls(self._model, list(map(self.controls, inputs)))
        for shares in shares_of_frames(drive.until[:, moving], self._frame_skip):
            self._ctrl[indices] = sum(share[:, None] * part for share, part in zip(shares, controls, strict=True))
            self.simulate(indices, 1)

    def advance(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Mask:
        """Step with the drive as the controls. Returns the lanes whose physics was wrong, whose state becomes NaN.

        It does not bring the sensors up to date.
        """
        indices = lanes.index[moving]
        np.add(self._coming_forces, self._steady_forces, out=self._forces)
        self._coming_forces[:] = 0
        with self._without_sensors():
            self._drive(drive, moving, indices)
        after = world["state"] = world["state"].copy()
        after[:, moving] = self._states(indices)
        unsound = self._unsound(moving, lanes)
        after[:, unsound] = np.nan
        return unsound

    def _unsound(self, moving: Mask, lanes: Lanes) -> Mask:
        """The lanes in which MuJoCo has warned of wrong physics, or raised. Their causes are noted."""
        if not (self._errors or self._batch.warning.any()):
            return np.zeros(len(lanes), np.bool_)
        counts = self._batch.warning[lanes.index, :, 1]
        unsound: Mask = counts[:, UNSOUND].any(axis=1)
        if self._errors:
            unsound |= np.isin(lanes.index, list(self._errors))
        unsound &= moving
        for lane in np.flatnonzero(unsound).tolist():
            index = int(lanes.index[lane])
            lanes.causes[index] = cause_of_warnings(counts[lane]) or self._errors[index]
        return unsound

    def splitting(self) -> Splitting:
        return Splitting(averaging(self._model))

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return self._parameters.members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        self._parameters.check(self._model, name, value)

    def side_effect(self, name: str) -> str:
        return GEAR_OF_A_SERVO if name in self._parameters.servo_gears else ""

    def body(self, name: str | None) -> int:
        return self._parameters.body(name)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        tuned = [self._tuned.get(index, self.physics) for index in lanes.index.tolist()]
        return np.array([[values[name] for values in tuned] for name in names])

    @cached_property
    def _scratch(self) -> tuple[Any, ModelTuning]:
        """One copy on which each lane's numbers are worked out. The lanes themselves share the model's meshes."""
        model = copy(self._model)
        return model, ModelTuning(model, self._parameters.terms, derives=False)

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        model, tuning = self._scratch
        alike: dict[tuple[float, ...], list[int]] = {}
        reweighed: list[int] = []
        for lane in np.flatnonzero(lanes.live).tolist():
            index = int(lanes.index[lane])
            values = {name: float(row[lane]) for name, row in physics.items()}
            if news := [name for name, value in values.items() if value != self._tuned.get(index, self.physics)[name]]:
                self._tuned[index] = values
                alike.setdefault(tuple(values.values()), []).append(index)
                if any(name.startswith(tuning.sources) for name in news):
                    reweighed.append(index)
        for name in physics:
            tuning.read(name)
        fields = self._parameters.fields(physics)
        for numbers, indices in alike.items():
            tuning.assign(dict(zip(physics, numbers, strict=True)))
            for field in fields:
                self._batch.expand(field)[indices] = field_of(model, field)
            self._steady_forces[indices, :, :3] = tuning.adjustments.steady_forces()
            self.retuned(model, tuning, indices)
        tuning.assign({name: self.physics[name] for name in physics})
        if reweighed:
            self._batch.set_const(reweighed)
        if alike and lanes.step == 0:
            changed = np.array(sorted(chain.from_iterable(alike.values())))
            self._forces[changed] = self._steady_forces[changed]
            self.begin(changed)

    def retuned(self, model: Any, tuning: ModelTuning, indices: list[int]) -> None:
        """Told that these simulations now have the numbers of `model`, which `tuning` gave it."""

    def begin(self, indices: Ints) -> None:
        """Work out what follows from the start of these simulations. It is done again if their model changes then."""
        self.call(self._batch.forward, indices)

    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        for name, value in self._converging.items():
            self._batch.expand(f"opt.{name}")[lanes.index[faulted]] = value

    def _move(self, world: State, change: Floats, moved: Mask, lanes: Lanes) -> None:
        state = world["state"] = world["state"].copy()
        indices = lanes.index[moved]
        state[:, moved] += change[:, moved]
        self._qpos[indices], self._qvel[indices] = np.split(state[:, moved].T, [self._model.nq], axis=1)

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._move(world, change, pushed, lanes)
        self.call(self._batch.forward, lanes.index[pushed])

    def restart(self, world: State, change: Floats, lanes: Lanes) -> None:
        self._move(world, change, lanes.live, lanes)
        self.begin(lanes.index)

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._coming_forces[lanes.index[pushed], bodies[pushed].astype(int)] += wrenches[:, pushed].T
