"""How much independent excitation a command holds."""

import numpy as np
from scipy.optimize import least_squares

from situated.core.arrays import Floats
from situated.logs.segments import Signals

MANY_SINES = 3
"""Each sine settles two numbers, its size and its phase. So many leave a check on a delay, two lags and a gain."""
_NEGLIGIBLE = 0.002
"""The share of a command's variance that excites nothing."""
_MOST_NOISE = 0.05
"""A command that was measured has white noise, which the robot never got. This is the most that is taken for that."""
_WHITE = 0.3
_SAME = 1.05
"""The factor within which two rates or sizes count as one."""
_MOST_POINTS = 8192
_PADDING = 8
_MOST_STEPS = 0.7


def _left_by(turns: Floats, values: Floats) -> Floats:
    """What a constant and sines that make so many `turns` leave of evenly spaced values."""
    phases = 2 * np.pi * np.outer(np.linspace(0, 1, len(values), endpoint=False), turns)
    basis = np.column_stack([np.ones(len(values)), np.sin(phases), np.cos(phases)])
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0])


def _is_negligible(left: Floats) -> bool:
    share = float(np.mean(left**2))
    is_white = abs(float(np.mean(left[1:] * left[:-1]))) < _WHITE * share
    return share < (_MOST_NOISE if is_white and not _is_spiky(left) else _NEGLIGIBLE)


def _is_spiky(left: Floats) -> bool:
    return bool(np.mean(left**4) > 6 * np.mean(left**2) ** 2)


def _rates(times: Floats, commands: Floats) -> list[float] | None:
    """In turns a second, the fewest sines that make up the commands. None if that takes many."""
    if len(commands) < 4 * MANY_SINES:
        return None
    even = np.linspace(times[0], times[-1], min(len(times), _MOST_POINTS))
    values = np.interp(even, times, commands)
    if not np.ptp(values):
        return None
    values = (values - values.mean()) / values.std()
    turns, left = np.zeros(0), values
    while len(turns) < MANY_SINES - 1:
        strongest = np.abs(np.fft.rfft(left, _PADDING * len(left))).argmax() / _PADDING
        turns = least_squares(_left_by, np.append(turns, max(strongest, 0.1)), args=(values,), max_nfev=15).x
        left = _left_by(turns, values)
        if _is_negligible(left):
            return [abs(count) / (times[-1] - times[0]) for count in turns.tolist()]
    return None


def sines_in(signals: Signals, command: int) -> int:
    """How many steady sines make up a command, up to `MANY_SINES`. A ramp is a part of one, and a constant is none."""
    distinct: list[float] = []
    for segment in signals.segments:
        if not np.ptp(segment.commands[:, command]):
            continue
        rates = _rates(segment.command_times, segment.commands[:, command])
        if rates is None:
            return MANY_SINES
        for rate in rates:
            if not any(other / _SAME <= rate <= other * _SAME for other in distinct):
                distinct.append(rate)
    return min(len(distinct), MANY_SINES)


def are_of_one_size(changes: Floats) -> bool:
    """Whether most of a command's changes from row to row are steps of about the largest size."""
    sizes = np.abs(changes[changes != 0])
    return not len(sizes) or bool(np.mean(sizes > sizes.max() / _SAME) > _MOST_STEPS)
