"""The estimates of a world's fitted parameters, with intervals that also hold the rivals that fit about as well.

A rival here is the same world with one small part that it lacks: a further lag, backlash, a speed limit or an offset.
"""

import math
from typing import NamedTuple

import numpy as np

from situated.core.errors import format_list
from situated.identification.excitation import has_one_step_size
from situated.identification.residuals import TINY, correlation_length, estimate_noise_std
from situated.identification.uncertainty import (
    BLOCKS,
    SHORTEST_UNSEEN_LAG,
    WIDEST_UNSEEN_BACKLASH,
    Estimate,
    Interval,
    Quality,
    assess_fit,
)
from situated.identification.world.grid import estimate_smoothing
from situated.identification.world.linearisation import Linearisation
from situated.identification.world.symptoms import build_offset_regressors, differentiate

LIKE_NOISE = 3
"""The longest autocorrelation time, in rows, of residuals that are taken for plain noise."""

_TRADE_OFF_CORRELATION = 0.9
"""The correlation of two estimates at which they are said to trade off."""
_PERFECT_CORRELATION = 1 - 1e-6
_MOST_LIKELY_WHOLE_VALUES = 2
"""A discrete parameter is not identified if more than this many of its values fit about as well."""

_FURTHER_LAG = "a further lag"
_WITHOUT_EFFECT = "it hardly changes what the log shows"
_TRADES_OFF = "it trades off against {}. Fit fewer paths, or record a richer motion"
_LIKE_A_RIVAL = "{} would explain the log as well. Record steps of several sizes, and begin with a rest"

_RivalShifts = dict[str, list[Interval]]
"""For each rival, by its name in a message, the result of `Linearisation.shifts_with`."""


class Finding(NamedTuple):
    """The estimate of one unknown in its own unit, or why there is none."""

    estimate: Estimate | None
    cannot_tell: str | None = None


class Residual(NamedTuple):
    """What the fit leaves of one channel."""

    noise_std: Estimate | None
    quality: Quality
    is_systematic: bool
    """Whether it is too correlated from row to row to be plain noise."""


def _fit_rivals(linearisation: Linearisation) -> _RivalShifts:
    symptoms = linearisation.symptoms
    regressors = {
        _FURTHER_LAG: [symptoms.further_lag],
        "backlash": [symptoms.backlash],
        "a speed limit": [symptoms.speed_limit],
    }
    if not linearisation.fit.assumptions.has_offsets:
        regressors["an offset"] = build_offset_regressors(linearisation.replayed)
    return {name: linearisation.shifts_with(signals) for name, signals in regressors.items()}


def _bound_hidden_lag(linearisation: Linearisation, rivals: _RivalShifts) -> float:
    """Give the most lag that the fit may have taken for delay, in the world's steps.

    A log bounds only the sum of the squares of further lags, so two may add up to more than one could be.
    """
    replay = linearisation.fit.replay
    _, most_half_square = rivals[_FURTHER_LAG][-1]
    lag = math.sqrt(2 * max(0.0, most_half_square))
    if lag * replay.dt >= SHORTEST_UNSEEN_LAG * replay.signals.period:
        return math.sqrt(2) * lag
    return 0.0


def _bound_hidden_backlash(linearisation: Linearisation) -> float:
    """Give the most time spent in backlash that the fit may have taken for delay, in the world's steps.

    Under steps of one size, the time that it takes to cross a gap is exactly like a delay.
    """
    replay = linearisation.fit.replay
    changes = np.vstack([np.diff(segment.commands, axis=0) for segment in replay.signals.segments])
    if not all(map(has_one_step_size, changes.T)):
        return 0.0
    top_speeds = np.abs(differentiate(replay.windows, linearisation.replayed)).max(axis=0)
    crossing_times = np.ptp(linearisation.replayed, axis=0) / (top_speeds + TINY)
    return WIDEST_UNSEEN_BACKLASH * float(np.min(crossing_times))


