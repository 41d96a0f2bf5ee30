"""Persistence of excitation: how many parameters of a response a command can identify.

The thresholds here are rules of thumb.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from situated.core.arrays import Floats
from situated.logs.segments import Segment, Signals

PARAMETERS_PER_SINE = 2
"""A steady sine identifies two parameters: the response's gain and its phase at one frequency."""
MANY_SINES = 3
"""This many sines make a rich command. They identify a delay, two lags and a gain with degrees of freedom to spare."""

_FEWEST_POINTS = 4 * MANY_SINES
"""No sines are fitted to a segment with fewer samples of its command."""
_LARGE_MOVE = 0.5
"""The share of a command's range that a short segment must cover to count as a step."""
_MOST_POINTS = 8192
"""A longer command is resampled to this many points."""
_ZERO_PADDING = 8
"""The factor by which a command is lengthened with zeros, to find a sine's frequency between the FFT's bins."""
_FEWEST_CYCLES = 0.1
"""The least first guess of how many cycles a sine makes in a segment."""
_MOST_EVALUATIONS = 15
"""The limit on function evaluations in one least-squares fit of the frequencies."""

_NEGLIGIBLE_SHARE = 0.002
"""A residual with less than this share of a command's variance is taken to excite nothing."""
_MOST_NOISE_SHARE = 0.05
"""A white residual with less than this share of the variance is measurement noise, which never drove the robot."""
_MOST_WHITE_CORRELATION = 0.3
"""A residual counts as white if its absolute lag-1 autocorrelation is below this."""
_MOST_NOISE_KURTOSIS = 6
"""A residual with a higher kurtosis is spikes, and not noise. Gaussian noise has a kurtosis of 3."""

_SAME_FACTOR = 1.05
"""The factor within which two frequencies, or two step amplitudes, count as equal."""
_MAJORITY = 0.7
"""The share of a command's changes that counts as most of them."""


def _subtract_sines(cycles: Floats, values: Floats) -> Floats:
    """Fit a constant and some sines to one segment's evenly spaced values, and give the residuals.

    `cycles` holds the frequency of each sine, in cycles per segment.
    """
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
        Their frequencies in hertz. None if it takes `MANY_SINES` or more, or if resampling loses every change, as it
        does a brief pulse.
    """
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


def _has_large_move(segments: Sequence[Segment], command: int) -> bool:
    """Whether one segment covers much of a command's whole range, which a piece of a slow sine does not."""
    commands = [segment.commands[:, command] for segment in segments]
    whole_range = np.ptp(np.concatenate(commands))
    return bool(max(map(np.ptp, commands)) >= _LARGE_MOVE * whole_range)


def count_sines(signals: Signals, command: int) -> int:
    """Count the steady sines that make up a command, up to `MANY_SINES`.

    A ramp counts as 1, since a stretch of one slow sine fits it, and a constant as 0. A frequency that comes in several
    segments counts once. `command` is the command's index.

    A segment with fewer than `_FEWEST_POINTS` samples of the command cannot show that it is rich, since it may be a
    piece of a sine. Such segments count only if there is no other, as in a step test that logs each command once.
    """
    varying = [segment for segment in signals.segments if np.ptp(segment.commands[:, command])]
    long_enough = [segment for segment in varying if len(segment.commands) >= _FEWEST_POINTS]
    if varying and not long_enough:
        return MANY_SINES if _has_large_move(varying, command) else 1

    distinct: list[float] = []
    for segment in long_enough:
        commands = segment.commands[:, command]
        frequencies = _find_frequencies(segment.command_times, commands)
        if frequencies is None:
            return MANY_SINES
        for frequency in frequencies:
            if not any(other / _SAME_FACTOR <= frequency <= other * _SAME_FACTOR for other in distinct):
                distinct.append(frequency)
    return min(len(distinct), MANY_SINES)


def has_one_step_size(changes: Floats) -> bool:
    """Whether a command moves mostly in steps of one amplitude, under which backlash cannot be told from delay.

    `changes` are its differences from row to row, and each is set against the largest. True if it never changes.
    """
    sizes = np.abs(changes[changes != 0])
    if not len(sizes):
        return True
    return bool(np.mean(sizes > sizes.max() / _SAME_FACTOR) > _MAJORITY)
