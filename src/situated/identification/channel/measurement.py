"""Estimates of one channel's delay, lag, gain and noise, with 95% intervals, and the reasons for withholding any.

A rival is a candidate model, and the supported one has just the parts that the log shows. The thresholds here are rules
of thumb.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from situated.identification.channel.baseline import (
    Baseline,
    choose_start,
    choose_wrapping,
    fit_in_motion,
    follows_command,
    revise_baseline,
)
from situated.identification.channel.channel import Channel
from situated.identification.channel.diagnostics import diagnose
from situated.identification.channel.family import Family, fit_family
from situated.identification.channel.intervals import FINEST_TIME
from situated.identification.channel.parts import Parts, describe_parts
from situated.identification.channel.predictor import Fit
from situated.identification.channel.repeats import find_alias, is_among_repeats
from situated.identification.channel.selection import Selection, select_rival, validate
from situated.identification.channel.timing import check_causality, check_constant_delay
from situated.identification.excitation import MANY_SINES, PARAMETERS_PER_SINE, count_sines
from situated.identification.residuals import estimate_noise_std
from situated.identification.uncertainty import BEYOND_CHANCE, Estimate, Interval, Quality
from situated.logs.segments import Signals

_MOST_EXACT_LACK_OF_FIT = 10.0
"""The lack of fit, as a likelihood ratio, above which a model has missed something."""
_LEAST_EXPLAINED = 0.95
"""The share of the motion that a model must explain if it has missed something."""
_VAGUE_SHARE = 0.6
"""An interval that is wider than this share of the whole response tells nothing."""
_NEVER_VAGUE = 2
"""In periods, the width up to which an interval tells something however quick the response is."""
_DELAY_SCALE_FACTOR = 3
_DELAY_SCALE_OFFSET = 15
"""Beside a very long lag, a delay's interval is judged against that factor times the delay, plus this many periods."""
_VAGUE_GAIN_SHARE = 0.5
"""An interval that is wider than this share of the gain tells nothing."""

# Why a figure is withheld, and what to do about it.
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
    """The figures of one channel. One that the log cannot identify is None."""

    sines: int
    """How many steady sines make up the command, as `count_sines` gives it."""
    delay_ms: Estimate | None = None
    lag_ms: Estimate | None = None
    """The time by which the state trails a slow ramp, beyond the delay."""
    total_ms: Estimate | None = None
    """The delay and the lag together."""
    gain: Estimate | None = None
    """The state's steady change for one unit of the command."""
    noise_std: Estimate | None = None
    """In the state's units."""
    cannot_tell: str | None = None
    """Why figures are missing, and what to do about it."""
    parts: Parts = field(default_factory=Parts)
    quality: Quality | None = None


def _estimate_in_ms(value: float, interval: Interval, channel: Channel) -> Estimate:
    """Convert a time from periods. Its interval reaches below 0 only if it does itself, as under a long lead."""
    low = min(interval[0], value - FINEST_TIME)
    high = max(interval[1], value + FINEST_TIME)
    if value >= 0:
        low = max(0.0, low)
    return Estimate(value, (low, high)).scaled(channel.period_ms)


def _fill_in_figures(blank: Measurement, selection: Selection) -> Measurement:
    channel = selection.predictor.channel
    fit = selection.rival.fit
    intervals = selection.intervals
    return replace(
        blank,
        delay_ms=_estimate_in_ms(fit.model.delay, intervals.delay, channel),
        lag_ms=_estimate_in_ms(fit.model.whole_lag, intervals.lag, channel),
        total_ms=_estimate_in_ms(fit.model.total_time, intervals.total, channel),
        gain=Estimate(fit.gain, intervals.gain).scaled(1 / channel.command_range),
        noise_std=estimate_noise_std(selection.predictor.residuals(fit)),
        parts=describe_parts(fit.model, channel),
    )


def _is_vague(interval: Interval, scale: float) -> bool:
    """Whether the interval of a time tells nothing beside a scale. Both are in periods."""
    return bool(np.ptp(interval) > max(_VAGUE_SHARE * scale, _NEVER_VAGUE))


def _withhold_vague_figures(measurement: Measurement, selection: Selection) -> Measurement:
    """Remove each figure whose interval is too wide to tell anything, or that an integrator would not have."""
    fit = selection.rival.fit
    intervals = selection.intervals
    total_time = fit.model.delay + max(0.0, fit.model.whole_lag)
    delay_scale = min(total_time, _DELAY_SCALE_FACTOR * fit.model.delay + _DELAY_SCALE_OFFSET)
    is_delay_vague = _is_vague(intervals.delay, delay_scale)
    if is_delay_vague:
        measurement = replace(measurement, delay_ms=None, lag_ms=None, cannot_tell=_TRADE_OFF)
    if selection.may_integrate:
        return replace(measurement, lag_ms=None, total_ms=None, gain=None, cannot_tell=_INTEGRATES)
    if np.ptp(intervals.gain) > _VAGUE_GAIN_SHARE * abs(fit.gain):
        reason = _TRADE_OFF if is_delay_vague else _TOO_LITTLE
        return replace(measurement, lag_ms=None, total_ms=None, gain=None, noise_std=None, cannot_tell=reason)
    if not is_delay_vague and _is_vague(intervals.lag, total_time):
        return replace(measurement, lag_ms=None, cannot_tell=_TOO_LITTLE)
    return measurement


