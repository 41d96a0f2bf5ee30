"""The rivals that are fitted to a channel: a delay and a lag, and then one more part at a time while that helps."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from situated.identification.channel.channel import SOONEST, Channel
from situated.identification.channel.descent import Bounds, descend
from situated.identification.channel.model import Shape
from situated.identification.channel.predictor import Fit, Predictor
from situated.identification.uncertainty import EVIDENCE, SHORTEST_UNSEEN_LAG, WIDEST_UNSEEN_PLAY

_WORTHWHILE_SHARE = 0.005
"""In a long log, a part must also explain this much of the variance that is left."""
_COST_OF_A_NUMBER = 1.0
_SHORTEST_LAG = 0.01
_WIDEST_PLAY = 0.6
_LOGS_IN_A_DRIFT = 1e5
_LAGS_LIKE_A_DRIFT = 5
_MOST_PARTS_ADDED = 4


class Rival(NamedTuple):
    fit: Fit
    bounds: Bounds
    handicap: float = 0.0
    """What its parts must gain for it to count as fitting equally well."""

    @property
    def score(self) -> float:
        return self.fit.misfit + self.handicap


class Family(NamedTuple):
    rivals: list[Rival]
    """Those with fewer parts come first. The last few go one part beyond what the log shows."""
    shown: Rival
    """The one with all of the parts that the log shows, and no others."""


class Addition(NamedTuple):
    bounds: Bounds
    guesses: list[Shape]
    needs_evidence: bool = False
    """Whether it is left out of a log that does not show it."""
    is_far: bool = False
    """Whether it may lie far from the fit that it is added to, whose model of the noise would then mislead."""


def first_order_bounds(channel: Channel) -> Bounds:
    return {"delay": (SOONEST, channel.longest_delay), "lag": (_SHORTEST_LAG, 100 * channel.longest)}


def _from_the_delay(shape: Shape, part: str, share: float) -> Shape:
    """A part that is left out passes for delay, so a share of the delay is a good first guess of it."""
    taken = max(share * shape.delay, SHORTEST_UNSEEN_LAG)
    lag = shape.lag + taken if part == "swing" else shape.lag
    return shape.with_values(delay=max(shape.delay - taken, SOONEST), lag=lag, **{part: taken})


def second_order(shape: Shape, plain: Shape, channel: Channel) -> Addition:
    """A first-order predictor can be far from a second-order plant, so the `plain` fit gives guesses too."""
    guesses = [_from_the_delay(shape, "swing", share) for share in (0.0, 0.3)]
    guesses += [_from_the_delay(plain, "swing", share) for share in (0.2, 0.45, 0.7, 0.9)]
    total = min(plain.lag + plain.delay, channel.longest_delay)
    for lag, swing in product((0.3, 0.6), (0.5, 2.0)):
        guesses.append(Shape(min(plain.delay, 0.8 * (1 - lag) * total), lag * total, swing * total))
    return Addition(
        {"swing": (SHORTEST_UNSEEN_LAG, channel.longest)}, guesses, is_far=not shape.has_play and not shape.crossing
    )


def _further_lags(shape: Shape, plain: Shape, channel: Channel) -> Iterator[Addition]:
    absent = [part for part in ("swing", "third_lag", "fourth_lag") if not getattr(shape, part)]
    if not absent:
        return
    part = absent[0]
    if part == "swing":
        yield second_order(shape, plain if shape.is_first_order else shape, channel)
    else:
        guesses = [_from_the_delay(shape, part, share) for share in (0.0, 0.3, 0.7)]
        yield Addition({part: (SHORTEST_UNSEEN_LAG, channel.longest)}, guesses)
    short = shape.with_values(delay=max(shape.delay - 0.25, SOONEST), **{part: 0.25})
    yield Addition({part: (_SHORTEST_LAG, channel.longest)}, [short], needs_evidence=True)


def _integrator(shape: Shape, channel: Channel) -> Addition:
    drift = _LOGS_IN_A_DRIFT * channel.longest
    shares = (0.02, 0.3, 0.6, 0.9)
    guesses = [Shape((1 - share) * shape.delay, share * shape.delay, drift=drift) for share in shares]
    return Addition({}, guesses, is_far=shape.lag > _LAGS_LIKE_A_DRIFT * shape.delay)


def _speed_limits(fit: Fit, channel: Channel) -> Iterator[Addition]:
    shape = fit.shape
    strides = np.diff(channel.times)
    speeds = np.abs(np.diff(fit.response))[strides > 0] / strides[strides > 0]
    quickest = max(float(speeds.max(initial=0.0)), 1 / channel.longest)
    bounds = {"crossing": (1e-3, channel.longest), "limited_share": (0.0, 1.0)}
    for share in (0.0, 1.0):
        guesses = [
            shape.with_values(crossing=1 / (speed * quickest), lag=lag * shape.lag, limited_share=share)
            for speed, lag in ((0.9, 0.8), (0.7, 0.7), (0.6, 0.4), (0.4, 0.4), (0.4, 0.15))
        ]
        yield Addition(bounds, guesses, needs_evidence=True)


def _leads(shape: Shape, channel: Channel) -> Iterator[Addition]:
    """A lead hides a delay, as a further lag passes for one."""
    short = shape.with_values(lead=SHORTEST_UNSEEN_LAG, delay=shape.delay + SHORTEST_UNSEEN_LAG)
    yield Addition({"lead": (SHORTEST_UNSEEN_LAG, channel.longest)}, [short])
    long = [shape.with_values(lead=share * shape.lag, lag=(1 + share) * shape.lag) for share in (0.02, 0.5)]
    yield Addition({"lead": (1e-6, channel.longest)}, long, needs_evidence=True)


def _plays(shape: Shape) -> Iterator[Addition]:
    for part in ("output_play", "input_play"):
        guesses = [shape.with_values(**{part: width}) for width in (0.003, 0.03, 0.1)]
        yield Addition({part: (1e-6, WIDEST_UNSEEN_PLAY)}, guesses)
    # Under steps of one size, the time that a lag takes to cross a gap is exactly like a delay.
    wide = [
        shape.with_values(output_play=width, delay=max(shape.delay + shape.lag * math.log1p(-width), SOONEST))
        for width in (0.05, 0.12)
    ]
    yield Addition({"output_play": (0.03, WIDEST_UNSEEN_PLAY)}, wide)


def _additions(fit: Fit, plain: Shape, channel: Channel) -> Iterator[Addition]:
    shape = fit.shape
    yield from _further_lags(shape, plain, channel)
    if shape.is_first_order:
        yield _integrator(plain, channel)
    if shape.swing and not shape.lead:
        yield from _leads(shape, channel)
    if not (shape.crossing or shape.drift):
        yield from _speed_limits(fit, channel)
    if not shape.has_play:
        yield from _plays(shape)


def with_addition(predictor: Predictor, parent: Rival, addition: Addition, matters_below: float = math.inf) -> Rival:
    bounds = {**parent.bounds, **addition.bounds}
    leeway = _WORTHWHILE_SHARE * len(predictor.rows)
    guesses = [predictor.at(shape, parent.fit.taps, parent.fit.starts) for shape in addition.guesses]
    if addition.is_far and predictor.order:
        plain = Predictor(predictor.channel, 0, predictor.blind)
        nearest = min((plain.at(shape, np.zeros(0)) for shape in addition.guesses), key=lambda guess: guess.misfit)
        guesses.append(predictor.first_fit(descend(plain, nearest, bounds, leeway=len(plain.rows)).shape))
    fit = predictor.with_best_starts(min(guesses, key=lambda guess: guess.misfit))
    fit = descend(predictor, fit, bounds, matters_below, leeway)
    for _ in range(3):
        restarted = predictor.with_best_starts(fit)
        if restarted.misfit > fit.misfit - _COST_OF_A_NUMBER:
            break
        fit = descend(predictor, restarted, bounds, matters_below, leeway)
    numbers = len(addition.bounds)
    if fit.shape.has_play and not parent.fit.shape.has_play:
        numbers += len(predictor.edges) - 1  # its side, in each segment
    handicap = parent.handicap + _COST_OF_A_NUMBER * numbers + EVIDENCE * addition.needs_evidence
    return Rival(fit, bounds, handicap)


def _as_shown(predictor: Predictor, rival: Rival) -> Rival:
    """Once a gap is shown to be there, it may be wider than one that is only allowed for."""
    wider = {part: (low, _WIDEST_PLAY) for part, (low, _) in rival.bounds.items() if part.endswith("_play")}
    bounds = {**rival.bounds, **wider}
    return Rival(descend(predictor, rival.fit, bounds), bounds, rival.handicap)


def _pure_delay(predictor: Predictor, first_order: Fit) -> Rival:
    """On an even log, any delay within one period fits alike. This takes the longest."""
    whole = min(first_order.shape.delay + first_order.shape.lag, predictor.channel.longest_delay)
    delays = (max(1, math.floor(whole)), math.ceil(whole), whole)
    fits = [predictor.at(Shape(float(delay)), first_order.taps) for delay in delays]
    fit = descend(predictor, min(fits, key=lambda fit: fit.misfit), {})
    return Rival(fit, {"delay": (SOONEST, predictor.channel.longest_delay)}, -_COST_OF_A_NUMBER)


def fit_family(predictor: Predictor, first_order: Fit, plain: Shape) -> Family:
    """`plain` is the first-order shape whose response lies nearest to the states."""
    parent = Rival(first_order, first_order_bounds(predictor.channel))
    fitted = [_pure_delay(predictor, first_order), parent]
    worthwhile = max(EVIDENCE, _WORTHWHILE_SHARE * len(predictor.rows))
    for _ in range(_MOST_PARTS_ADDED):
        matters_below = parent.fit.misfit + EVIDENCE
        additions = _additions(parent.fit, plain, predictor.channel)
        children = [with_addition(predictor, parent, addition, matters_below) for addition in additions]
        children.sort(key=lambda child: child.score)
        fitted += children
        if not children or children[0].score > parent.score - worthwhile:
            break
        parent = _as_shown(predictor, children[0])
        fitted[-len(children)] = parent
    return Family(fitted, parent)