def _estimate_whole_value(linearisation: Linearisation, index: int, step: float) -> Finding:
    """Estimate a discrete unknown. Its interval reaches half a step beyond the values that fit as well."""
    fit = linearisation.fit
    trials = fit.try_values(index, fit.neighbours(index), refits=True)
    least_cost = min(trials).cost
    likely = {trial.value for trial in trials if trial.cost - least_cost <= linearisation.cost_tolerance}
    if len(likely) > _MOST_LIKELY_WHOLE_VALUES:
        return Finding(None, _WITHOUT_EFFECT)
    value = fit.changes_at(fit.values)[fit.unknowns[index].path]
    return Finding(Estimate(value, (min(likely) - step / 2, max(likely) + step / 2)))


def _explain_vagueness(linearisation: Linearisation, column: int) -> str:
    """Say why a continuous value is not identified: by the others that it trades off against, if there are any."""
    fit = linearisation.fit
    paths = []
    for other_column, correlation in enumerate(linearisation.correlations(column)):
        if other_column != column and correlation > _TRADE_OFF_CORRELATION:
            paths.append(fit.unknowns[fit.continuous[other_column]].path)
    if paths:
        return _TRADES_OFF.format(format_list(paths))
    return _WITHOUT_EFFECT


def _estimate_continuous_value(linearisation: Linearisation, column: int, rivals: _RivalShifts, bias: float) -> Finding:
    """Estimate an unknown that takes any value. Its interval holds each rival's, and is widened by the `bias`."""
    fit = linearisation.fit
    unknown = fit.unknowns[fit.continuous[column]]
    value = fit.changes_at(fit.values)[unknown.path]
    scale = unknown.scale_at(value)
    half_width = linearisation.half_width(column)
    is_collinear = (linearisation.correlations(column) > _PERFECT_CORRELATION).sum() > 1
    if half_width > scale / 2 or is_collinear:
        return Finding(None, _explain_vagueness(linearisation, column))

    highest_shift = max(half_width, linearisation.half_width_by_blocks(column))
    lowest_shift = -highest_shift
    widest_useful = 2 * scale if unknown.world_step else scale
    for name, shifts in rivals.items():
        low, high = shifts[column]
        if high - low > widest_useful:
            return Finding(None, _LIKE_A_RIVAL.format(name))
        lowest_shift = min(lowest_shift, low)
        highest_shift = max(highest_shift, high)
    least_value = 0.0 if unknown.world_step else -math.inf
    interval = (max(least_value, value + lowest_shift - bias), value + highest_shift + bias)
    return Finding(Estimate(value, interval))


def estimate_unknowns(linearisation: Linearisation) -> dict[str, Finding]:
    """Give each unknown's finding, by path. A delay's interval also reaches down by what may have passed for delay."""
    fit = linearisation.fit
    rivals = _fit_rivals(linearisation)
    biases = linearisation.biases_from(estimate_smoothing(fit.replay, linearisation.replayed))
    findings = {}
    for index, unknown in enumerate(fit.unknowns):
        if unknown.step:
            finding = _estimate_whole_value(linearisation, index, unknown.step)
        else:
            column = fit.continuous.index(index)
            finding = _estimate_continuous_value(linearisation, column, rivals, float(biases[column]))
        if finding.estimate and unknown.is_delay and unknown.world_step:
            hidden_steps = max(_bound_hidden_lag(linearisation, rivals), _bound_hidden_backlash(linearisation))
            finding = Finding(finding.estimate.widened(-unknown.world_step * hidden_steps))
        findings[unknown.path] = finding
    return findings


def describe_residuals(linearisation: Linearisation) -> list[Residual]:
    """Describe what the fit leaves of each channel of the log."""
    fit = linearisation.fit
    windows = fit.replay.windows
    is_used = fit.weighting.is_used
    is_held_out = is_used & (linearisation.block_of_row == BLOCKS - 1)
    residuals = np.where(is_used[:, None], fit.residuals, np.nan)
    held_out_residuals = np.where(is_held_out[:, None], linearisation.held_out_residuals(), np.nan)
    # The fitted starts have taken up some of the noise.
    noise_factor = math.sqrt(1 + fit.starts.size / linearisation.degrees_of_freedom)
    return [
        Residual(
            noise_std=estimate_noise_std(errors).scaled(noise_factor),
            quality=assess_fit(windows.times, logged, errors, held_out_errors),
            is_systematic=correlation_length(errors) > LIKE_NOISE,
        )
        for logged, errors, held_out_errors in zip(windows.logged.T, residuals.T, held_out_residuals.T, strict=True)
    ]
