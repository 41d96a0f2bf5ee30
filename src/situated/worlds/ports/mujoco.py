"""Gymnasium's MuJoCo tasks with all lanes stepped in one call. An episode still starts with the task's own `reset`."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.lanes import Lanes
from situated.worlds.base import Transition
from situated.worlds.gymnasium.mujoco_envs import UNSTABLE, MujocoEnvironments
from situated.worlds.mujoco.model import ModelTuning
from situated.worlds.mujoco.parameters import check_range
from situated.worlds.mujoco.substeps import clip_controls, shares_of_frames
from situated.worlds.ports.base import Port
from situated.worlds.ports.mujoco_tasks import KWARGS, TASKS


class MujocoBatch(Port):
    KWARGS, PARAMETERS = KWARGS, ()
    most_lanes = 128

    def __init__(self, own: MujocoEnvironments, kwargs: Mapping[str, Any]) -> None:
        super().__init__(own, kwargs)
        self._own, self._env = own, own.another().unwrapped
        self._task = TASKS[self._env.spec.id](self._env)
        self.physics, self.within_a_step = own.physics, own.within_a_step

    def members(self, name: str, *, to_set: bool) -> tuple[str, ...]:
        return self._own.members(name, to_set=to_set)

    def body(self, name: str | None) -> int:
        return self._own.parameters.body(name)

    def check_parameter(self, name: str, value: float) -> None:
        check_range(name, value)

    def splits_steps(self) -> bool:
        return True

    def start(self, lanes: Lanes) -> State:
        from mujoco.batch import Batch

        env, self._tunings = self._env, dict[int, ModelTuning]()
        self._batch = batch = Batch(env.model, len(lanes), nthread=1)
        self._models = [env.model] * len(lanes)
        self._qpos, self._qvel, self._ctrl, self._forces = map(batch.bind, ("qpos", "qvel", "ctrl", "xfrc_applied"))
        starts: dict[int, Floats] = {}
        for lane, seed in enumerate(lanes.seeds.tolist()):
            if seed not in starts:
                env.reset(seed=seed)
                starts[seed] = np.empty(batch.nstate)
                mujoco.mj_getState(env.model, env.data, starts[seed], mujoco.mjtState.mjSTATE_INTEGRATION)
            batch.state[lane] = starts[seed]
        return {"state": self._states(lanes.index)}

    def _states(self, places: Ints) -> Floats:
        return np.hstack([self._qpos[places], self._qvel[places]]).T.copy()

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return self._task.reading(world["state"])

    def step(self, world: State, applied: Floats, moving: Mask, lanes: Lanes) -> Transition:
        places, before = lanes.index[moving], world["state"]
        actions = self.command.as_batch(applied[:, moving])
        if "earlier" in world:
            self._advance_in_parts(places, world["earlier"][..., moving], actions, world["until"][:, moving])
        else:
            self._ctrl[places] = actions
            self._batch.step(places, self._env.frame_skip)
        self._forces[:] = 0
        after, reward = before.copy(), np.zeros(len(lanes))
        after[:, moving], terminated = self._states(places), np.zeros(len(lanes), np.bool_)
        reward[moving], terminated[moving] = self._task.judge(before[:, moving], actions, after[:, moving])
        if (blown := moving & self._batch.warning[lanes.index][:, UNSTABLE, 1].any(axis=1)).any():
            after[:, blown], reward[blown], terminated[blown] = np.nan, 0.0, False
        world["state"] = after
        return Transition(reward, terminated)

    def _advance_in_parts(self, places: Ints, earlier: Floats, actions: Any, until: Floats) -> None:
        controls = clip_controls(self._env.model, [*map(self.command.as_batch, earlier), actions])
        for shares in shares_of_frames(until, self._env.frame_skip):
            self._ctrl[places] = sum(share[:, None] * control for share, control in zip(shares, controls, strict=True))
            self._batch.step(places)

    def current(self, world: State, names: Sequence[str], lanes: Lanes) -> Floats:
        values = np.repeat([[self.physics[name]] for name in names], len(lanes), axis=1)
        for lane, place in enumerate(lanes.index.tolist()):
            if place in self._tunings:
                values[:, lane] = [self._tunings[place].read(name) for name in names]
        return values

    def tune(self, world: State, physics: State, lanes: Lanes) -> None:
        changed = []
        for lane in np.flatnonzero(lanes.live).tolist():
            if (place := int(lanes.index[lane])) not in self._tunings:
                self._models[place] = model = copy.copy(self._env.model)
                self._tunings[place] = ModelTuning(model, self._own.parameters.terms)
                for name in physics:
                    self._tunings[place].read(name)
            if self._tunings[place].assign({name: float(row[lane]) for name, row in physics.items()}):
                changed.append(place)
        self._batch.set_models(self._models)
        if changed and lanes.step == 0:
            self._batch.forward(changed)

    def check_push(self, size: Floats) -> None:
        """Any will do."""

    def push(self, world: State, change: Floats, pushed: Mask, lanes: Lanes) -> None:
        state, places = world["state"].copy(), lanes.index[pushed]
        state[:, pushed] += change[:, pushed]
        self._qpos[places], self._qvel[places] = np.split(state[:, pushed].T, [self._env.model.nq], axis=1)
        self._batch.forward(places)
        world["state"] = state

    def exert(self, bodies: Ints, wrenches: Floats, pushed: Mask, lanes: Lanes) -> None:
        self._forces[lanes.index[pushed], bodies[pushed].astype(int)] += wrenches[:, pushed].T
