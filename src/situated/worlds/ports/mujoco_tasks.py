"""The readings, rewards and ends of four MuJoCo tasks, for many lanes at once.

Each takes its constants from the environment that it stands in for, and keeps its order of operations and its
precision, because a port must agree to the last bit. A state is qpos and then qvel, as (channels, lanes).
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask

TASK_KWARGS = frozenset(
    {
        "frame_skip",
        "reset_noise_scale",
        "forward_reward_weight",
        "ctrl_cost_weight",
        "healthy_reward",
        "terminate_when_unhealthy",
        "healthy_state_range",
        "healthy_z_range",
        "healthy_angle_range",
        "exclude_current_positions_from_observation",
    }
)
"""The environments' kwargs that these tasks follow."""

# Constants that Gymnasium writes into its code.
_FALLEN_ANGLE = 0.2
_SPEED_READING_LIMIT = 10


class BatchedTask(ABC):
    """The rules of one task, with the constants of the unwrapped environment `env`."""

    def __init__(self, env: Any) -> None:
        self._env = env

    @abstractmethod
    def read(self, state: Floats) -> Floats:
        """Give the readings of these states."""

    @abstractmethod
    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        """Give each lane's reward for a step, and whether its episode has terminated.

        Args:
            before: The states at the start of the step.
            actions: A row for each lane, in the task's own dtype.
            after: The states at the end of the step.
        """


class InvertedPendulum(BatchedTask):
    """A pole on a cart, which earns 1 for each step that it stays up."""

    def read(self, state: Floats) -> Floats:
        return state

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        pole_angle = after[1]
        fallen = ~np.isfinite(after).all(axis=0) | (np.abs(pole_angle) > _FALLEN_ANGLE)
        return 1.0 - fallen, fallen


class _Runner(BatchedTask):
    """A planar robot that earns its forward speed, less its effort. Its state begins with x, height and pitch."""

    def read(self, state: Floats) -> Floats:
        first_channel = int(self._env._exclude_current_positions_from_observation)
        return state[first_channel:].copy()

    def _compute_reward(self, before: Floats, actions: Any, after: Floats, bonus: Floats | float) -> Floats:
        env = self._env
        forward_speed = (after[0] - before[0]) / env.dt
        effort = env._ctrl_cost_weight * np.square(np.ascontiguousarray(actions)).sum(axis=1)
        reward: Floats = env._forward_reward_weight * forward_speed + bonus - effort
        return reward


class HalfCheetah(_Runner):
    """A runner whose episode never terminates."""

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        reward = self._compute_reward(before, actions, after, bonus=0.0)
        return reward, np.zeros(len(actions), np.bool_)


class Walker2d(_Runner):
    """A runner that is healthy while its height and pitch stay in range. The speeds that it reads are clipped."""

    def read(self, state: Floats) -> Floats:
        reading = super().read(state)
        speeds = slice(-self._env.model.nv, None)
        reading[speeds] = np.clip(reading[speeds], -_SPEED_READING_LIMIT, _SPEED_READING_LIMIT)
        return reading

    def _is_healthy(self, state: Floats) -> Mask:
        has_healthy_height = _is_inside(state[1], self._env._healthy_z_range)
        has_healthy_pitch = _is_inside(state[2], self._env._healthy_angle_range)
        return has_healthy_height & has_healthy_pitch

    def judge(self, before: Floats, actions: Any, after: Floats) -> tuple[Floats, Mask]:
        is_healthy = self._is_healthy(after)
        reward = self._compute_reward(before, actions, after, bonus=is_healthy * self._env._healthy_reward)
        terminated = ~is_healthy & bool(self._env._terminate_when_unhealthy)
        return reward, terminated


class Hopper(Walker2d):
    """A walker whose health also needs every channel of the state, but for x and height, to stay in range."""

    def _is_healthy(self, state: Floats) -> Mask:
        has_healthy_state = _is_inside(state[2:], self._env._healthy_state_range).all(axis=0)
        is_healthy: Mask = super()._is_healthy(state) & has_healthy_state
        return is_healthy


def _is_inside(values: Floats, ends: tuple[float, float]) -> Mask:
    """Whether each value lies strictly between the ends."""
    return (ends[0] < values) & (values < ends[1])


TASKS: dict[str, type[BatchedTask]] = {
    "InvertedPendulum-v5": InvertedPendulum,
    "HalfCheetah-v5": HalfCheetah,
    "Walker2d-v5": Walker2d,
    "Hopper-v5": Hopper,
}