def _find_objection(
    baseline: Baseline, fit: Fit, selection: Selection, quality: Quality, *, sines: int, is_exact: bool
) -> str | None:
    """Give the first reason for which no figure at all can be trusted, if there is one.

    Args:
        baseline: What the family was fitted from.
        fit: The fit of the family's supported rival.
        selection: The rival whose figures would be given.
        quality: How well the selected rival follows the log.
        sines: How many steady sines make up the command.
        is_exact: Whether the supported rival has missed nothing that the command could explain.
    """
    predictor = baseline.predictor
    is_explained = is_exact or (quality.explained or 0.0) >= _LEAST_EXPLAINED
    if objection := check_constant_delay(predictor, fit, baseline.output_error_model):
        return objection
    if objection := check_causality(predictor, fit, is_explained=is_explained):
        return objection
    if not is_explained:
        return _UNEXPLAINED.format(quality.explained_percentage)
    parameters = len(selection.rival.bounds) + 1  # With the gain.
    # With no degree of freedom to spare, a wrong model would fit as well as the right one.
    if sines < MANY_SINES and parameters >= PARAMETERS_PER_SINE * sines:
        return _TWO_SINES
    if is_among_repeats(predictor, selection.intervals.delay, is_exact=is_exact):
        return _ANY_REPEAT
    return None


def _measure_from_family(sines: int, baseline: Baseline, family: Family) -> Measurement:
    """Give the figures on which the rivals agree."""
    predictor = baseline.predictor
    supported = family.supported
    if not follows_command(predictor, supported.fit):
        return Measurement(sines, cannot_tell=_UNRELATED)
    diagnostics = diagnose(predictor, supported)
    selection = select_rival(baseline, family, diagnostics)
    quality = validate(selection.predictor, selection.rival)
    blank = Measurement(sines, quality=quality)
    is_exact = diagnostics.lack_of_fit <= _MOST_EXACT_LACK_OF_FIT
    if objection := _find_objection(baseline, supported.fit, selection, quality, sines=sines, is_exact=is_exact):
        return replace(blank, cannot_tell=objection)

    measurement = _withhold_vague_figures(_fill_in_figures(blank, selection), selection)
    misses_motion = diagnostics.lack_of_fit > BEYOND_CHANCE
    if misses_motion and measurement.delay_ms is None:
        return replace(blank, cannot_tell=_MISSED)
    is_by_output_error = selection.predictor is not predictor
    if misses_motion or is_by_output_error:
        return replace(measurement, noise_std=None, cannot_tell=measurement.cannot_tell or _NO_PLAIN_NOISE)
    return measurement


def _fit_rivals(first_baseline: Baseline) -> tuple[Baseline, Family]:
    """Choose the start and the noise and fit the family, and do so once more if the family shows those to be wrong."""
    baseline = choose_start(first_baseline)
    family = fit_family(baseline.predictor, baseline.fit, baseline.output_error_model)
    if revised := revise_baseline(baseline, family.supported):
        return revised, fit_family(revised.predictor, revised.fit, revised.output_error_model)
    return baseline, family


def _move_to_alias(baseline: Baseline, fit: Fit, alias: Fit) -> Baseline:
    """Fit a new baseline, whose delay is moved as far as the alias lies from the fit."""
    nearest = baseline.output_error_model
    shift = alias.model.delay - fit.model.delay
    guess = nearest.with_values(delay=max(nearest.delay + shift, alias.model.delay))
    return fit_in_motion(baseline.predictor.channel, guess)


def measure_channel(signals: Signals, state: int, command: int) -> Measurement:
    """Measure how one state of a log follows one command, both given by index.

    It first asks what the command can identify at all, and then what the rivals agree on.
    """
    sines = count_sines(signals, command)
    channel = Channel.from_signals(signals, state, command)
    if not sines:
        return Measurement(sines, cannot_tell=_STILL_COMMAND)
    if not channel.state_range:
        return Measurement(sines, cannot_tell=_STILL_STATE)
    if sines == 1:
        return Measurement(sines, cannot_tell=_ONE_SINE)

    baseline, family = _fit_rivals(choose_wrapping(channel))
    channel = baseline.predictor.channel  # It may have been unwrapped.
    alias = find_alias(channel, family.supported)
    if alias and alias.is_preferred:
        baseline, family = _fit_rivals(_move_to_alias(baseline, family.supported.fit, alias.fit))
        alias = find_alias(channel, family.supported)
    if alias and follows_command(baseline.predictor, family.supported.fit):
        delays_ms = sorted(channel.period_ms * fit.model.delay for fit in (family.supported.fit, alias.fit))
        return Measurement(sines, cannot_tell=_REPEATS.format(*delays_ms))
    return _measure_from_family(sines, baseline, family)
