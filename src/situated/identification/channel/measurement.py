"""What a log settles of one channel's delay, lag, gain and noise, with 95% intervals."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from situated.identification.channel.baseline import (
    Candidate,
    better_footing,
    choose_start,
    choose_wrapping,
    follows,
    in_motion,
)
from situated.identification.channel.channel import Channel
from situated.identification.channel.descent import descend
from situated.identification.channel.diagnostics import Leftovers, leftovers
from situated.identification.channel.family import Family, Rival, fit_family
from situated.identification.channel.intervals import Intervals, intervals_of
from situated.identification.channel.output_error import nearer_plain_fit
from situated.identification.channel.parts import Parts, parts_of
from situated.identification.channel.predictor import Predictor
from situated.identification.channel.repeats import alias_of, is_among_repeats
from situated.identification.channel.timing import changing_delay, moving_first
from situated.identification.excitation import MANY_SINES, sines_in
from situated.identification.uncertainty import (
    BLOCKS,
    CHANCE,
    LIMIT,
    Estimate,
    Interval,
    Quality,
    correlation_length,
    noise_of,
    quality,
)
from situated.logs.segments import Signals

_SOMETHING_MISSED = 10.0
_LEAST_EXPLAINED = 0.95
"""Of the motion, by a fit that has missed something."""
_FINEST = 0.002
"""No time is claimed to a smaller share of a period."""
_VAGUE = 0.6
"""An interval that is wider than this share of the whole response tells nothing."""

_STILL_COMMAND = "the command never changes. Record some steps of it"
_STILL_STATE = "the state never changes. Record it while the robot moves"
_ONE_SINE = (
    "the command is one steady sine or ramp, under which delay, lag and gain trade off. Record steps, or a sweep"
)
_TWO_SINES = "the command is two steady sines, under which the response's parts trade off. Record steps, or a sweep"
_VARY = "because the command repeats. Record steps of uneven lengths, or begin the log with a rest"
_REPEATS = "delays of {:.3g} and {:.3g} ms fit equally well, " + _VARY
_ANY_REPEAT = "the state may be following an earlier or a later change, " + _VARY
_UNRELATED = (
    "the state does not follow the command by more than chance. Check that they belong together, or record larger "
    "changes of it"
)
_UNEXPLAINED = (
    "the models explain only {} of the motion, and what is left is no plain noise. Record a motion within the "
    "robot's limits, or fit a model of your own"
)
_MISSED = (
    "the models miss a part of the motion that could also pass for delay. Record steps of several sizes within the "
    "robot's limits, or fit a model of your own"
)
_INTEGRATES = "the state never levels off, so lag and gain trade off. If it integrates the command, give its rate"
_TOO_LITTLE = "the log does not move enough beside what the fit leaves. Record larger changes, or more of them"
_TRADE_OFF = "delay and lag trade off. Record quicker changes of the command, such as steps of several sizes"
_NO_PLAIN_NOISE = "the fit misses a little of the motion, which would pass for noise. Measure that on a robot at rest"


@dataclass(frozen=True)
class Measurement:
    """A figure that the log cannot tell is None."""

    sines: int
    """How many steady sines make up the command, counted up to `MANY_SINES`."""
    delay_ms: Estimate | None = None
    lag_ms: Estimate | None = None
    total_ms: Estimate | None = None
    """The delay and the lag together."""
    gain: Estimate | None = None
    noise_std: Estimate | None = None
    cannot_tell: str | None = None
    parts: Parts = field(default_factory=Parts)
    quality: Quality | None = None


class _Reading(NamedTuple):
    """The rival whose figures are given, among all that fit about as well."""

    predictor: Predictor
    chosen: Rival
    intervals: Intervals
    may_integrate: bool


def _quality(predictor: Predictor, rival: Rival) -> Quality:
    *earlier, last = np.array_split(predictor.rows, BLOCKS)
    before = predictor.only(np.concatenate(earlier))
    fit = rival.fit
    refitted = descend(before, before.at(fit.shape, fit.taps, fit.starts), rival.bounds)
    unseen = predictor.only(last).residuals(refitted)
    channel = predictor.channel
    return quality(channel.times * channel.period, channel.states, predictor.residuals(fit), unseen)


def _reading(candidate: Candidate, family: Family, left: Leftovers) -> _Reading:
    predictor = candidate.predictor
    highest_score = family.shown.score + left.limit
    admitted = [rival for rival in family.rivals if rival.score <= highest_score]
    intervals = intervals_of(predictor, admitted, highest_score)
    may_integrate = any(rival.fit.shape.drift for rival in admitted if rival.score < family.shown.score + CHANCE)
    plain = nearer_plain_fit(predictor, admitted[0].fit, candidate.plain)
    if plain is None:
        return _Reading(predictor, admitted[0], intervals, may_integrate)
    predictor, rival = plain
    limit = LIMIT * correlation_length(rival.fit.errors)
    intervals = intervals.holding(intervals_of(predictor, [rival], rival.score + limit))
    return _Reading(predictor, rival, intervals, may_integrate)


def _in_ms(value: float, interval: Interval, channel: Channel) -> Estimate:
    low, high = min(interval[0], value - _FINEST), max(interval[1], value + _FINEST)
    return Estimate(value, (max(0.0, low) if value >= 0 else low, high)).scaled(1000 * channel.period)


def _figures(untold: Measurement, reading: _Reading) -> Measurement:
    predictor, chosen, intervals, _ = reading
    channel, shape = predictor.channel, chosen.fit.shape
    return replace(
        untold,
        delay_ms=_in_ms(shape.delay, intervals.delay, channel),
        lag_ms=_in_ms(shape.whole_lag, intervals.lag, channel),
        total_ms=_in_ms(shape.delay + shape.whole_lag, intervals.total, channel),
        gain=Estimate(chosen.fit.gain, intervals.gain).scaled(1 / channel.command_range),
        noise_std=noise_of(predictor.residuals(chosen.fit)),
        parts=parts_of(shape, channel),
    )


def _without_the_vague(measured: Measurement, reading: _Reading) -> Measurement:
    fit, intervals = reading.chosen.fit, reading.intervals
    total = fit.shape.delay + max(0.0, fit.shape.whole_lag)
    # Beside a very long lag, a delay must still be known to its own order of size.
    is_delay_vague = np.ptp(intervals.delay) > max(_VAGUE * min(total, 3 * fit.shape.delay + 15), 2)
    if is_delay_vague:
        measured = replace(measured, delay_ms=None, lag_ms=None, cannot_tell=_TRADE_OFF)
    if reading.may_integrate:
        return replace(measured, lag_ms=None, total_ms=None, gain=None, cannot_tell=_INTEGRATES)
    if np.ptp(intervals.gain) > abs(fit.gain) / 2:
        why = measured.cannot_tell or _TOO_LITTLE
        return replace(measured, lag_ms=None, total_ms=None, gain=None, noise_std=None, cannot_tell=why)
    if not is_delay_vague and np.ptp(intervals.lag) > max(_VAGUE * total, 2):
        return replace(measured, lag_ms=None, cannot_tell=_TOO_LITTLE)
    return measured


def _fitted(first: Candidate) -> tuple[Candidate, Family]:
    candidate = choose_start(first)
    family = fit_family(*candidate)
    better = better_footing(candidate, family.shown)
    return (better, fit_family(*better)) if better else (candidate, family)


def _among_rivals(sines: int, candidate: Candidate, family: Family) -> Measurement:
    predictor, shown = candidate.predictor, family.shown
    if not follows(predictor, shown.fit):
        return Measurement(sines, cannot_tell=_UNRELATED)
    left = leftovers(predictor, shown)
    reading = _reading(candidate, family, left)
    fit_quality = _quality(reading.predictor, reading.chosen)
    untold = Measurement(sines, quality=fit_quality)
    is_explained = left.missed <= _SOMETHING_MISSED or (fit_quality.explained or 0.0) >= _LEAST_EXPLAINED
    why = changing_delay(predictor, shown.fit, candidate.plain)
    why = why or moving_first(predictor, shown.fit, is_explained=is_explained)
    if not why and not is_explained:
        why = _UNEXPLAINED.format(fit_quality.share)
    if not why and sines < MANY_SINES and len(reading.chosen.bounds) + 1 >= 2 * sines:
        why = _TWO_SINES
    if not why and is_among_repeats(predictor, reading.intervals.delay, is_exact=left.missed <= _SOMETHING_MISSED):
        why = _ANY_REPEAT
    if why:
        return replace(untold, cannot_tell=why)
    measured = _without_the_vague(_figures(untold, reading), reading)
    if left.missed > CHANCE and measured.delay_ms is None:
        return replace(untold, cannot_tell=_MISSED)
    if left.missed > CHANCE or reading.predictor is not predictor:
        return replace(measured, noise_std=None, cannot_tell=measured.cannot_tell or _NO_PLAIN_NOISE)
    return measured


def measure(signals: Signals, state: int, command: int) -> Measurement:
    """First what the command can tell at all, and then what the rivals agree on."""
    sines = sines_in(signals, command)
    channel = Channel.of(signals, state, command)
    if not sines:
        return Measurement(sines, cannot_tell=_STILL_COMMAND)
    if not channel.state_range:
        return Measurement(sines, cannot_tell=_STILL_STATE)
    if sines == 1:
        return Measurement(sines, cannot_tell=_ONE_SINE)
    candidate, family = _fitted(choose_wrapping(channel))
    channel = candidate.predictor.channel
    alias = alias_of(channel, family.shown)
    if alias and alias.is_preferred:
        shift = alias.fit.shape.delay - family.shown.fit.shape.delay
        guess = candidate.plain.with_values(delay=max(candidate.plain.delay + shift, alias.fit.shape.delay))
        candidate, family = _fitted(in_motion(channel, guess))
        alias = alias_of(channel, family.shown)
    if alias and follows(candidate.predictor, family.shown.fit):
        delays = sorted(1000 * channel.period * fit.shape.delay for fit in (family.shown.fit, alias.fit))
        return Measurement(sines, cannot_tell=_REPEATS.format(*delays))
    return _among_rivals(sines, candidate, family)
