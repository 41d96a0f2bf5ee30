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
from situated.worlds.ports.base import describe_port
from situated.worlds.ports.mujoco_tasks import TASK_KWARGS, TASKS

_MOST_LANES = 128


class MujocoPort(ModelBatch):
    """A batch of one of the tasks in `mujoco_tasks.py`.

    Args:
        original: The environment that it stands in for.
        kwargs: Unused, since the task reads its options from an environment that was made with them.
    """

    KWARGS = TASK_KWARGS

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        env = original.make_environment().unwrapped
        super().__init__(env.model, env.frame_skip)
        self.spec = describe_port(original.spec, most_lanes=_MOST_LANES)
        self._env = env
        self._task = TASKS[env.spec.id](env)

    def place_starts(self, lanes: Lanes) -> None:
        starts_by_seed: dict[int, Floats] = {}
        for lane, seed in enumerate(lanes.seeds.tolist()):
            if seed not in starts_by_seed:
                starts_by_seed[seed] = self._draw_start(seed)
            self._batch.state[lane] = starts_by_seed[seed]

    def _draw_start(self, seed: int) -> Floats:
        """Reset the environment, and give MuJoCo's whole state after that."""
        self._env.reset(seed=seed)
        start = np.empty(self._batch.nstate)
        mujoco.mj_getState(self._model, self._env.data, start, mujoco.mjtState.mjSTATE_INTEGRATION)
        return start

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return self._task.read(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        before = world["state"][:, moving]
        actions = self.spec.command.as_batch(drive.applied[:, moving])
        unsound = self.advance(world, drive, moving, lanes)
        after = world["state"][:, moving]
        reward = np.zeros(len(lanes))
        terminated = np.zeros(len(lanes), np.bool_)
        reward[moving], terminated[moving] = self._task.judge(before, actions, after)
        reward[unsound] = 0.0
        terminated[unsound] = False
        return Transition(reward, terminated)
