"""What all rivals share: whether angles wrap, a first delay, the start, and the noise."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from situated.identification.angles import possible_turns, unwrapped
from situated.identification.channel.channel import Channel
from situated.identification.channel.correlation import guesses
from situated.identification.channel.descent import descend
from situated.identification.channel.family import Rival, first_order_bounds, second_order, with_addition
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import CHANCE, correlation_length, is_within_chance

_ORDERS = (0, 1, 2, 3, 5, 8)
_FIRST_ORDER_OF_NOISE = 2
_ROWS_FOR_A_TAP = 15
_COST_OF_A_TAP = 5.0
_CLEARLY_LESS = 0.9
"""A ratio of two variances."""


class Candidate(NamedTuple):
    predictor: Predictor
    fit: Fit
    plain: Shape
    """The first-order shape whose response lies nearest to the states, with no model of the noise."""


def _orders(channel: Channel) -> list[int]:
    return [order for order in _ORDERS if order <= np.diff(channel.edges).max() / _ROWS_FOR_A_TAP]


def _blind_time(shape: Shape, channel: Channel) -> float:
    """Somewhat beyond the delay, which a speed limit can make look shorter than it is."""
    return min(shape.delay + min(shape.lag, 5.0) + 1, channel.longest_delay)


def plain_fit(channel: Channel, blind: float | None, guess: Shape) -> Fit:
    predictor = Predictor(channel, 0, blind)
    return descend(predictor, predictor.first_fit(guess), first_order_bounds(channel))


def first_order(predictor: Predictor, guess: Shape) -> Candidate:
    """A predictor looks at the first moment of a motion, which may be well before the plain fit's delay."""
    channel = predictor.channel
    plain = plain_fit(channel, predictor.blind, guess).shape
    sooner = [Shape(share * plain.delay, plain.lag + (1 - share) * plain.delay) for share in (0.85, 0.7, 0.5, 0.3, 0.1)]
    start = min(map(predictor.first_fit, [guess, plain, *sooner]), key=lambda fit: fit.misfit)
    return Candidate(predictor, descend(predictor, start, first_order_bounds(channel)), plain)


def in_motion(channel: Channel, guess: Shape) -> Candidate:
    order = min(_FIRST_ORDER_OF_NOISE, _orders(channel)[-1])
    return first_order(Predictor(channel, order, _blind_time(guess, channel)), guess)


def _misfit(predictor: Predictor, shape: Shape) -> float:
    return descend(predictor, predictor.first_fit(shape), first_order_bounds(predictor.channel)).misfit


def choose_delay(channel: Channel) -> Candidate:
    """Each guess meets the best shorter one, on the rows that both can predict."""
    best, *others = (in_motion(channel, guess) for guess in guesses(channel))
    for candidate in others:
        common = max(candidate.predictor, best.predictor, key=lambda predictor: predictor.blind or 0.0)
        is_better = _misfit(common, candidate.fit.shape) < _misfit(common, best.fit.shape) - CHANCE
        if is_better and follows(candidate.predictor, candidate.fit):
            best = candidate
    return best


def choose_wrapping(channel: Channel) -> Candidate:
    """A jump of most of a turn may be a wrap or a motion. The reading that fits clearly better is taken."""
    best = choose_delay(channel)
    state_turns = [None, *possible_turns(channel.states, channel.edges)]
    command_turns = [None, *possible_turns(channel.commands, channel.command_edges)]
    for state_turn, command_turn in list(product(state_turns, command_turns))[1:]:
        commands = unwrapped(channel.commands, channel.command_edges, command_turn)
        other = replace(channel, states=unwrapped(channel.states, channel.edges, state_turn), commands=commands)
        if other.command_range > 1e-9 * channel.command_range and other.state_range > 0:
            rival = choose_delay(other)
            if rival.fit.variance < _CLEARLY_LESS * best.fit.variance and follows(rival.predictor, rival.fit):
                best = rival
    return best


