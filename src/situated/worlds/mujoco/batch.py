"""Lanes of one `MjModel`, all stepped in one call. The true state is qpos and then qvel.

Each lane has a simulation in a `mujoco.batch.Batch`. Lanes are dropped as their episodes end, but simulations stay, so
a lane's simulation is found by `lanes.index`. Arguments called `indices` hold such places in the batch.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.worlds.abilities import Converges, Forceable, Pushable, SplitsSteps, Splitting, Tunable
from situated.worlds.base import Drive, Simulator
from situated.worlds.mujoco.adjustments import get_field
from situated.worlds.mujoco.catalogue import GEAR_OF_A_SERVO, ParameterCatalogue
from situated.worlds.mujoco.model import ModelTuning
from situated.worlds.mujoco.solver import find_converging_options
from situated.worlds.mujoco.soundness import UNSOUND_WARNINGS, explain_error, explain_warnings
from situated.worlds.mujoco.substeps import ControlAverager, describe_averaging

_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)


class _Retuning(NamedTuple):
    """The simulations whose parameters one call of `tune` changes."""

    groups: dict[tuple[float, ...], list[int]]
    """The simulations that get each set of values."""
    with_stale_constants: list[int]
    """The simulations whose solver's constants must be worked out again."""


@kernel
def _gather_states(state: Floats, chosen: Mask, qpos: Floats, qvel: Floats, indices: Ints) -> None:
    """Copy into the `chosen` lanes of `state` their simulations' rows of `qpos` and `qvel`."""
    position_count = qpos.shape[1]
    for lane in range(len(chosen)):
        if chosen[lane]:
            for channel in range(position_count):
                state[channel, lane] = qpos[indices[lane], channel]
            for channel in range(qvel.shape[1]):
                state[position_count + channel, lane] = qvel[indices[lane], channel]


