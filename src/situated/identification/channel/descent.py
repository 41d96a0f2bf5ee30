"""Levenberg-Marquardt steps within bounds, which stop once the likelihood has nothing worth gaining."""

import math
from collections.abc import Mapping

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.residuals import TINY_NORM

Bounds = Mapping[str, tuple[float, float]]
"""The least and the most of each parameter of a model that is free, by name. The others are held fixed."""

_MOST_STEPS = 25
_NEGLIGIBLE = 0.03
"""A change of the deviance that moves no interval."""
_SHARE_OF_THE_LEEWAY = 0.005
"""A change of the deviance below this share of the `leeway` of `descend` is negligible too."""
_DAMPINGS = (1e-9, 1e-5, 1e-3, 3e-2, 0.5, 10.0)
"""A step that fails is tried again with the next of these, and the step after one that succeeds with the one before."""
_HOPE = 6
"""A fit is given up if this many times its last improvement would not bring its deviance below `matters_below`."""


def _solve_bounded_step(
    hessian: Floats, gradient: Floats, room_below: Floats, room_above: Floats, damping: float
) -> Floats:
    """Solve the damped normal equations. A parameter that would pass its bound stops there, and the rest are redone.

    Args:
        hessian: The Jacobian times its transpose. Shape (parameters, parameters).
        gradient: The Jacobian times the errors, which points downhill. Shape (parameters,).
        room_below: The least step of each parameter, which is not positive.
        room_above: The largest step of each.
        damping: What is added to the diagonal, once that is scaled to 1.
    """
    norms = np.sqrt(hessian.diagonal()) + TINY_NORM
    damped = hessian / np.outer(norms, norms) + damping * np.eye(len(gradient))
    step = np.zeros(len(gradient))
    is_free = np.ones(len(gradient), np.bool_)
    while True:
        remainder = (gradient - hessian @ np.where(is_free, 0.0, step)) / norms
        step[is_free] = np.linalg.solve(damped[is_free][:, is_free], remainder[is_free]) / norms[is_free]
        is_beyond = (step < room_below) | (step > room_above)
        if not is_beyond.any():
            return step
        step = step.clip(room_below, room_above)
        is_free &= ~is_beyond


def _clip_to_bounds(predictor: Predictor, fit: Fit, bounds: Bounds) -> Fit:
    values = {name: min(max(getattr(fit.model, name), low), high) for name, (low, high) in bounds.items()}
    model = fit.model.with_values(**values)
    if model == fit.model:
        return fit
    return predictor.evaluate_like(model, fit)


def descend(
    predictor: Predictor, fit: Fit, bounds: Bounds, matters_below: float = math.inf, leeway: float = 0.0
) -> Fit:
    """Find the best fit near this one, over the free parameters, the gain and the AR coefficients.

    Args:
        predictor: The predictor that made the fit.
        fit: Where to start.
        bounds: The free parameters.
        matters_below: A fit that has no hope of a deviance below this is left unfinished.
        leeway: The difference of deviances on which the result will be judged. A large one ends the descent sooner.
    """
    negligible = max(_NEGLIGIBLE, _SHARE_OF_THE_LEEWAY * leeway)
    fit = _clip_to_bounds(predictor, fit, bounds)
    free = list(bounds)
    lows, highs = np.array(list(bounds.values())).reshape(-1, 2).T
    unbounded = np.full(1 + predictor.noise_order, np.inf)  # The gain and the AR coefficients.
    damping_level = 0
    for iteration in range(_MOST_STEPS):
        jacobian = predictor.jacobian(fit, free)
        hessian = jacobian @ jacobian.T
        gradient = jacobian @ fit.errors
        if not np.isfinite(hessian).all():
            break
        values = np.array([getattr(fit.model, name) for name in free])
        room_below = np.append(lows - values, -unbounded)
        room_above = np.append(highs - values, unbounded)

        previous = fit
        while damping_level < len(_DAMPINGS):
            step = _solve_bounded_step(hessian, gradient, room_below, room_above, _DAMPINGS[damping_level])
            predicted_improvement = (2 * gradient - hessian @ step) @ step / fit.variance
            if 0 <= predicted_improvement < negligible:
                return fit
            # The step of the gain is not taken, since each evaluation solves for the gain.
            new_values = (values + step[: len(free)]).clip(lows, highs).tolist()
            model = fit.model.with_values(**dict(zip(free, new_values, strict=True)))
            trial = predictor.evaluate(model, fit.ar_coefficients + step[len(free) + 1 :], fit.initial)
            if trial.deviance < fit.deviance:
                fit = trial
                break
            damping_level += 1
        damping_level = max(0, damping_level - 1)

        improvement = previous.deviance - fit.deviance
        is_hopeless = iteration > 1 and fit.deviance - _HOPE * improvement > matters_below
        if improvement < negligible or is_hopeless:
            break
    return fit