def follows(predictor: Predictor, fit: Fit) -> bool:
    """Whether the command foretells the state by more than chance."""
    noise_alone = predictor.earlier_errors(fit._replace(gain=0.0))
    errors = noise_alone[0] - predictor.taps_for(fit._replace(gain=0.0)) @ noise_alone[1:]
    variance = float(errors @ errors) / predictor.freedom(fit.shape)
    if len(errors) * math.log(variance / fit.variance + 1e-300) > CHANCE:
        return True
    # Earlier rows foretell a smooth response to one step nearly as well as the command does.
    residuals = predictor.earlier_errors(fit)[0]
    ratio = float(noise_alone[0] @ noise_alone[0]) / (float(residuals @ residuals) + 1e-300)
    return len(residuals) / correlation_length(residuals) * math.log(ratio + 1e-300) > 2 * CHANCE


def _flexible(candidate: Candidate) -> Candidate:
    """The better of a first and a second order, so that a slow start is not taken for something else."""
    predictor, fit, plain = candidate
    first = Rival(fit, first_order_bounds(predictor.channel))
    second = with_addition(predictor, first, second_order(fit.shape, plain, predictor.channel)).fit
    return candidate._replace(fit=second) if second.misfit < fit.misfit else candidate


def _order_of_noise(predictor: Predictor, fit: Fit) -> int:
    orders = _orders(predictor.channel)
    earlier = Predictor(predictor.channel, orders[-1], predictor.blind).earlier_errors(fit)
    products = earlier @ earlier.T
    products += (1e-9 * fit.variance * earlier.shape[1] + 1e-13 * products.max()) * np.eye(len(earlier))

    def cost(order: int) -> float:
        left = 1 / np.linalg.inv(products[: order + 1, : order + 1])[0, 0]
        return float(earlier.shape[1] * math.log(abs(left)) + _COST_OF_A_TAP * order)

    return min(orders, key=cost)


def _is_at_rest(resting: Candidate, moving: Candidate) -> bool:
    """Whether a start in motion fits no better than its freedom explains."""
    tested, loosely_tested = (predictor.freedom(fit.shape) for predictor, fit, _ in (resting, moving))
    freedom = max(0, tested - loosely_tested)
    added = resting.fit.variance * tested / moving.fit.variance - loosely_tested
    return is_within_chance(added, freedom)


def choose_start(candidate: Candidate) -> Candidate:
    """At rest, unless the log shows otherwise. The result is a first-order fit."""
    channel = candidate.predictor.channel
    order = _order_of_noise(candidate.predictor, _flexible(candidate).fit)
    # If the only step comes at once, a start in motion hides the delay.
    plain = min(
        (plain_fit(channel, None, guess) for guess in (candidate.plain, Shape(1.0, candidate.plain.lag))),
        key=lambda fit: fit.misfit,
    )
    resting = first_order(Predictor(channel, order, None), plain.shape)
    blind = max(_blind_time(shape, channel) for shape in (candidate.plain, candidate.fit.shape))
    moving = first_order(Predictor(channel, order, blind), candidate.fit.shape)
    return resting if _is_at_rest(_flexible(resting), _flexible(moving)) else moving


def better_footing(candidate: Candidate, best: Rival) -> Candidate | None:
    """A new first-order fit, if the `best` rival shows a start or a noise that the poorer fits had hidden."""
    predictor, channel = candidate.predictor, candidate.predictor.channel
    fit = best.fit
    if predictor.blind is None:
        blind = max(_blind_time(shape, channel) for shape in (candidate.plain, fit.shape))
        moving = Predictor(channel, predictor.order, blind)
        loose = descend(moving, moving.with_best_starts(moving.at(fit.shape, fit.taps, fit.starts)), best.bounds)
        if not _is_at_rest(candidate._replace(fit=fit), Candidate(moving, loose, candidate.plain)):
            predictor, fit = moving, loose
    order = _order_of_noise(predictor, fit)
    if predictor is candidate.predictor and order >= predictor.order - 2:
        return None
    return first_order(Predictor(channel, order, predictor.blind), candidate.plain)
