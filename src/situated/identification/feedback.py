"""Whether a log was made in closed loop."""

import numpy as np

from situated.core.arrays import Floats
from situated.identification.uncertainty import CHANCE, beyond_chance, earlier

_EARLIER_COMMANDS = range(1, 9)
_EARLIER_ERRORS = range(6)
_FEWEST_ROWS = 50


def is_fed_back(commands: Floats, errors: Floats) -> bool:
    """Whether what is new in a state helps to foretell a command, beyond that command's own past.

    Both have a number for each row. A log that is too short to tell is taken to be fed back.
    """
    past = earlier(commands - commands.mean(), _EARLIER_COMMANDS)
    rows = np.isfinite(past).all(axis=1)
    if rows.sum() < _FEWEST_ROWS:
        return True
    causes = np.column_stack([past[rows], np.ones(rows.sum())])
    unforeseen = commands[rows] - causes @ np.linalg.lstsq(causes, commands[rows])[0]
    variance = float(np.mean(unforeseen**2) + 1e-18 * np.var(commands)) + 1e-300
    return beyond_chance(unforeseen, causes.T, earlier(errors, _EARLIER_ERRORS)[rows].T, variance) > CHANCE
