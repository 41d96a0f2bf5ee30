"""Gymnasium's MuJoCo tasks with all lanes stepped in one call. An episode still starts with the task's own `reset`."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.lanes import Lanes
from situated.worlds.base import Drive, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.mujoco.batch import ModelBatch
from situated.worlds.ports.base import port_spec
from situated.worlds.ports.mujoco_tasks import KWARGS, TASKS


class MujocoPort(ModelBatch):
    KWARGS = KWARGS

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        self._env = env = original.another().unwrapped
        super().__init__(env.model, env.frame_skip)
        self.spec, self._task = port_spec(original.spec, most_lanes=128), TASKS[env.spec.id](env)

    def place(self, lanes: Lanes) -> None:
        starts: dict[int, Floats] = {}
        for lane, seed in enumerate(lanes.seeds.tolist()):
            if seed not in starts:
                self._env.reset(seed=seed)
                starts[seed] = np.empty(self._batch.nstate)
                mujoco.mj_getState(self._model, self._env.data, starts[seed], mujoco.mjtState.mjSTATE_INTEGRATION)
            self._batch.state[lane] = starts[seed]

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return self._task.reading(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        before, actions = world["state"][:, moving], self.spec.command.as_batch(drive.applied[:, moving])
        blown = self.advance(world, drive, moving, lanes)
        reward, terminated = np.zeros(len(lanes)), np.zeros(len(lanes), np.bool_)
        reward[moving], terminated[moving] = self._task.judge(before, actions, world["state"][:, moving])
        reward[blown], terminated[blown] = 0.0, False
        return Transition(reward, terminated)
