"""The choice of the rival (candidate model) whose figures are given, and its check on held-out rows."""

from typing import NamedTuple

import numpy as np

from situated.identification.channel.baseline import Baseline
from situated.identification.channel.descent import descend
from situated.identification.channel.diagnostics import Diagnostics
from situated.identification.channel.family import Family, Rival
from situated.identification.channel.intervals import Intervals, find_intervals
from situated.identification.channel.output_error import find_nearer_fit
from situated.identification.channel.predictor import Predictor
from situated.identification.residuals import correlation_length
from situated.identification.uncertainty import BEYOND_CHANCE, BLOCKS, CHI_SQUARED_95, Quality, assess_fit


class Selection(NamedTuple):
    """The rival whose figures are given, with intervals that hold all that fit about as well."""

    predictor: Predictor
    """The predictor that fitted the rival. It is the baseline's, unless an output-error fit was preferred."""
    rival: Rival
    intervals: Intervals
    may_integrate: bool
    """Whether a model with an integrator fits about as well."""


def select_rival(baseline: Baseline, family: Family, diagnostics: Diagnostics) -> Selection:
    """Select the simplest rival that fits about as well as the supported one, or else a nearer output-error fit."""
    predictor = baseline.predictor
    highest_score = family.supported.score + diagnostics.score_tolerance
    admitted = [rival for rival in family.rivals if rival.score <= highest_score]
    simplest = admitted[0]
    intervals = find_intervals(predictor, admitted, highest_score)
    close_rivals = [rival for rival in admitted if rival.score < family.supported.score + BEYOND_CHANCE]
    may_integrate = any(rival.fit.model.integrator_lag for rival in close_rivals)

    nearer = find_nearer_fit(predictor, simplest.fit, baseline.output_error_model)
    if nearer is None:
        return Selection(predictor, simplest, intervals, may_integrate)
    output_error, rival = nearer
    tolerance = CHI_SQUARED_95 * correlation_length(rival.fit.errors)  # Output errors are not white.
    output_error_intervals = find_intervals(output_error, [rival], rival.score + tolerance)
    return Selection(output_error, rival, intervals.joined_with(output_error_intervals), may_integrate)


def validate(predictor: Predictor, rival: Rival) -> Quality:
    """Say how well a rival follows the log, and how well it follows the last block when it is fitted without that."""
    fit = rival.fit
    *earlier_blocks, last_block = np.array_split(predictor.rows, BLOCKS)
    training = predictor.restricted_to(np.concatenate(earlier_blocks))
    refitted = descend(training, training.evaluate_like(fit.model, fit), rival.bounds)
    held_out_residuals = predictor.restricted_to(last_block).residuals(refitted)
    channel = predictor.channel
    return assess_fit(channel.times * channel.period, channel.states, predictor.residuals(fit), held_out_residuals)
