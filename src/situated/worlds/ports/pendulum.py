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
from situated.worlds.ports.pcg import first_uniforms

_PERIOD = 0.05
_START = np.array([[math.pi], [1.0]])


class Pendulums(Port):
    KWARGS = frozenset({"g"})
    PARAMETERS = ("g", "m", "l", "max_torque", "max_speed")

    def start(self, lanes: Lanes) -> State:
        return {"state": -_START + 2 * _START * first_uniforms(lanes.seeds, 2), "physics": self._physics(lanes)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return _reading(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"], reward = _advance(world["state"], world["physics"], drive.applied, moving, 2.0)
        return Transition(reward, np.zeros_like(moving))


@kernel
def _reading(state: Floats) -> Floats:
    reading = np.empty((3, state.shape[1]))
    for i in range(state.shape[1]):
        reading[0, i], reading[1, i] = np.float32(math.cos(state[0, i])), np.float32(math.sin(state[0, i]))
        reading[2, i] = np.float32(state[1, i])
    return reading


@kernel
def _advance(state: Floats, physics: Floats, action: Floats, moving: Mask, two: float) -> tuple[Floats, Floats]:
    """`two` is an argument so that the compiler cannot turn a power into a product."""
    after, reward = state.copy(), np.zeros(state.shape[1])
    for i in range(state.shape[1]):
        if moving[i]:
            angle, spin = state[0, i], state[1, i]
            gravity, mass, length, fastest = physics[0, i], physics[1, i], physics[2, i], physics[4, i]
            strongest = np.float32(physics[3, i])
            torque = np.minimum(np.maximum(np.float32(action[0, i]), -strongest), strongest)
            from_upright = (angle + math.pi) % (2 * math.pi) - math.pi
            effort = np.float32(0.001) * torque ** np.float32(two)
            reward[i] = -(from_upright**two + 0.1 * spin**two + effort)
            drive = np.float32(3.0 / (mass * length**two)) * torque
            spin += (3 * gravity / (2 * length) * math.sin(angle) + drive) * _PERIOD
            after[1, i] = spin = np.minimum(np.maximum(spin, -fastest), fastest)
            after[0, i] = angle + spin * _PERIOD
    return after, reward
