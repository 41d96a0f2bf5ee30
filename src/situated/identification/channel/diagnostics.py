"""What a fit leaves, and by how much that should widen its intervals."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.channel import SOONEST
from situated.identification.channel.family import Rival
from situated.identification.channel.kernels import unforeseen
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import WEIGHT_OF_THE_MISSED, beyond_chance

_LIMIT = 6.6
"""The likelihood ratio that bounds an interval. It is above the 3.84 of one true model, since none is known to be."""
_ROWS_IN_A_BLOCK = 8
_ECHOES = (1, 2, 4, 8, 16, 32)
_ROWS_FOR_A_SYMPTOM = 4


class Leftovers(NamedTuple):
    unevenness: float
    """How many times the usual variance the errors have where the delay is decided. It is at least 1."""
    missed: float
    """The likelihood ratio, beyond chance, of what the command could still explain."""

    @property
    def limit(self) -> float:
        """How much worse than the best a rival may score, and still fit about as well."""
        return _LIMIT * self.unevenness + WEIGHT_OF_THE_MISSED * self.missed


def _symptoms(predictor: Predictor, fit: Fit) -> Iterator[Floats]:
    """Signals that a missing part would leave in the errors. All come from earlier commands, so noise leaves none."""
    channel = predictor.channel
    position = fit.response - fit.response.mean()
    move = np.diff(fit.response, prepend=0.0) * (channel.places > 0)
    direction = np.tanh(move / (0.05 * move.std() + 1e-300))
    gap = channel.response(Shape(fit.shape.delay)) - fit.response
    yield from (position**2, position**3, direction, np.abs(move), move * np.abs(move))
    yield from (np.abs(gap), gap * np.abs(gap), move * position, move * position**2)
    for share in (0.0, 0.5):
        yield channel.response(Shape(max(share * fit.shape.delay, SOONEST), 1.0))
    for lag in _ECHOES:
        yield channel.response(Shape(fit.shape.delay, lag))
    progress = np.linspace(-1, 1, len(move))
    yield from (move * progress, position * progress)
    bend = np.diff(move, prepend=0.0)
    yield from (bend, np.abs(bend), bend * np.abs(bend), bend * np.abs(gap), bend * np.abs(move))


def leftovers(predictor: Predictor, rival: Rival) -> Leftovers:
    fit = rival.fit
    slopes = predictor.slopes(fit, list(rival.bounds))
    symptoms = [unforeseen(symptom, predictor.rows, fit.taps) for symptom in _symptoms(predictor, fit)]
    symptoms = symptoms[: max(1, predictor.freedom(fit.shape) // _ROWS_FOR_A_SYMPTOM)]
    missed = beyond_chance(fit.errors, slopes, predictor.without_starts(symptoms, fit.shape), fit.variance)
    others = slopes[1:] / (np.linalg.norm(slopes[1:], axis=1, keepdims=True) + 1e-300)
    telling = slopes[0] - np.linalg.lstsq(others @ others.T, others @ slopes[0], rcond=1e-10)[0] @ others
    blocks = np.add.reduceat(telling * fit.errors, np.arange(0, len(telling), _ROWS_IN_A_BLOCK))
    unevenness = float(blocks @ blocks) / (fit.variance * float(telling @ telling) + 1e-300)
    return Leftovers(max(1.0, unevenness) if math.isfinite(unevenness) else 1.0, missed)
