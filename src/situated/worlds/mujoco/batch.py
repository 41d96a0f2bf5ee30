"""Lanes of one `MjModel`, all stepped in one call. The true state is qpos and then qvel."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from mujoco.batch import Batch

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.lanes import Lanes
from situated.worlds.abilities import Forceable, Pushable, SplitsSteps, Splitting, Tunable
from situated.worlds.base import Drive, Simulator
from situated.worlds.mujoco.adjustments import field_of
from situated.worlds.mujoco.model import UNSTABLE, ModelTuning
from situated.worlds.mujoco.parameters import GEAR_OF_A_SERVO, Parameters, check_range
from situated.worlds.mujoco.substeps import averaging, clip_controls, shares_of_frames


class ModelBatch(Simulator, Tunable, Pushable, Forceable, SplitsSteps):
    """A subclass gives the spec, the start states and the reading, and calls `advance` in its `step`."""

    def __init__(self, model: Any, frame_skip: int, joints: Sequence[int] = ()) -> None:
        self._model, self._frame_skip, self._parameters = model, frame_skip, Parameters(model, joints)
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
        self._qpos, self._qvel, self._ctrl, self._forces = map(batch.bind, ("qpos", "qvel", "ctrl", "xfrc_applied"))
        self._pushes = self._forces[0].copy()
        """Those on the first lane's bodies during the last step."""
        self.place(lanes)
        return {"state": self._states(lanes.index)}

    def _states(self, indices: Ints) -> Floats:
        return np.concatenate([self._qpos[indices], self._qvel[indices]], axis=1).T.copy()

    def advance(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Mask:
        """Step with the drive as the controls. Returns the lanes that blew up, whose state becomes NaN."""
        indices, as_controls = lanes.index[moving], self.controls
        if drive.earlier is None or drive.until is None:
            self._ctrl[indices] = as_controls(drive.applied[:, moving])
            self._batch.step(indices, self._frame_skip)
        else:
            inputs = (*drive.earlier[..., moving], drive.applied[:, moving])
            controls = clip_controls(self._model, list(map(as_controls, inputs)))
            for shares in shares_of_frames(drive.until[:, moving], self._frame_skip):
                self._ctrl[indices] = sum(share[:, None] * part for share, part in zip(shares, controls, strict=True))
                self._batch.step(indices)
        self._pushes = self._forces[0].copy()
        self._forces[:] = 0
        after = world["state"] = world["state"].copy()
        after[:, moving] = self._states(indices)
        blown: Mask = moving & self._batch.warning[lanes.index][:, UNSTABLE, 1].any(axis=1)
        after[:, blown] = np.nan
        return blown

    def splitting(self) -> Splitting:
        return Splitting(averaging(self._model))

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return self._parameters.members(name, to_set=to_set)

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)

    def side_effect(self, name: str) -> str:
        return GEAR_OF_A_SERVO if name in self._parameters.servo_gears else ""

    def body(self, name: str | None) -> int:
        return self._parameters.body(name)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        tuned = [self._tuned.get(index, self.physics) for index in lanes.index.tolist()]
        return np.array([[own[name] for own in tuned] for name in names])

    @cached_property
    def _scratch(self) -> tuple[Any, ModelTuning]:
        """One copy on which each lane's numbers are worked out. The lanes themselves share the model's meshes."""
        return (model := copy(self._model)), ModelTuning(model, self._parameters.terms, derives=False)

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        alike: dict[tuple[float, ...], list[int]] = {}
        (model, tuning), fields, reweighed = self._scratch, self._parameters.fields(physics), []
        for lane in np.flatnonzero(lanes.live).tolist():
            index, values = int(lanes.index[lane]), {name: float(row[lane]) for name, row in physics.items()}
            if news := [name for name, value in values.items() if value != self._tuned.get(index, self.physics)[name]]:
                self._tuned[index] = values
                alike.setdefault(tuple(values.values()), []).append(index)
                if any(name.startswith(tuning.sources) for name in news):
                    reweighed.append(index)
        for name in physics:
            tuning.read(name)
        for numbers, indices in alike.items():
            tuning.assign(dict(zip(physics, numbers, strict=True)))
            for field in fields:
                self._batch.expand(field)[indices] = field_of(model, field)
            self.retuned(model, indices)
        tuning.assign({name: self.physics[name] for name in physics})
        if reweighed:
            self._batch.set_const(reweighed)
        if alike and lanes.step == 0:
            self._batch.forward(sorted(chain.from_iterable(alike.values())))

    def retuned(self, model: Any, indices: list[int]) -> None:
        """Told that these simulations now have the numbers of `model`."""

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state, indices = world["state"].copy(), lanes.index[pushed]
        state[:, pushed] += change[:, pushed]
        self._qpos[indices], self._qvel[indices] = np.split(state[:, pushed].T, [self._model.nq], axis=1)
        self._batch.forward(indices)
        world["state"] = state

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._forces[lanes.index[pushed], bodies[pushed].astype(int)] += wrenches[:, pushed].T
