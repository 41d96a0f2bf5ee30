"""The choices that all rivals share: whether angles wrap, a first delay, the start, and the order of the noise.

A rival is a candidate model. The start is the initial condition: at rest, or in motion. A warm-up is the time that is
left out at the beginning of a segment which starts in motion.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from situated.identification.angles import find_possible_turns, unwrap_segments
from situated.identification.channel.channel import Channel
from situated.identification.channel.correlation import guess_models
from situated.identification.channel.descent import descend
from situated.identification.channel.extensions import first_order_bounds, propose_second_order
from situated.identification.channel.family import Rival, fit_extension
from situated.identification.channel.model import Model
from situated.identification.channel.predictor import Fit, Predictor, best_fit
from situated.identification.residuals import NOISE_ORDERS, TINY, correlation_length, is_within_chance
from situated.identification.uncertainty import BEYOND_CHANCE

_FIRST_NOISE_ORDER = 2
"""The order of the noise until one is chosen."""
_ROWS_PER_AR_COEFFICIENT = 15
_PENALTY_PER_AR_COEFFICIENT = 5.0
"""In units of deviance."""
_SPARE_NOISE_ORDERS = 2
"""A family is fitted again if its best model needs an order of the noise that is lower by more than this."""
_RIDGE_OF_THE_NOISE = 1e-9
_RIDGE_OF_ROUNDING = 1e-13
"""Shares of the errors' sum of squares and of the largest product, which keep a Gram matrix invertible."""
_MOST_LAG_IN_A_WARM_UP = 5.0
"""In periods, the most of a model's lag that a warm-up allows for."""
_SOONER_SHARES = (0.85, 0.7, 0.5, 0.3, 0.1)
"""The shares of the output-error fit's delay that are tried too, with the rest of it as lag."""
_CLEARLY_LESS = 0.9
"""The share of the variance below which an unwrapped channel fits clearly better."""
_LEAST_UNWRAPPED_RANGE = 1e-9
"""The share of a command's range below which unwrapping has left no motion of it."""


class Baseline(NamedTuple):
    """A first-order fit, from which a family of rivals grows."""

    predictor: Predictor
    fit: Fit
    output_error_model: Model
    """The first-order model whose response lies nearest to the states, with no model of the noise."""


def _affordable_noise_orders(channel: Channel) -> list[int]:
    most_rows = np.diff(channel.edges).max()
    return [order for order in NOISE_ORDERS if order <= most_rows / _ROWS_PER_AR_COEFFICIENT]


def _choose_warm_up(channel: Channel, *models: Model) -> float:
    """Choose a warm-up somewhat beyond each model's delay, which a speed limit can make look shorter than it is."""
    longest = max(model.delay + min(model.lag, _MOST_LAG_IN_A_WARM_UP) + 1 for model in models)
    return min(longest, channel.longest_delay)


def fit_delay_and_lag(predictor: Predictor, guess: Model) -> Fit:
    """Find the best first-order fit near a guess."""
    return descend(predictor, predictor.first_fit(guess), first_order_bounds(predictor.channel))


def fit_output_error(channel: Channel, warm_up: float | None, guess: Model) -> Fit:
    """Find the best first-order fit near a guess, with no model of the noise. For `warm_up`, see `Predictor`."""
    return fit_delay_and_lag(Predictor(channel, noise_order=0, warm_up=warm_up), guess)


def _fit_baseline(predictor: Predictor, guess: Model) -> Baseline:
    """Fit a delay and a lag, first by output error and then by the predictor.

    A predictor looks at the first moment of a motion, which may be well before the output-error fit's delay. So
    shorter delays are tried too.
    """
    channel = predictor.channel
    nearest = fit_output_error(channel, predictor.warm_up, guess).model
    sooner = [Model(share * nearest.delay, nearest.lag + (1 - share) * nearest.delay) for share in _SOONER_SHARES]
    start = best_fit([predictor.first_fit(model) for model in (guess, nearest, *sooner)])
    return Baseline(predictor, descend(predictor, start, first_order_bounds(channel)), nearest)


def fit_in_motion(channel: Channel, guess: Model) -> Baseline:
    """Fit a baseline near a guess, for segments that may start in motion."""
    noise_order = min(_FIRST_NOISE_ORDER, _affordable_noise_orders(channel)[-1])
    return _fit_baseline(Predictor(channel, noise_order, _choose_warm_up(channel, guess)), guess)


def follows_command(predictor: Predictor, fit: Fit) -> bool:
    """Whether the command predicts the state by more than chance."""
    without_command = fit._replace(gain=0.0)
    past_states = predictor.past_output_errors(without_command)
    errors = past_states[0] - predictor.fit_noise(without_command) @ past_states[1:]
    variance = float(errors @ errors) / predictor.degrees_of_freedom(fit.model)
    if len(errors) * math.log(variance / fit.variance + TINY) > BEYOND_CHANCE:
        return True

    # Earlier rows predict a smooth response to one step nearly as well as the command does. So try output errors too.
    residuals = predictor.past_output_errors(fit)[0]
    variance_ratio = float(past_states[0] @ past_states[0]) / (float(residuals @ residuals) + TINY)
    independent_rows = len(residuals) / correlation_length(residuals)
    return independent_rows * math.log(variance_ratio + TINY) > 2 * BEYOND_CHANCE


def _choose_delay(channel: Channel) -> Baseline:
    """Fit each guess of the delay, and set it against the best shorter one on the rows that both can predict."""
    best, *longer = [fit_in_motion(channel, guess) for guess in guess_models(channel)]
    for candidate in longer:
        common = max(candidate.predictor, best.predictor, key=lambda predictor: predictor.warm_up or 0.0)
        candidate_deviance = fit_delay_and_lag(common, candidate.fit.model).deviance
        best_deviance = fit_delay_and_lag(common, best.fit.model).deviance
        if candidate_deviance < best_deviance - BEYOND_CHANCE and follows_command(candidate.predictor, candidate.fit):
            best = candidate
    return best


