"""A compiled port of Gymnasium's CartPole-v1.

The equations are the frictionless cart-pole's, integrated by Euler's method. They are grouped as Gymnasium groups
them, and have the C library's sine and cosine, because the port must agree to the last bit.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.jit import helper, kernel
from situated.core.lanes import Lanes
from situated.worlds.base import Drive, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.ports.base import Port
from situated.worlds.ports.pcg import first_uniforms

_PERIOD = 0.02
_TRACK_END = 2.4
_FALLEN = 12 * 2 * math.pi / 360


class CartPoles(Port):
    KWARGS = frozenset({"sutton_barto_reward"})
    PARAMETERS = ("gravity", "masscart", "masspole", "length", "force_mag")

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        super().__init__(original, kwargs)
        self._rewards = (0.0, -1.0) if kwargs.get("sutton_barto_reward") else (1.0, 1.0)

    def start(self, lanes: Lanes) -> State:
        return {"state": -0.05 + 0.1 * first_uniforms(lanes.seeds, 4), "physics": self._physics(lanes)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return _as_float32(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        applied = drive.applied
        world["state"], reward, fallen, refused = _advance(
            world["state"], world["physics"], applied, moving, *self._rewards
        )
        if refused:
            for lane in np.flatnonzero(moving & (applied[0] != 0) & (applied[0] != 1)).tolist():
                lanes.fail(lane, f"the environment was sent the action {applied[0, lane]:g}, and takes only 0 or 1")
        return Transition(reward, fallen)


@kernel
def _as_float32(state: Floats) -> Floats:
    reading = np.empty_like(state)
    for channel in range(state.shape[0]):
        for lane in range(state.shape[1]):
            reading[channel, lane] = np.float32(state[channel, lane])
    return reading


@helper
def _sines_and_cosines(angle: Any, moving: Any, sines: Any, cosines: Any) -> None:
    """The C library's values, at a third of its cost.

    A series gives each with what its rounding left over. Where that is well under half a unit in the last place, any
    library that is good to 0.55 of a unit rounds the same way. The others are asked of the library.
    """
    count = len(angle)
    doubts = np.empty((2, count), np.bool_)
    for i in range(count):
        x = angle[i]
        z = x * x
        odd = (
            x
            * z
            * (-1 / 6 + z * (1 / 120 + z * (-1 / 5040 + z * (1 / 362880 + z * (-1 / 39916800 + z * (1 / 6227020800))))))
        )
        even = z * (-1 / 2 + z * (1 / 24 + z * (-1 / 720 + z * (1 / 40320 + z * (-1 / 3628800 + z * (1 / 479001600))))))
        sines[i], cosines[i], margin, is_large = x + odd, 1 + even, 1.115 + 8 * z, not 0 < z < 0.0625
        doubts[0, i] = moving[i] & (is_large | (sines[i] + margin * (x - sines[i] + odd) != sines[i]))
        doubts[1, i] = moving[i] & (is_large | (cosines[i] + margin * (1 - cosines[i] + even) != cosines[i]))
    lanes = np.empty(count + 1, np.uint32)
    for row in range(2):
        found = np.uint64(0)
        for i in range(count):  # free of branches, which could not be foretold
            lanes[found] = i
            found += np.uint64(doubts[row, i])
        for lane in lanes[:found]:
            if row:
                cosines[lane] = math.cos(angle[lane])
            else:
                sines[lane] = math.sin(angle[lane])


@kernel
def _advance(
    state: Floats, physics: Floats, action: Floats, moving: Mask, standing_reward: float, falling_reward: float
) -> tuple[Floats, Floats, Mask, int]:
    # Short loops over whole rows, because the compiler vectorises those and gives up on one long one.
    count, after = state.shape[1], np.empty_like(state)
    x, speed, angle, spin, side = state[0], state[1], state[2], state[3], action[0]
    new_x, new_speed, new_angle, new_spin = after[0], after[1], after[2], after[3]
    gravity, cart, pole, half_length, force = physics[0], physics[1], physics[2], physics[3], physics[4]
    sines, cosines = new_x, new_angle  # borrowed until their own values are due
    _sines_and_cosines(angle, moving, sines, cosines)
    for i in range(count):
        mass, moment, sine, cosine = pole[i] + cart[i], pole[i] * half_length[i], sines[i], cosines[i]
        shove = ((2 * side[i] - 1) * force[i] + moment * (spin[i] * spin[i]) * sine) / mass
        inertia = half_length[i] * (4.0 / 3.0 - pole[i] * (cosine * cosine) / mass)
        turning = (gravity[i] * sine - cosine * shove) / inertia
        new_speed[i] = speed[i] + _PERIOD * (shove - moment * turning * cosine / mass)
        new_spin[i] = spin[i] + _PERIOD * turning
    reward, fallen, refused = np.empty(count), np.empty(count, np.bool_), 0
    for i in range(count):
        new_x[i], new_angle[i] = x[i] + _PERIOD * speed[i], angle[i] + _PERIOD * spin[i]
        fallen[i] = fell = (abs(new_x[i]) > _TRACK_END) | (abs(new_angle[i]) > _FALLEN)
        reward[i] = falling_reward if fell else standing_reward
        refused += moving[i] & (side[i] != 0) & (side[i] != 1)
    for i in range(count):
        if not moving[i]:
            new_x[i], new_speed[i], new_angle[i], new_spin[i] = x[i], speed[i], angle[i], spin[i]
            reward[i], fallen[i] = 0.0, False
    return after, reward, fallen, refused
