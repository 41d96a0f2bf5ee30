"""A test of whether a log was made in closed loop."""

import numpy as np

from situated.core.arrays import Floats
from situated.identification.residuals import TINY, past_values, score_test
from situated.identification.uncertainty import BEYOND_CHANCE

_COMMAND_ROWS_BACK = range(1, 9)
_ERROR_ROWS_BACK = range(6)
_FEWEST_ROWS = 50
_LEAST_VARIANCE_SHARE = 1e-18
"""The share of the command's variance that is added as a floor, so that rounding errors are no evidence."""


def is_fed_back(commands: Floats, errors: Floats) -> bool:
    """Whether a state's innovations help to predict a command beyond that command's own past (Granger causality).

    A log that is too short to tell is taken to be fed back.

    Args:
        commands: The command at each row. Shape (rows,).
        errors: The state's one-step prediction errors. Shape (rows,).
    """
    past_commands = past_values(commands - commands.mean(), _COMMAND_ROWS_BACK)
    has_past = np.isfinite(past_commands).all(axis=1)
    if has_past.sum() < _FEWEST_ROWS:
        return True
    regressors = np.column_stack([past_commands[has_past], np.ones(has_past.sum())])
    innovations = commands[has_past] - regressors @ np.linalg.lstsq(regressors, commands[has_past])[0]
    variance = float(np.mean(innovations**2) + _LEAST_VARIANCE_SHARE * np.var(commands)) + TINY
    past_errors = past_values(errors, _ERROR_ROWS_BACK)[has_past]
    return score_test(innovations, regressors.T, past_errors.T, variance) > BEYOND_CHANCE
