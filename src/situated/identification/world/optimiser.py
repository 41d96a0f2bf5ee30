"""The search for the best fit of a world: a coarse scan, and then Gauss-Newton steps in turn with fits of the noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.residuals import TINY
from situated.identification.world.fitting import Assumptions, Fit
from situated.identification.world.replay import Replay
from situated.identification.world.unknowns import Unknown

_SCANS = 2
_STEPS_AFTER_A_SCAN = 4
_ROWS_PER_STEP_OF_DELAY = 4
"""A scan tries no time of more steps than the log has rows over this."""
_SENSOR_STEP_LIMITS = (8, 32)
"""A sensor's time is scanned up to each of these numbers of steps in turn, and then up to half of a window."""

_MOST_REFINEMENTS = 3
_STEPS_IN_A_REFINEMENT = 8
_SETTLED = 1e-3
"""The relative change of every value below which a refinement is the last."""
_MOST_WHOLE_MOVES = 10
_NEAR_STEPS = 2.5
"""A discrete value that moves by fewer of its steps has its best among its neighbours, and not at their edge."""

_STEP_LENGTHS = (1, 0.5, 0.15)
"""The shares of a Gauss-Newton step that are tried."""
_START_STEP_LENGTHS = (1, 0.15)
"""The shares that are tried of a step of the initial states alone."""
_STEP_RCOND = 1e-5
"""The relative size below which a combination of values counts as having no effect."""
_NEGLIGIBLE = 0.02
"""An improvement of less than this many times the mean squared error ends a descent."""


class _Candidate(NamedTuple):
    """A point of the unknowns, with initial states for its windows."""

    values: Floats
    starts: Floats


def _propose_steps(fit: Fit) -> list[_Candidate]:
    """Solve for the Gauss-Newton step of the values and the starts, and list the shares of it that can run."""
    projected, start_changes = fit.project_out_starts([fit.residuals, *fit.value_jacobian])
    residuals = projected[0].ravel()
    jacobian = projected[1:].reshape(len(fit.continuous), residuals.size).T
    norms = np.linalg.norm(jacobian, axis=0) + TINY
    value_step = np.zeros(len(fit.values))
    value_step[fit.continuous] = np.linalg.lstsq(jacobian / norms, residuals, rcond=_STEP_RCOND)[0] / norms
    # The starts need not mend what the step of the values does.
    start_step_alone = start_changes[0]
    start_step = start_step_alone - np.tensordot(value_step[fit.continuous], start_changes[1:], 1)

    candidates = []
    for length in _STEP_LENGTHS:
        candidates.append(_Candidate(fit.values + length * value_step, fit.starts + length * start_step))
    for length in _START_STEP_LENGTHS:
        candidates.append(_Candidate(fit.values, fit.starts + length * start_step_alone))
    return [candidate for candidate in candidates if fit.can_run(candidate.values)]


def _descend(fit: Fit, most_steps: int) -> None:
    """Take Gauss-Newton steps, each of the best length, until one hardly lowers the cost."""
    for _ in range(most_steps):
        candidates = _propose_steps(fit)
        points = [candidate.values for candidate in candidates]
        starts = [candidate.starts for candidate in candidates]
        costs = fit.weighting.cost(fit.errors_at(points, starts))
        cost_before = fit.weighting.cost(fit.residuals)
        if costs.min() >= cost_before:
            return
        best = candidates[int(costs.argmin())]
        fit.starts = best.starts
        fit.values = np.array(list(fit.changes_at(best.values).values()), np.float64)
        fit.linearise()
        if cost_before - costs.min() < _NEGLIGIBLE * cost_before / fit.weighting.error_count:
            return


def _list_scan_limits(unknown: Unknown, window_steps: int) -> list[float]:
    """List the highest value of each pass of an unknown's scan.

    A long sensor delay is judged on fewer rows, so the short ones are first judged among themselves.
    """
    if not (unknown.world_step and unknown.is_in_sensor):
        return [math.inf]
    last_limit = max(_SENSOR_STEP_LIMITS[-1], window_steps // 2)
    return [steps * unknown.world_step for steps in (*_SENSOR_STEP_LIMITS, last_limit)]


def _scan(fit: Fit) -> None:
    """Move each unknown in turn to the best value of a coarse grid."""
    replay = fit.replay
    most_steps = max(1, min(replay.longest_delay, len(replay.logged) // _ROWS_PER_STEP_OF_DELAY))
    for index, unknown in enumerate(fit.unknowns):
        grid = unknown.list_scan_values(fit.values[index], most_steps) + fit.neighbours(index)
        for limit in _list_scan_limits(unknown, replay.windows.most_steps):
            values = [fit.values[index], *(value for value in grid if value <= limit)]
            trials = fit.try_values(index, list(dict.fromkeys(values)), refits=False)
            best = min(trials, key=lambda trial: trial.cost)  # In a tie, the present value stays.
            fit.values = fit.point_with(index, best.value)
        fit.linearise()


def _move_whole_values(fit: Fit) -> None:
    """Walk each unknown that takes only whole steps to the best of its neighbours."""
    for index, unknown in enumerate(fit.unknowns):
        if not unknown.step:
            continue
        for _ in range(_MOST_WHOLE_MOVES):
            value_before = fit.values[index]
            best = min(fit.try_values(index, fit.neighbours(index), refits=True))
            fit.values = fit.point_with(index, best.value)
            fit.update_known_rows()
            fit.linearise()
            if abs(fit.values[index] - value_before) < _NEAR_STEPS * unknown.step:
                break


def _refine(fit: Fit) -> None:
    """Fit the noise and the values in turn, until the values converge."""
    is_output_error = fit.assumptions.is_output_error
    rounds = _MOST_REFINEMENTS
    if is_output_error and len(fit.weighting.scales) == 1:  # The one channel's scale does not move the best point.
        rounds = 1
    for _ in range(rounds):
        values_before = fit.values
        fit.weighting = fit.weighting.fit_noise(fit.residuals, fit.least_variance, is_white=is_output_error)
        fit.update_known_rows()
        _descend(fit, _STEPS_IN_A_REFINEMENT)
        _move_whole_values(fit)
        if np.allclose(fit.values, values_before, rtol=_SETTLED, atol=0):
            return
    _descend(fit, _STEPS_IN_A_REFINEMENT)


def fit_unknowns(replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions) -> Fit:
    """Find the best values of the unknowns, from their own starting values however far off those are."""
    fit = Fit(replay, unknowns, assumptions, [unknown.start for unknown in unknowns])
    for _ in range(_SCANS):
        _scan(fit)
        fit.update_known_rows()
        _descend(fit, _STEPS_AFTER_A_SCAN)
    fit.output_error_variances = fit.variances()
    _refine(fit)
    return fit


def fit_unknowns_near(
    replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions, values: Sequence[float]
) -> Fit:
    """Find the best values of the unknowns from `values` that are known to be near them, which saves the scan."""
    fit = Fit(replay, unknowns, assumptions, values)
    _refine(fit)
    return fit
