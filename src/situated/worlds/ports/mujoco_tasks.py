"""The readings, rewards and ends of four MuJoCo tasks, for many lanes at once.

Each takes its constants from the environment that it stands in for, and keeps its order of operations and its
precision, because a port must agree to the last bit. A state is qpos and then qvel, as (channels, lanes).
"""

from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask

KWARGS = frozenset(
    {
        *("frame_skip", "reset_noise_scale", "forward_reward_weight", "ctrl_cost_weight", "healthy_reward"),
        *("terminate_when_unhealthy", "healthy_state_range", "healthy_z_range", "healthy_angle_range"),
        "exclude_current_positions_from_observation",
    }
)


def _inside(values: Floats, ends: tuple[float, float]) -> Mask:
    return (ends[0] < values) & (values < ends[1])


class InvertedPendulum:
    def __init__(self, env: Any) -> None:
        self._env = env

    def reading(self, state: Floats) -> Floats:
        return state

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        """The reward, and whether the task is over. `actions` has a row for each lane, in the task's own dtype."""
        fallen = ~np.isfinite(after).all(axis=0) | (np.abs(after[1]) > 0.2)
        return 1.0 - fallen, fallen


class HalfCheetah(InvertedPendulum):
    def reading(self, state: Floats) -> Floats:
        return state[int(self._env._exclude_current_positions_from_observation) :].copy()

    def _reward(self, before: Floats, actions: Any, after: Floats, bonus: Floats | float) -> Floats:
        env = self._env
        effort = env._ctrl_cost_weight * np.square(np.ascontiguousarray(actions)).sum(axis=1)
        reward: Floats = env._forward_reward_weight * ((after[0] - before[0]) / env.dt) + bonus - effort
        return reward

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        return self._reward(before, actions, after, 0.0), np.zeros(len(actions), np.bool_)


class Walker2d(HalfCheetah):
    def reading(self, state: Floats) -> Floats:
        reading, speeds = super().reading(state), slice(-self._env.model.nv, None)
        reading[speeds] = np.clip(reading[speeds], -10, 10)
        return reading

    def _is_healthy(self, state: Floats) -> Mask:
        return _inside(state[1], self._env._healthy_z_range) & _inside(state[2], self._env._healthy_angle_range)

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        healthy = self._is_healthy(after)
        reward = self._reward(before, actions, after, healthy * self._env._healthy_reward)
        return reward, ~healthy & bool(self._env._terminate_when_unhealthy)


class Hopper(Walker2d):
    def _is_healthy(self, state: Floats) -> Mask:
        healthy: Mask = super()._is_healthy(state) & _inside(state[2:], self._env._healthy_state_range).all(axis=0)
        return healthy


TASKS = {f"{task.__name__}-v5": task for task in (InvertedPendulum, HalfCheetah, Walker2d, Hopper)}
