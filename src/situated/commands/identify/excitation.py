"""Commands that are too plain to tell a delay, a lag and a gain apart."""

import numpy as np
from scipy.optimize import minimize_scalar

from situated.core.arrays import Floats
from situated.logs.segments import Signals

_LEFT_BY_A_SINE = 0.002
"""The most of a command's variance that one sine may leave, for the command to be that sine."""
_SAME_RATE = 1.05
_MOST_POINTS = 4096


def _rate_of_the_sine(times: Floats, commands: Floats) -> float | None:
    """In radians a second, if the commands are one sine about a constant."""
    even = np.linspace(times[0], times[-1], min(len(times), _MOST_POINTS))
    values = np.interp(even, times, commands)

    def share_left(rate: float) -> float:
        basis = np.column_stack([np.ones(len(even)), np.sin(rate * even), np.cos(rate * even)])
        return float(np.var(values - basis @ np.linalg.lstsq(basis, values)[0]) / (np.var(values) + 1e-300))

    one_turn = 2 * np.pi / (times[-1] - times[0])
    turns = np.abs(np.fft.rfft(values - values.mean(), 4 * len(values))).argmax() / 4
    best = minimize_scalar(share_left, bounds=(one_turn * max(0.05, turns - 0.6), one_turn * (turns + 0.6)))
    return float(best.x) if best.fun < _LEFT_BY_A_SINE else None


def is_one_sine(signals: Signals, channel: int) -> bool:
    """A sine's response has a size and a phase, and those two cannot settle three numbers."""
    rates = []
    for segment in signals.segments:
        if np.ptp(segment.commands[:, channel]):
            rate = _rate_of_the_sine(segment.command_times, segment.commands[:, channel])
            if rate is None or len(segment.commands) < 8:
                return False
            rates.append(rate)
    return bool(rates) and max(rates) <= _SAME_RATE * min(rates)
