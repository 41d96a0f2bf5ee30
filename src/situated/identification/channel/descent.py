"""Levenberg-Marquardt steps within bounds, which stop once the likelihood has nothing worth gaining."""

import math
from collections.abc import Mapping

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.predictor import Fit, Predictor

Bounds = Mapping[str, tuple[float, float]]
"""The least and the most of each part of a shape that is free."""

_MOST_STEPS = 25
_NEGLIGIBLE = 0.03
"""A change of the misfit that moves no interval."""
_SHARE_OF_THE_LEEWAY = 0.005
_DAMPINGS = (1e-9, 1e-5, 1e-3, 3e-2, 0.5, 10.0)
_HOPE = 6
"""A fit is given up if so many times its last gain would not bring it to where it matters."""


def _bounded_step(products: Floats, pull: Floats, room_below: Floats, room_above: Floats, damping: float) -> Floats:
    """A number that would pass its bound stops there, and the others are solved for again."""
    norms = np.sqrt(products.diagonal()) + 1e-150
    scaled = products / np.outer(norms, norms) + damping * np.eye(len(pull))
    step = np.zeros(len(pull))
    is_free = np.ones(len(pull), np.bool_)
    while True:
        rest = (pull - products @ np.where(is_free, 0.0, step)) / norms
        step[is_free] = np.linalg.solve(scaled[is_free][:, is_free], rest[is_free]) / norms[is_free]
        is_beyond = (step < room_below) | (step > room_above)
        if not is_beyond.any():
            return step
        step = step.clip(room_below, room_above)
        is_free &= ~is_beyond


def within(predictor: Predictor, fit: Fit, bounds: Bounds) -> Fit:
    values = {part: min(max(getattr(fit.shape, part), low), high) for part, (low, high) in bounds.items()}
    shape = fit.shape.with_values(**values)
    return fit if shape == fit.shape else predictor.at(shape, fit.taps, fit.starts)


def descend(
    predictor: Predictor, fit: Fit, bounds: Bounds, matters_below: float = math.inf, leeway: float = 0.0
) -> Fit:
    """The best fit near this one. One that has no hope of a misfit that `matters_below` is left unfinished.

    The `leeway` is the difference of misfits on which the result will be judged, if that is large.
    """
    negligible = max(_NEGLIGIBLE, _SHARE_OF_THE_LEEWAY * leeway)
    fit = within(predictor, fit, bounds)
    free = list(bounds)
    lows, highs = np.array(list(bounds.values())).reshape(-1, 2).T
    unbounded = np.full(1 + predictor.order, np.inf)
    level = 0
    for count in range(_MOST_STEPS):
        slopes = predictor.slopes(fit, free)
        products = slopes @ slopes.T
        pull = slopes @ fit.errors
        if not np.isfinite(products).all():
            break
        values = np.array([getattr(fit.shape, part) for part in free])
        room = np.append(lows - values, -unbounded), np.append(highs - values, unbounded)
        before = fit
        while fit is before and level < len(_DAMPINGS):
            step = _bounded_step(products, pull, *room, _DAMPINGS[level])
            promised = (2 * pull - products @ step) @ step / fit.variance
            if 0 <= promised < negligible:
                return fit
            moved = (values + step[: len(free)]).clip(lows, highs).tolist()
            shape = fit.shape.with_values(**dict(zip(free, moved, strict=True)))
            tried = predictor.at(shape, fit.taps + step[len(free) + 1 :], fit.starts)
            if tried.misfit < fit.misfit:
                fit = tried
            else:
                level += 1
        gained = before.misfit - fit.misfit
        level = max(0, level - 1)
        if gained < negligible or (count > 1 and fit.misfit - _HOPE * gained > matters_below):
            break
    return fit
