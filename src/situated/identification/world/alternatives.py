"""The choice between a prediction-error fit and an output-error fit, for a world that falls short of its log.

A model of the noise can take a slow error for noise. Without feedback, plain least squares on the output errors is then
another fair reading of the log.
"""

from typing import NamedTuple

from situated.core.errors import InputError
from situated.identification.feedback import is_fed_back
from situated.identification.uncertainty import BEYOND_CHANCE, CLEARLY_NEARER
from situated.identification.world.estimates import estimate_unknowns
from situated.identification.world.fitting import Fit
from situated.identification.world.linearisation import Linearisation
from situated.identification.world.optimiser import fit_unknowns_near
from situated.identification.world.unknowns import Unknown

_FURTHER_LAG = "actuator.lag"
_MOSTLY = 4
"""A rival model accounts for what a fit has missed if its lack of fit is smaller by this factor."""


class Selection(NamedTuple):
    """The fit whose figures are given, and what its intervals must also hold."""

    linearisation: Linearisation
    other_values: dict[str, list[float]]
    """By path, the ends of the interval that another fit gives, or its value if it gives none."""


def _refit_by_output_error(fit: Fit) -> Fit | None:
    """Fit again with no model of the noise. None if the log shows feedback, which would bias that."""
    is_used = fit.weighting.is_used
    errors = fit.weighting.whiten(fit.residuals)[is_used]
    commands = fit.replay.windows.commands_at_rows()[is_used]
    if any(is_fed_back(command, error) for command in commands.T for error in errors.T):
        return None
    assumptions = fit.assumptions._replace(is_output_error=True)
    return fit_unknowns_near(fit.replay, fit.unknowns, assumptions, fit.values.tolist())


def _refit_with_further_lag(fit: Fit) -> Fit | None:
    """Fit again with an actuator's lag, to which half of each delay is given at first. None if there can be none."""
    replay = fit.replay
    has_that_lag = any(bound.site.path == _FURTHER_LAG for bound in fit.arm_at(fit.values).stages)
    if not replay.is_linear or has_that_lag:
        return None
    step_ms = 1000 * replay.dt
    lag_ms = 0.0
    values = fit.values.tolist()
    for index, unknown in enumerate(fit.unknowns):
        if unknown.is_delay and unknown.world_step:
            values[index] = unknown.round_value(values[index] / 2)
            lag_ms += step_ms * values[index] / unknown.world_step
    lag = Unknown(f"{_FURTHER_LAG}.ms", start=max(lag_ms, step_ms), step=None, world_step=step_ms, is_delay=False)
    try:
        return fit_unknowns_near(replay, [*fit.unknowns, lag], fit.assumptions, [*values, lag.start])
    except InputError:  # As for a discrete command, which cannot lag.
        return None


def _list_values_to_hold(linearisation: Linearisation) -> dict[str, list[float]]:
    """Give, by path, what an interval must hold to allow for this fit."""
    fit = linearisation.fit
    values = fit.changes_at(fit.values)
    to_hold = {}
    for path, finding in estimate_unknowns(linearisation).items():
        if finding.estimate:
            to_hold[path] = list(finding.estimate.interval)
        else:
            to_hold[path] = [values[path]]
    return to_hold


def _select_if_a_lag_is_missing(linearisation: Linearisation) -> Selection | None:
    """If a further lag accounts for what a fit misses, select the study's own world, and otherwise give None.

    That world is fitted again by output error if possible, and its intervals must hold the values with the lag.
    """
    fit = linearisation.fit
    misses_motion = linearisation.lack_of_fit > BEYOND_CHANCE
    if not misses_motion:
        return None
    lagged_fit = _refit_with_further_lag(fit)
    if lagged_fit is None:
        return None
    lagged = Linearisation(lagged_fit)
    if lagged.lack_of_fit < linearisation.lack_of_fit / _MOSTLY:
        if output_error_fit := _refit_by_output_error(fit):
            fit = output_error_fit
        return Selection(Linearisation(fit, most_lack_of_fit=lagged.lack_of_fit), _list_values_to_hold(lagged))
    return None


def select_fit(fit: Fit) -> Selection:
    """Keep a prediction-error fit, unless its world lacks a lag or an output-error fit is clearly nearer."""
    linearisation = Linearisation(fit)
    if selection := _select_if_a_lag_is_missing(linearisation):
        return selection
    has_strayed = (CLEARLY_NEARER * fit.output_error_variances < fit.variances()).any()
    if has_strayed:
        output_error_fit = _refit_by_output_error(fit)
        if output_error_fit and CLEARLY_NEARER * output_error_fit.variance_ratio(fit) < 1:
            return Selection(Linearisation(output_error_fit), _list_values_to_hold(linearisation))
    return Selection(linearisation, {})
