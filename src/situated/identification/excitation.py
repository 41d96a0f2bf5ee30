"""Persistence of excitation: how many independent numbers a command can settle."""

import numpy as np
from scipy.optimize import least_squares

from situated.core.arrays import Floats
from situated.logs.segments import Signals

NUMBERS_PER_SINE = 2
"""A steady sine settles the response's size and its phase at one frequency."""
MANY_SINES = 3
"""So many sines leave a check on a delay, two lags and a gain."""

_FEWEST_POINTS = 4 * MANY_SINES
_MOST_POINTS = 8192
"""A longer command is resampled to so many points."""
_ZERO_PADDING = 8
"""The factor by which a command is lengthened with zeros, to find a sine's frequency between the FFT's bins."""
_FEWEST_CYCLES = 0.1
"""The least first guess of how many cycles a sine makes in a segment."""
_MOST_EVALUATIONS = 15

_NEGLIGIBLE_SHARE = 0.002
"""The share of a command's variance that excites nothing."""
_MOST_NOISE_SHARE = 0.05
"""A command that was measured has white noise, which the robot never got. This is the most that is taken for that."""
_MOST_WHITE_CORRELATION = 0.3
"""White noise correlates less than this with the row before."""
_MOST_NOISE_KURTOSIS = 6
"""Above this, what is left is spikes and not noise. Gaussian noise has 3."""

_SAME_FACTOR = 1.05
"""The factor within which two frequencies or two sizes count as one."""
_MAJORITY = 0.7
"""The share of a command's changes that counts as most of them."""


def _subtract_sines(cycles: Floats, values: Floats) -> Floats:
    """Give the residuals of evenly spaced values, fitted by a constant and by sines that make so many `cycles`."""
    phases = 2 * np.pi * np.outer(np.linspace(0, 1, len(values), endpoint=False), cycles)
    basis = np.column_stack([np.ones(len(values)), np.sin(phases), np.cos(phases)])
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0])


def _is_negligible(residuals: Floats) -> bool:
    """Whether the residuals of a command with a variance of 1 excite nothing."""
    variance = float(np.mean(residuals**2))
    autocovariance = float(np.mean(residuals[1:] * residuals[:-1]))
    is_white = abs(autocovariance) < _MOST_WHITE_CORRELATION * variance
    if is_white and not _is_spiky(residuals):
        return variance < _MOST_NOISE_SHARE
    return variance < _NEGLIGIBLE_SHARE


def _is_spiky(residuals: Floats) -> bool:
    return bool(np.mean(residuals**4) > _MOST_NOISE_KURTOSIS * np.mean(residuals**2) ** 2)


def _find_frequencies(times: Floats, commands: Floats) -> list[float] | None:
    """Find the fewest sines that make up a command, by adding the strongest one that is left and fitting all again.

    Returns:
        Their frequencies in hertz. None if it takes `MANY_SINES` or more, or if the samples cannot tell.
    """
    if len(commands) < _FEWEST_POINTS:
        return None
    even_times = np.linspace(times[0], times[-1], min(len(times), _MOST_POINTS))
    values = np.interp(even_times, times, commands)
    if not np.ptp(values):
        return None
    values = (values - values.mean()) / values.std()

    cycles = np.zeros(0)
    residuals = values
    while len(cycles) < MANY_SINES - 1:
        spectrum = np.abs(np.fft.rfft(residuals, _ZERO_PADDING * len(residuals)))
        strongest = spectrum.argmax() / _ZERO_PADDING
        guess = np.append(cycles, max(strongest, _FEWEST_CYCLES))
        cycles = least_squares(_subtract_sines, guess, args=(values,), max_nfev=_MOST_EVALUATIONS).x
        residuals = _subtract_sines(cycles, values)
        if _is_negligible(residuals):
            duration = times[-1] - times[0]
            return [abs(count) / duration for count in cycles.tolist()]
    return None


def count_sines(signals: Signals, command: int) -> int:
    """Count the steady sines that make up a command, up to `MANY_SINES`.

    A ramp is a part of one sine, and a constant is none. A frequency that comes in several segments counts once.
    """
    distinct: list[float] = []
    for segment in signals.segments:
        commands = segment.commands[:, command]
        if not np.ptp(commands):
            continue
        frequencies = _find_frequencies(segment.command_times, commands)
        if frequencies is None:
            return MANY_SINES
        for frequency in frequencies:
            if not any(other / _SAME_FACTOR <= frequency <= other * _SAME_FACTOR for other in distinct):
                distinct.append(frequency)
    return min(len(distinct), MANY_SINES)


def are_of_one_size(changes: Floats) -> bool:
    """Whether most of a command's changes from row to row are steps of about the largest size."""
    sizes = np.abs(changes[changes != 0])
    if not len(sizes):
        return True
    return bool(np.mean(sizes > sizes.max() / _SAME_FACTOR) > _MAJORITY)
