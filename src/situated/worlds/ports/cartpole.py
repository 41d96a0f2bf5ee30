"""A compiled port of Gymnasium's CartPole-v1.

The equations are the frictionless cart-pole's, integrated by Euler's method. They are grouped as Gymnasium groups
them, and have the C library's sine and cosine, because the port must agree to the last bit.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.jit import kernel, kernel_helper
from situated.core.lanes import Lanes
from situated.worlds.base import Drive, Transition
from situated.worlds.gymnasium.envs import Environments
from situated.worlds.ports.base import Port
from situated.worlds.ports.pcg import draw_first_uniforms

# Gymnasium's constants, in seconds, metres and radians.
_PERIOD = 0.02
_TRACK_END = 2.4
_FALLEN_ANGLE = 12 * 2 * math.pi / 360
_START_LOW = -0.05
_START_RANGE = 0.1

_SERIES_LIMIT = 0.0625
"""The square of the angle, in radians, below which the series for the sine and the cosine may be used."""

# A series' rounding error is multiplied by a margin before it is judged. The margin grows with the angle's square.
_MARGIN_AT_ZERO = 1.115
_MARGIN_GROWTH = 8

_SINE = 0
_COSINE = 1


class CartPoles(Port):
    """A batch of cart-poles. The state is the cart's position and speed, and the pole's angle and angular speed."""

    KWARGS = frozenset({"sutton_barto_reward"})
    PARAMETERS = ("gravity", "masscart", "masspole", "length", "force_mag")

    def __init__(self, original: Environments, kwargs: Mapping[str, Any]) -> None:
        super().__init__(original, kwargs)
        if kwargs.get("sutton_barto_reward"):
            self._standing_reward = 0.0
            self._falling_reward = -1.0
        else:
            self._standing_reward = 1.0
            self._falling_reward = 1.0

    def start(self, lanes: Lanes) -> State:
        state = _START_LOW + _START_RANGE * draw_first_uniforms(lanes.seeds, 4)
        return {"state": state, "physics": self._start_physics(lanes)}

    def read(self, world: State, goal: Floats, lanes: Lanes) -> Floats:
        return _round_to_float32(world["state"])

    def step(self, world: State, drive: Drive, moving: Mask, lanes: Lanes) -> Transition:
        world["state"], reward, fallen, invalid_count = _advance(
            world["state"], world["physics"], drive.applied, moving, self._standing_reward, self._falling_reward
        )
        if invalid_count:
            actions = drive.applied[0]
            for lane in np.flatnonzero(moving & (actions != 0) & (actions != 1)).tolist():
                lanes.fail(lane, f"the environment was sent the action {actions[lane]:g}, and takes only 0 or 1")
        return Transition(reward, fallen)


@kernel
def _round_to_float32(state: Floats) -> Floats:
    reading = np.empty_like(state)
    for channel in range(state.shape[0]):
        for lane in range(state.shape[1]):
            reading[channel, lane] = np.float32(state[channel, lane])
    return reading


@kernel_helper
def _fill_sines_and_cosines(angles: Any, moving: Any, sines: Any, cosines: Any) -> None:
    """Fill in the C library's sine and cosine of each moving lane's angle, at a third of the library's cost.

    A series gives each with what its rounding left over. Where that is well under half a unit in the last place, any
    library that is good to 0.55 of a unit rounds the same way. The others are asked of the library.
    """
    count = len(angles)
    is_doubtful = np.empty((2, count), np.bool_)
    for i in range(count):
        angle = angles[i]
        square = angle * angle

        # Taylor's series by Horner's rule. A tail is all of a series but its first term.
        higher_terms = 1 / 362880 + square * (-1 / 39916800 + square * (1 / 6227020800))
        sine_tail = angle * square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * higher_terms)))
        higher_terms = 1 / 40320 + square * (-1 / 3628800 + square * (1 / 479001600))
        cosine_tail = square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * higher_terms)))
        sine = angle + sine_tail
        cosine = 1 + cosine_tail
        sines[i] = sine
        cosines[i] = cosine

        sine_error = angle - sine + sine_tail
        cosine_error = 1 - cosine + cosine_tail
        margin = _MARGIN_AT_ZERO + _MARGIN_GROWTH * square
        is_out_of_range = not 0 < square < _SERIES_LIMIT
        is_doubtful[_SINE, i] = moving[i] & (is_out_of_range | (sine + margin * sine_error != sine))
        is_doubtful[_COSINE, i] = moving[i] & (is_out_of_range | (cosine + margin * cosine_error != cosine))

    doubtful_lanes = np.empty(count + 1, np.uint32)
    for function in range(2):
        doubtful_count = np.uint64(0)
        for i in range(count):  # This is free of branches, which the processor could not predict.
            doubtful_lanes[doubtful_count] = i
            doubtful_count += np.uint64(is_doubtful[function, i])
        for lane in doubtful_lanes[:doubtful_count]:
            if function == _SINE:
                sines[lane] = math.sin(angles[lane])
            else:
                cosines[lane] = math.cos(angles[lane])


@kernel
def _advance(
    state: Floats, physics: Floats, action: Floats, moving: Mask, standing_reward: float, falling_reward: float
) -> tuple[Floats, Floats, Mask, int]:
    """Take one step, in short loops over whole rows: the compiler vectorises those, and gives up on one long one.

    Returns:
        The next state, the rewards, the lanes that have fallen or left the track, and how many moving lanes were sent
        an action other than 0 or 1.
    """
    count = state.shape[1]
    side = action[0]

    position = state[0]
    speed = state[1]
    angle = state[2]
    angular_speed = state[3]

    next_state = np.empty_like(state)
    next_position = next_state[0]
    next_speed = next_state[1]
    next_angle = next_state[2]
    next_angular_speed = next_state[3]

    gravity = physics[0]
    cart_mass = physics[1]
    pole_mass = physics[2]
    half_length = physics[3]
    force = physics[4]

    # These two rows are borrowed until their own values are due.
    sines = next_position
    cosines = next_angle
    _fill_sines_and_cosines(angle, moving, sines, cosines)

    for i in range(count):
        total_mass = pole_mass[i] + cart_mass[i]
        pole_moment = pole_mass[i] * half_length[i]
        sine = sines[i]
        cosine = cosines[i]
        push = (2 * side[i] - 1) * force[i]
        force_per_mass = (push + pole_moment * (angular_speed[i] * angular_speed[i]) * sine) / total_mass
        effective_length = half_length[i] * (4.0 / 3.0 - pole_mass[i] * (cosine * cosine) / total_mass)
        angular_acceleration = (gravity[i] * sine - cosine * force_per_mass) / effective_length
        acceleration = force_per_mass - pole_moment * angular_acceleration * cosine / total_mass
        next_speed[i] = speed[i] + _PERIOD * acceleration
        next_angular_speed[i] = angular_speed[i] + _PERIOD * angular_acceleration

    reward = np.empty(count)
    fallen = np.empty(count, np.bool_)
    invalid_count = 0
    for i in range(count):
        new_position = position[i] + _PERIOD * speed[i]
        new_angle = angle[i] + _PERIOD * angular_speed[i]
        next_position[i] = new_position
        next_angle[i] = new_angle
        has_fallen = (abs(new_position) > _TRACK_END) | (abs(new_angle) > _FALLEN_ANGLE)
        fallen[i] = has_fallen
        reward[i] = falling_reward if has_fallen else standing_reward
        invalid_count += moving[i] & (side[i] != 0) & (side[i] != 1)

    for i in range(count):
        if not moving[i]:
            next_position[i] = position[i]
            next_speed[i] = speed[i]
            next_angle[i] = angle[i]
            next_angular_speed[i] = angular_speed[i]
            reward[i] = 0.0
            fallen[i] = False
    return next_state, reward, fallen, invalid_count
