"""What a part that the study's world lacks would add to its replay, while that part is small."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.world.replay import Replay


class Symptoms(NamedTuple):
    """Each is by row and channel. Time is counted in the world's steps."""

    further_lag: Floats
    """A lag in place of as much delay adds this, times half of its square."""
    backlash: Floats
    speed_limit: Floats
    others: list[Floats]


def rate_of(replay: Replay, values: Floats) -> Floats:
    rates = np.zeros_like(values)
    for rows in np.split(np.arange(len(values)), np.flatnonzero(np.diff(replay.window)) + 1):
        if len(rows) > 1 and np.diff(replay.places[rows]).all():
            rates[rows] = np.gradient(values[rows], replay.places[rows], axis=0)
    return rates


def symptoms_of(replay: Replay, replayed: Floats) -> Symptoms:
    sizes = replayed.std(axis=0) + 1e-150
    position = (replayed - replayed.mean(axis=0)) / sizes
    rate = rate_of(replay, replayed)
    speed = rate / (rate.std(axis=0) + 1e-150)
    bend = rate_of(replay, rate)
    return Symptoms(
        further_lag=bend,
        backlash=sizes * np.tanh(speed / 0.05),
        speed_limit=rate * speed**2,
        others=[rate, sizes * position, sizes * position**2, sizes * position**3, np.abs(rate), bend * np.abs(speed)],
    )


def offsets_of(replayed: Floats) -> list[Floats]:
    """A constant in each channel."""
    return [np.ones_like(replayed) * channel for channel in np.eye(replayed.shape[1])]
