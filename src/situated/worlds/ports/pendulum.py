"""A compiled port of Gymnasium's Pendulum-v1.

To agree to the last bit, terms in the torque are computed in float32, as they are there, and squares are taken with
the C library's pow, which does not always round as a product does.
"""

import math

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.worlds.base import Drive, Transition
from situated.worlds.ports.base import Port
from situated.worlds.ports.pcg import draw_first_uniforms

# Gymnasium's constants, in seconds and radians.
_PERIOD = 0.05
_START_LIMITS = np.array([[math.pi], [1.0]])
_SPEED_COST = 0.1
_TORQUE_COST = 0.001


class Pendulums(Port):
    """A batch of pendulums. The state is the angle from upright, which is not wrapped, and the angular speed."""

    KWARGS = frozenset({"g"})
    PARAMETERS = ("g", "m", "l", "max_torque", "max_speed")

    def start(self, lanes: Lanes) -> State:
        state = -_START_LIMITS + 2 * _START_LIMITS * draw_first_uniforms(lanes.seeds, 2)
        return {"state": state, "physics": self._start_physics(lanes)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return _read(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"], reward = _advance(world["state"], world["physics"], drive.applied, moving, 2.0)
        return Transition(reward, np.zeros_like(moving))


@kernel
def _read(state: Floats) -> Floats:
    """Give the angle's cosine and sine and the angular speed, each rounded to float32."""
    reading = np.empty((3, state.shape[1]))
    for i in range(state.shape[1]):
        angle = state[0, i]
        reading[0, i] = np.float32(math.cos(angle))
        reading[1, i] = np.float32(math.sin(angle))
        reading[2, i] = np.float32(state[1, i])
    return reading


@kernel
def _advance(state: Floats, physics: Floats, action: Floats, moving: Mask, two: float) -> tuple[Floats, Floats]:
    """Take one step, and give the next state and the rewards.

    `two` is an argument so that the compiler cannot turn a power into a product.
    """
    next_state = state.copy()
    reward = np.zeros(state.shape[1])
    for i in range(state.shape[1]):
        if not moving[i]:
            continue
        angle = state[0, i]
        speed = state[1, i]
        gravity = physics[0, i]
        mass = physics[1, i]
        length = physics[2, i]
        max_torque = np.float32(physics[3, i])
        max_speed = physics[4, i]
        torque = np.minimum(np.maximum(np.float32(action[0, i]), -max_torque), max_torque)

        wrapped_angle = (angle + math.pi) % (2 * math.pi) - math.pi
        effort = np.float32(_TORQUE_COST) * torque ** np.float32(two)
        reward[i] = -(wrapped_angle**two + _SPEED_COST * speed**two + effort)

        gravity_acceleration = 3 * gravity / (2 * length) * math.sin(angle)
        torque_acceleration = np.float32(3.0 / (mass * length**two)) * torque
        unlimited_speed = speed + (gravity_acceleration + torque_acceleration) * _PERIOD
        next_speed = np.minimum(np.maximum(unlimited_speed, -max_speed), max_speed)
        next_state[0, i] = angle + next_speed * _PERIOD
        next_state[1, i] = next_speed
    return next_state, reward
