"""The fit of a world to a log under rival assumptions, and the findings that the best of them supports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.errors import format_list
from situated.identification.uncertainty import BEYOND_CHANCE, CLEARLY_NEARER, Estimate
from situated.identification.world.alternatives import select_fit
from situated.identification.world.estimates import Finding, Residual, describe_residuals, estimate_unknowns
from situated.identification.world.fitting import Assumptions, Fit
from situated.identification.world.identifiability import check_aliases, check_excitation, find_shared_repeats
from situated.identification.world.offsets import find_clear_offsets, fit_with_offsets_if_shown
from situated.identification.world.replay import Replay
from situated.identification.world.starts import assume_rest, fits_as_well_at_rest, is_of_steps, moves_only_at_once
from situated.identification.world.unknowns import Unknown
from situated.identification.world.wrapping import unwrap_in_each_way

_LEAST_EXPLAINED = 0.995
"""The share of a state's motion that the world must explain, unless what is left is plain noise."""
_MOST_STATES_LISTED = 4


class WorldFit(NamedTuple):
    """What a log identifies of a world's unknown parameters."""

    findings: dict[str, Finding]
    """By path."""
    residuals: list[Residual]
    """One for each channel of the log."""
    offsets: list[float]
    """By how much each channel of the log lies above the replay, if that is allowed for and beyond its noise."""


def _widen_to_hold(finding: Finding, values: Sequence[float]) -> Finding:
    """Widen a finding's interval, if it has one, so that it also holds what another fit gives."""
    if finding.estimate is None:
        return finding
    ends = (*finding.estimate.interval, *values)
    return Finding(Estimate(finding.estimate.value, (min(ends), max(ends))))


def _is_unexplained(residual: Residual, lack_of_fit: float) -> bool:
    """Whether a fit leaves too much of a channel, and what it leaves is no plain noise."""
    is_noise = not residual.is_systematic and lack_of_fit < BEYOND_CHANCE
    return not is_noise and (residual.quality.explained or 0.0) < _LEAST_EXPLAINED


def _find_objection(fit: Fit, unexplained_shares: Sequence[str]) -> str | None:
    """Give the first reason for which none of a fit's values can be trusted, if there is one."""
    if unexplained_shares:
        shares = format_list(unexplained_shares, _MOST_STATES_LISTED)
        return (
            f"the study's world explains only {shares}, and what is left is no plain noise. Check it, or "
            "fit its parameters too"
        )
    if objection := check_excitation(fit):
        return objection
    return check_aliases(fit)


def _draw_findings(prediction_error_fit: Fit) -> WorldFit:
    """Give a fit's estimates, and withhold them all if the world or the commands fall short."""
    linearisation, other_values = select_fit(prediction_error_fit)
    fit = linearisation.fit
    findings = {}
    for path, finding in estimate_unknowns(linearisation).items():
        findings[path] = _widen_to_hold(finding, other_values.get(path, ()))

    residuals = describe_residuals(linearisation)
    unexplained_shares = []
    for channel, state in enumerate(fit.replay.signals.states):
        residual = residuals[channel]
        if _is_unexplained(residual, linearisation.lack_of_fit):
            unexplained_shares.append(f"{residual.quality.explained_percentage} of {state}")
            residuals[channel] = residual._replace(noise_std=None)

    if objection := _find_objection(fit, unexplained_shares):
        findings = dict.fromkeys(findings, Finding(None, objection))
    return WorldFit(findings, residuals, find_clear_offsets(fit))


def _draw_findings_trying_rest(moving_fit: Fit) -> WorldFit:
    """Give the estimates of a fit that starts in motion, and try a start at rest where that is in doubt.

    A start in motion can pass for an offset, and hides what a step at the very start would tell. The figures are then
    those of a start at rest if the log allows one, and the intervals also hold those in motion.
    """
    replay = moving_fit.replay
    moving = _draw_findings(moving_fit)
    is_all_told = all(finding.estimate for finding in moving.findings.values())
    is_in_doubt = moving_fit.assumptions.has_offsets or (is_of_steps(replay.signals) and not is_all_told)
    if not is_in_doubt or find_shared_repeats(replay.signals):
        return moving

    assumptions = assume_rest(replay)._replace(is_slow=moving_fit.assumptions.is_slow)
    resting_fit = fit_with_offsets_if_shown(replay, moving_fit.unknowns, assumptions)
    if not fits_as_well_at_rest(resting_fit, moving_fit):
        return moving
    resting = _draw_findings(resting_fit)
    findings = dict(resting.findings)
    for path, moving_finding in moving.findings.items():
        if moving_finding.estimate:
            findings[path] = _widen_to_hold(findings[path], moving_finding.estimate.interval)
    return resting._replace(findings=findings)


@np.errstate(all="ignore")  # A value that is tried may make the world unstable.
def fit_world(replay: Replay, unknowns: Sequence[Unknown]) -> WorldFit:
    """Fit the unknowns to a log, and choose on the way its offsets, its windows, its angles, its start and its noise.

    Raises:
        InputError: If the study refuses the unknowns' starting values, the replay diverges, or the log is too short.
    """
    must_start_at_rest = moves_only_at_once(replay.signals)
    assumptions = assume_rest(replay) if must_start_at_rest else Assumptions()
    fit = fit_with_offsets_if_shown(replay, unknowns, assumptions)

    # Longer windows can help only if some segment has more than one.
    if replay.is_linear and fit.settles_slowly and not replay.windows.begins_segment.all():
        assumptions = assumptions._replace(is_slow=True)
        fit = fit_with_offsets_if_shown(replay, unknowns, assumptions)

    for signals in unwrap_in_each_way(replay.signals):
        unwrapped_fit = fit_with_offsets_if_shown(replay.with_signals(signals), unknowns, assumptions)
        if CLEARLY_NEARER * unwrapped_fit.variance_ratio(fit) < 1:
            fit = unwrapped_fit

    if must_start_at_rest:
        return _draw_findings(fit)
    return _draw_findings_trying_rest(fit)
