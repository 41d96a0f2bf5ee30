"""Tests of whether a log should be taken to start at rest, or in motion."""

import numpy as np

from situated.identification.residuals import TINY, is_within_chance
from situated.identification.world.fitting import Assumptions, Fit
from situated.identification.world.replay import Replay
from situated.logs.segments import Signals

_ROWS_THAT_SHOW_A_START = 10
_SELDOM = 0.05
"""The most of its rows at which a command of steps changes, as a share."""


def assume_rest(replay: Replay) -> Assumptions:
    """Assume that the first command had long been held. Only a linear world's resting state can then be solved for."""
    return Assumptions(was_held=True, is_at_rest=replay.is_linear)


def moves_only_at_once(signals: Signals) -> bool:
    """Whether the commands change only in the first few rows, before the log shows how the state was moving."""
    last_change = max(segment.change_times().max(initial=0.0) for segment in signals.segments)
    return bool(last_change <= _ROWS_THAT_SHOW_A_START * signals.period)


def is_of_steps(signals: Signals) -> bool:
    """Whether the commands change only seldom."""
    changes = sum(len(segment.change_times()) for segment in signals.segments)
    rows = sum(len(segment.times) for segment in signals.segments)
    return changes <= _SELDOM * rows


def fits_as_well_at_rest(resting: Fit, moving: Fit) -> bool:
    """Whether a start in motion improves the fit by no more than its extra degrees of freedom explain."""
    is_used = moving.weighting.is_used
    freedom = moving.replay.windows.begins_segment.sum() * moving.replay.order
    independent_rows = is_used.sum() / moving.longest_correlation()
    variance_ratios = np.mean(resting.residuals[is_used] ** 2, axis=0) / moving.variances()
    likelihood_ratio = independent_rows * np.log(variance_ratios + TINY).clip(0).sum()
    return is_within_chance(likelihood_ratio, freedom)