class ModelBatch(Simulator, Tunable, Pushable, Forceable, SplitsSteps, Converges):
    """A simulator whose lanes are simulations of one MuJoCo model.

    A subclass gives the `spec`, `place_starts` and `read`, and calls `advance` in its `step`.

    Args:
        model: The `MjModel`, which is never changed.
        frame_skip: The physics steps in one step of the loop.
        joints: The robot's joints, by which its base is found. By default, those that have actuators.
        keeps_solver: Whether the solver's settings stay as they are when a fault acts.
    """

    MAY_BLOW_UP = True

    def __init__(self, model: Any, frame_skip: int, joints: Sequence[int] = (), *, keeps_solver: bool = False) -> None:
        self._model = model
        self._frame_skip = frame_skip
        self._parameters = ParameterCatalogue(model, joints)
        self._converging_options = {} if keeps_solver else find_converging_options(model)
        self._averager = ControlAverager(model, frame_skip)
        self._can_skip_sensors = bool(model.nsensor) and not model.sensor_history.any() and not model.nplugin
        self.physics = ModelTuning(model, self._parameters.terms).read_all()

    @abstractmethod
    def place_starts(self, lanes: Lanes) -> None:
        """Put each simulation of the batch in the state from which its episode begins."""

    def settle_starts(self, indices: Ints) -> None:
        """Work out what follows from the start of these simulations. It is done again if their model changes then."""
        self.call_batch(self._batch.forward, indices)

    def to_controls(self, command: Floats) -> Any:
        """Turn commands of shape (channels, lanes) into the model's controls, of shape (lanes, controls)."""
        return self.spec.command.as_batch(command)

    def on_retuned(self, model: Any, tuning: ModelTuning, indices: list[int]) -> None:
        """Tell a subclass that these simulations have taken the parameters of `model`, which `tuning` gave it."""

    def start(self, lanes: Lanes) -> State:
        self._batch = Batch(self._model, len(lanes), nthread=1)
        self._tuned_values: dict[int, dict[str, float]] = {}
        """The parameters' values in each simulation that has been tuned."""
        self._error_causes: dict[int, str] = {}
        """The cause of the first error that MuJoCo raised, by simulation."""
        self._qpos = self._batch.bind("qpos")
        self._qvel = self._batch.bind("qvel")
        self._ctrl = self._batch.bind("ctrl")
        self._applied_forces = self._batch.bind("xfrc_applied")
        """The last step's forces stay until the next, so that sensors which are worked out in between feel them."""
        self._coming_forces = np.zeros_like(self._applied_forces)
        self._steady_forces = np.zeros_like(self._applied_forces)
        self.place_starts(lanes)
        return {"state": np.concatenate([self._qpos, self._qvel], axis=1).T.copy()}

    def call_batch(self, method: Callable[..., None], *arguments: Any) -> None:
        """Call a method of the batch. An error of MuJoCo's ends only the episodes that it arose in."""
        try:
            method(*arguments)
        except SimulationError as error:
            for index in error.ids.tolist():
                self._error_causes.setdefault(index, explain_error(self._batch.error(index)))

    def as_ids(self, indices: Ints) -> Ints | None:
        """Name simulations to the batch. It takes None for all of them, and then spares its slow checks of the list."""
        return None if len(indices) == len(self._qpos) else indices

    def simulate(self, indices: Ints, count: int) -> None:
        """Take `count` physics steps under the present controls."""
        self.call_batch(self._batch.step, self.as_ids(indices), count)

    def advance(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Mask:
        """Take one step with the drive as the controls, and replace the state. The sensors are not brought up to date.

        Returns:
            The lanes whose physics was wrong. Their state becomes NaN.
        """
        indices = lanes.index[moving]
        np.add(self._coming_forces, self._steady_forces, out=self._applied_forces)
        self._coming_forces[:] = 0
        with self._without_sensors():
            self._simulate_drive(drive, moving, indices)
        state = world["state"].copy()
        _gather_states(state, moving, self._qpos, self._qvel, lanes.index)
        unsound = self._find_unsound(moving, lanes)
        state[:, unsound] = np.nan
        world["state"] = state
        return unsound

    @contextmanager
    def _without_sensors(self) -> Iterator[None]:
        """Switch the sensors off for the block, unless one may be stateful. They are read only after a step."""
        if not self._can_skip_sensors:
            yield
            return
        flags = self._batch.expand("opt.disableflags")
        flags |= _NO_SENSORS
        yield
        flags &= ~_NO_SENSORS

    def _simulate_drive(self, drive: Drive, moving: Mask, indices: Ints) -> None:
        """Take one step's physics steps. One in which the command changes gets the time-weighted mean control."""
        if drive.earlier is None or drive.until is None:
            self._ctrl[indices] = self.to_controls(drive.applied.compress(moving, axis=1))
            self.simulate(indices, self._frame_skip)
            return
        controls = [self.to_controls(command) for command in (*drive.earlier, drive.applied)]
        for means in self._averager.average(controls, drive.until).compress(moving, axis=1):
            self._ctrl[indices] = means
            self.simulate(indices, 1)

    def _find_unsound(self, moving: Mask, lanes: Lanes) -> Mask:
        """Find the moving lanes in which MuJoCo has raised or has warned of wrong physics, and note their causes."""
        if not (self._error_causes or self._batch.warning.any()):
            return np.zeros(len(lanes), np.bool_)
        counts = self._batch.warning[lanes.index, :, 1]
        unsound: Mask = counts[:, UNSOUND_WARNINGS].any(axis=1)
        if self._error_causes:
            unsound |= np.isin(lanes.index, list(self._error_causes))
        unsound &= moving
        for lane in np.flatnonzero(unsound).tolist():
            index = int(lanes.index[lane])
            cause = explain_warnings(counts[lane])
            if cause is None:
                cause = self._error_causes[index]
            lanes.divergence_causes[index] = cause
        return unsound

    def splitting(self) -> Splitting:
        return Splitting(describe_averaging(self._model))

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return self._parameters.find_members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        self._parameters.check(self._model, name, value)

    def side_effect(self, name: str) -> str:
        return GEAR_OF_A_SERVO if name in self._parameters.servo_gears else ""

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        by_lane = [self._tuned_values.get(index, self.physics) for index in lanes.index.tolist()]
        return np.array([[values[name] for values in by_lane] for name in names])

    @cached_property
    def _scratch(self) -> tuple[Any, ModelTuning]:
        """One copy of the model on which each lane's fields are worked out. The lanes share the model's meshes."""
        model = copy(self._model)
        return model, ModelTuning(model, self._parameters.terms, updates_constants=False)

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        model, tuning = self._scratch
        retuning = self._record_tuned_values(physics, lanes, tuning)
        for name in physics:
            tuning.read(name)  # The tuning learns a parameter's own value from its first reading.
        fields = self._parameters.list_fields(physics)
        for values, indices in retuning.groups.items():
            tuning.assign(dict(zip(physics, values, strict=True)))
            for field in fields:
                self._batch.expand(field)[indices] = get_field(model, field)
            self._steady_forces[indices, :, :3] = tuning.adjustments.steady_forces()
            self.on_retuned(model, tuning, indices)
        tuning.assign({name: self.physics[name] for name in physics})
        if retuning.with_stale_constants:
            self._batch.set_const(retuning.with_stale_constants)
        if retuning.groups and lanes.step == 0:
            changed = np.array(sorted(chain.from_iterable(retuning.groups.values())))
            self._applied_forces[changed] = self._steady_forces[changed]
            self.settle_starts(changed)

    def _record_tuned_values(self, physics: State, lanes: Lanes, tuning: ModelTuning) -> _Retuning:
        """Record each live lane's values, and group the simulations for which they are new."""
        retuning = _Retuning(groups={}, with_stale_constants=[])
        for lane in np.flatnonzero(lanes.live).tolist():
            index = int(lanes.index[lane])
            old_values = self._tuned_values.get(index, self.physics)
            values = {name: float(row[lane]) for name, row in physics.items()}
            changed_names = [name for name, value in values.items() if value != old_values[name]]
            if not changed_names:
                continue
            self._tuned_values[index] = values
            retuning.groups.setdefault(tuple(values.values()), []).append(index)
            if any(tuning.affects_constants(name) for name in changed_names):
                retuning.with_stale_constants.append(index)
        return retuning

    def converge(self, faulted: Mask, lanes: Lanes) -> None:
        for name, value in self._converging_options.items():
            self._batch.expand(f"opt.{name}")[lanes.index[faulted]] = value

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._shift_states(world, change, pushed, lanes)
        self.call_batch(self._batch.forward, lanes.index[pushed])

    def restart(self, world: State, change: Floats, lanes: Lanes) -> None:
        self._shift_states(world, change, lanes.live, lanes)
        self.settle_starts(lanes.index)

    def _shift_states(self, world: State, change: Floats, shifted: Mask, lanes: Lanes) -> None:
        """Add `change` to the state of the `shifted` lanes, both in `world` and in their simulations."""
        state = world["state"].copy()
        state[:, shifted] += change[:, shifted]
        world["state"] = state
        indices = lanes.index[shifted]
        self._qpos[indices], self._qvel[indices] = np.split(state[:, shifted].T, [self._model.nq], axis=1)

    def body(self, name: str | None) -> int:
        return self._parameters.find_body(name)

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._coming_forces[lanes.index[pushed], bodies[pushed].astype(int)] += wrenches[:, pushed].T
