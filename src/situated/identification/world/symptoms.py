"""What a part that the study's world lacks would add to its replay, to first order in that part's size."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.residuals import TINY_NORM
from situated.identification.world.windows import Windows

_STANDSTILL_SHARE = 0.05
"""The share of the usual speed below which a motion has no clear direction."""


class Symptoms(NamedTuple):
    """Regressors for missing parts, each of shape (rows, channels). Time is counted in the world's steps."""

    further_lag: Floats
    """The acceleration. A lag in place of as much delay adds this, times half of its square."""
    backlash: Floats
    """The direction of the motion."""
    speed_limit: Floats
    """The cube of the velocity."""
    others: list[Floats]
    """Regressors for a wrong delay or gain, and for other nonlinearities. They serve only to test the fit."""


def differentiate(windows: Windows, values: Floats) -> Floats:
    """Differentiate values of shape (rows, channels) by steps. A window of one row or of repeated times gets 0."""
    rates = np.zeros_like(values)
    for rows in windows.rows_by_window:
        positions = windows.positions[rows]
        if len(rows) > 1 and np.diff(positions).all():
            rates[rows] = np.gradient(values[rows], positions, axis=0)
    return rates


def build_symptoms(windows: Windows, replayed: Floats) -> Symptoms:
    """Build the regressors from the replayed states, of shape (rows, channels)."""
    scales = replayed.std(axis=0) + TINY_NORM
    standard_position = (replayed - replayed.mean(axis=0)) / scales
    velocity = differentiate(windows, replayed)
    standard_velocity = velocity / (velocity.std(axis=0) + TINY_NORM)
    acceleration = differentiate(windows, velocity)
    return Symptoms(
        further_lag=acceleration,
        backlash=scales * np.tanh(standard_velocity / _STANDSTILL_SHARE),
        speed_limit=velocity * standard_velocity**2,
        others=[
            velocity,
            scales * standard_position,
            scales * standard_position**2,
            scales * standard_position**3,
            np.abs(velocity),
            acceleration * np.abs(standard_velocity),
        ],
    )


def build_offset_regressors(like: Floats) -> list[Floats]:
    """Build a regressor for each channel that is 1 there and 0 in the others, of the shape (rows, channels)."""
    return [np.ones_like(like) * unit_vector for unit_vector in np.eye(like.shape[1])]
