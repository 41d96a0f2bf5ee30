"""A compiled port of Gymnasium's CartPole-v1.

The equations are the frictionless cart-pole's, integrated by Euler's method. They are grouped as Gymnasium groups
them, and use the C library's sine and cosine, because the port must agree to the last bit.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.interfaces import Simulator, Transition
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.worlds.pcg import first_uniforms

_PHYSICS = {"gravity": 9.8, "masscart": 1.0, "masspole": 0.1, "length": 0.5, "force_mag": 10.0}
_PERIOD = 0.02
_TRACK_END = 2.4
_FALLEN = 12 * 2 * math.pi / 360


class CartPoles(Simulator):
    KWARGS = frozenset({"sutton_barto_reward"})
    seeded = True
    has_rewards = True
    never_terminates = False

    def __init__(self, own: Simulator, kwargs: Mapping[str, Any]) -> None:
        self.state, self.reading, self.command = own.state, own.reading, own.command
        self.horizon, self.dt, self.deterministic = own.horizon, own.dt, own.deterministic
        self.task_family = own.task_family
        self.implementation = f"compiled port, checked against {own.implementation}"
        self._rewards = (0.0, -1.0) if kwargs.get("sutton_barto_reward") else (1.0, 1.0)

    def start(self, lanes: Lanes) -> State:
        physics = np.repeat(np.array(list(_PHYSICS.values()))[:, None], len(lanes), axis=1)
        return {"state": -0.05 + 0.1 * first_uniforms(lanes.seeds, 4), "physics": physics}

    def read(self, world: State, goal: Floats) -> Floats:
        return _as_float32(world["state"])

    def step(self, world: State, applied: Floats, moving: Mask, lanes: Lanes) -> Transition:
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


@kernel
def _advance(
    state: Floats, physics: Floats, action: Floats, moving: Mask, standing_reward: float, falling_reward: float
) -> tuple[Floats, Floats, Mask, int]:
    count = state.shape[1]
    after, reward, fallen = np.empty_like(state), np.empty(count), np.empty(count, np.bool_)
    sines, cosines = np.empty(count), np.empty(count)
    for lane in range(count):
        angle = state[2, lane] if moving[lane] else 0.0
        sines[lane], cosines[lane] = math.sin(angle), math.cos(angle)
    refused = 0
    for lane in range(count):
        x, speed, angle, spin = state[0, lane], state[1, lane], state[2, lane], state[3, lane]
        gravity, pole, half_length = physics[0, lane], physics[2, lane], physics[3, lane]
        mass, moment = pole + physics[1, lane], pole * half_length
        sine, cosine, side = sines[lane], cosines[lane], action[0, lane]
        valid = (side == 0) | (side == 1)
        goes = moving[lane] & valid
        refused += moving[lane] & ~valid

        shove = ((2 * side - 1) * physics[4, lane] + moment * (spin * spin) * sine) / mass
        turning = (gravity * sine - cosine * shove) / (half_length * (4.0 / 3.0 - pole * (cosine * cosine) / mass))
        sliding = shove - moment * turning * cosine / mass

        new_x, new_angle = x + _PERIOD * speed, angle + _PERIOD * spin
        fell = goes & ((abs(new_x) > _TRACK_END) | (abs(new_angle) > _FALLEN))
        after[0, lane] = new_x if goes else x
        after[1, lane] = speed + _PERIOD * sliding if goes else speed
        after[2, lane] = new_angle if goes else angle
        after[3, lane] = spin + _PERIOD * turning if goes else spin
        reward[lane] = (falling_reward if fell else standing_reward) if goes else 0.0
        fallen[lane] = fell
    return after, reward, fallen, refused
