"""The test of whether a log's states lie a constant away from the world's, as an encoder's zero may put them."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats
from situated.identification.residuals import TINY, correlation_length
from situated.identification.uncertainty import CLEARLY_NEARER, EVIDENCE_OF_A_PART
from situated.identification.world.estimates import LIKE_NOISE
from situated.identification.world.fitting import Assumptions, Fit
from situated.identification.world.optimiser import fit_unknowns
from situated.identification.world.replay import Replay
from situated.identification.world.symptoms import build_offset_regressors
from situated.identification.world.unknowns import Unknown

_POOR_FIT = 0.05
"""Offsets are always tried if the residuals of any channel exceed this share of the largest channel's spread."""
_PENALTY_PER_OFFSET = 2
"""In units of deviance."""
_FAR_NEARER = 4
"""The factor by which offsets must lessen a variance if they leave more than plain noise."""
_OFFSET_RCOND = 1e-9


def _may_have_offsets(fit: Fit) -> bool:
    """Whether constants would clearly lessen the residuals themselves, in which a model of the noise hides nothing."""
    unfiltered = fit.weighting.without_filters()
    signals = [fit.residuals, *fit.value_jacobian, *build_offset_regressors(fit.residuals)]
    projected = fit.project_out_starts(signals, unfiltered).errors
    errors, *effects = projected.reshape(len(projected), -1)
    regressors = np.transpose(effects)
    remainder = errors - regressors @ np.linalg.lstsq(regressors, errors, rcond=_OFFSET_RCOND)[0]

    channel_after_channel = remainder.reshape(fit.residuals.shape).T.ravel()
    independent_errors = unfiltered.error_count / correlation_length(channel_after_channel)
    likelihood_ratio = independent_errors * np.log((errors @ errors + TINY) / (remainder @ remainder + TINY))
    channels = fit.residuals.shape[1]
    return bool(likelihood_ratio > EVIDENCE_OF_A_PART + _PENALTY_PER_OFFSET * channels)


def _least_variances(fit: Fit) -> Floats:
    """Give each channel's residual variance from before or after the noise was modelled, whichever is less."""
    return np.minimum(fit.variances(), fit.output_error_variances)


def fit_with_offsets_if_shown(replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions) -> Fit:
    """Fit without offsets, or with them if that brings any channel clearly nearer to the log."""
    fit = fit_unknowns(replay, unknowns, assumptions)
    is_poor = (fit.variances() > _POOR_FIT**2 * replay.logged.var(axis=0).max()).any()
    if not (is_poor or _may_have_offsets(fit)):
        return fit
    with_offsets = fit_unknowns(replay, unknowns, assumptions._replace(has_offsets=True))
    # An offset also takes up some of any slow error that the world has.
    leaves_noise = with_offsets.longest_correlation() < LIKE_NOISE
    factor = CLEARLY_NEARER if leaves_noise else _FAR_NEARER
    if (factor * _least_variances(with_offsets) < _least_variances(fit)).any():
        return with_offsets
    return fit


def find_clear_offsets(fit: Fit) -> list[float]:
    """Say how far each channel of the log lies above the replay. It is 0 unless allowed for and beyond the noise."""
    if not fit.assumptions.has_offsets:
        return [0.0] * fit.residuals.shape[1]
    offsets = fit.measure_offsets()
    offsets[np.abs(offsets) < np.sqrt(fit.variances())] = 0.0
    return [float(offset) for offset in offsets]