def _unwrap_in_each_way(channel: Channel) -> Iterator[Channel]:
    """Yield the channel with its state, its command or both unwrapped by each possible turn, if both still move."""
    state_turns = [None, *find_possible_turns(channel.states, channel.edges)]
    command_turns = [None, *find_possible_turns(channel.commands, channel.command_edges)]
    for state_turn, command_turn in product(state_turns, command_turns):
        if state_turn is None and command_turn is None:
            continue
        unwrapped = replace(
            channel,
            states=unwrap_segments(channel.states, channel.edges, state_turn),
            commands=unwrap_segments(channel.commands, channel.command_edges, command_turn),
        )
        if unwrapped.command_range > _LEAST_UNWRAPPED_RANGE * channel.command_range and unwrapped.state_range > 0:
            yield unwrapped


def choose_wrapping(channel: Channel) -> Baseline:
    """Fit a first baseline, whose predictor holds the channel unwrapped if that fits clearly better.

    A jump of most of a turn may be a wrap or a motion, and only the fit can tell which.
    """
    best = _choose_delay(channel)
    for unwrapped in _unwrap_in_each_way(channel):
        candidate = _choose_delay(unwrapped)
        is_better = candidate.fit.variance < _CLEARLY_LESS * best.fit.variance
        if is_better and follows_command(candidate.predictor, candidate.fit):
            best = candidate
    return best


def _fit_up_to_second_order(baseline: Baseline) -> Fit:
    """Give the better of a first and a second order, so that a slow start is not taken for something else."""
    channel = baseline.predictor.channel
    first_order = Rival(baseline.fit, first_order_bounds(channel))
    extension = propose_second_order(baseline.fit.model, baseline.output_error_model, channel)
    second_order = fit_extension(baseline.predictor, first_order, extension)
    return best_fit([first_order.fit, second_order.fit])


def _choose_noise_order(predictor: Predictor, fit: Fit) -> int:
    """Choose the order of the autoregression that has the least penalised deviance on a fit's output errors."""
    orders = _affordable_noise_orders(predictor.channel)
    past_errors = Predictor(predictor.channel, orders[-1], predictor.warm_up).past_output_errors(fit)
    rows = past_errors.shape[1]
    gram = past_errors @ past_errors.T
    ridge = _RIDGE_OF_THE_NOISE * fit.variance * rows + _RIDGE_OF_ROUNDING * gram.max()
    gram += ridge * np.eye(len(past_errors))

    def penalised_deviance(order: int) -> float:
        # This Schur complement is what regressing each error on those before it leaves.
        sum_of_squares = 1 / np.linalg.inv(gram[: order + 1, : order + 1])[0, 0]
        return float(rows * math.log(abs(sum_of_squares)) + _PENALTY_PER_AR_COEFFICIENT * order)

    return min(orders, key=penalised_deviance)


def _starts_at_rest(resting: Predictor, resting_fit: Fit, moving: Predictor, moving_fit: Fit) -> bool:
    """Whether a start in motion fits no better than its extra degrees of freedom explain."""
    resting_freedom = resting.degrees_of_freedom(resting_fit.model)
    moving_freedom = moving.degrees_of_freedom(moving_fit.model)
    likelihood_ratio = resting_fit.variance * resting_freedom / moving_fit.variance - moving_freedom
    return is_within_chance(likelihood_ratio, max(0, resting_freedom - moving_freedom))


def choose_start(baseline: Baseline) -> Baseline:
    """Fit again with a chosen order of the noise, from a start at rest unless the log shows otherwise."""
    channel = baseline.predictor.channel
    nearest = baseline.output_error_model
    noise_order = _choose_noise_order(baseline.predictor, _fit_up_to_second_order(baseline))

    # If the only step comes at once, a start in motion hides the delay. So a delay of one period is tried too.
    from_rest = best_fit([fit_output_error(channel, None, guess) for guess in (nearest, Model(1.0, nearest.lag))])
    resting = _fit_baseline(Predictor(channel, noise_order, warm_up=None), from_rest.model)
    warm_up = _choose_warm_up(channel, nearest, baseline.fit.model)
    moving = _fit_baseline(Predictor(channel, noise_order, warm_up), baseline.fit.model)

    resting_fit = _fit_up_to_second_order(resting)
    moving_fit = _fit_up_to_second_order(moving)
    if _starts_at_rest(resting.predictor, resting_fit, moving.predictor, moving_fit):
        return resting
    return moving


def revise_baseline(baseline: Baseline, best: Rival) -> Baseline | None:
    """Fit a new baseline if the `best` rival shows a start or a noise order that poorer fits hid, or else None."""
    predictor = baseline.predictor
    channel = predictor.channel
    fit = best.fit
    if predictor.warm_up is None:
        warm_up = _choose_warm_up(channel, baseline.output_error_model, fit.model)
        moving = Predictor(channel, predictor.noise_order, warm_up)
        start = moving.fit_initial_conditions(moving.evaluate_like(fit.model, fit))
        moving_fit = descend(moving, start, best.bounds)
        if not _starts_at_rest(predictor, fit, moving, moving_fit):
            predictor = moving
            fit = moving_fit
    noise_order = _choose_noise_order(predictor, fit)
    if predictor is baseline.predictor and noise_order >= predictor.noise_order - _SPARE_NOISE_ORDERS:
        return None
    return _fit_baseline(Predictor(channel, noise_order, predictor.warm_up), baseline.output_error_model)
