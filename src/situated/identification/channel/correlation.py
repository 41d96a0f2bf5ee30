"""The delays that are worth a fit, from the correlation of the state with its lagged command at every shift."""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from situated.core.arrays import Floats
from situated.identification.channel.channel import SOONEST, Channel
from situated.identification.channel.model import Shape

_LAGS_APART = 3.0
_AS_HIGH = 0.7
"""The share of the highest correlation that makes another peak worth a fit."""
_SHORTEST_PEAKS = 4
_MOST_POINTS_A_ROW = 4
"""A segment with long gaps is searched only so far."""


class Correlations(NamedTuple):
    sizes: Floats
    """By lag, and by delay in whole periods."""
    lags: list[float]


class _Sums:
    """What a correlation needs, by lag and shift, added up over the segments."""

    def __init__(self, lags: int, shifts: int) -> None:
        self._products = np.zeros((lags, shifts))
        self._response_squares = np.zeros((lags, shifts))
        self._state_squares = 0.0

    def add(self, states: Floats, responses: Floats) -> None:
        """Before a segment, each response is 0."""
        count = len(states)
        shifts = min(count, self._products.shape[1])
        centred = states - states.mean()
        size = next_fast_len(count + shifts, real=True)
        self._products[:, :shifts] += irfft(rfft(centred, size) * rfft(responses, size).conj(), size)[:, :shifts]
        totals = responses.cumsum(axis=1)[:, ::-1][:, :shifts]
        squares = np.square(responses).cumsum(axis=1)[:, ::-1][:, :shifts]
        self._response_squares[:, :shifts] += squares - totals**2 / count
        self._state_squares += float(centred @ centred)

    def sizes(self) -> Floats:
        squares = self._response_squares.clip(0) + 1e-9 * self._response_squares.max(axis=1, keepdims=True)
        return np.asarray(np.abs(self._products) / np.sqrt(squares * self._state_squares + 1e-300))


def _evenly(times: Floats, signals: list[Floats]) -> Floats:
    even = np.arange(max(2, min(times[-1] + 0.5, _MOST_POINTS_A_ROW * len(times))))
    return np.array([np.interp(even, times, signal) for signal in signals])


def _shifts(channel: Channel) -> int:
    return 1 + int(min(channel.longest_delay, len(channel.times)))


def likeness_to_itself(channel: Channel) -> Floats:
    """By shift in whole periods, the size of the command's correlation with itself."""
    sums = _Sums(1, _shifts(channel))
    commands = channel.response(Shape(0.0))
    for rows, _ in channel.segments():
        even = _evenly(channel.times[rows], [commands[rows]])
        sums.add(even[0], even - even.mean())
    return np.asarray(sums.sizes()[0])


def correlations(channel: Channel) -> list[Correlations]:
    """Of the signals themselves, and of their changes, which a start or a drift does not swamp."""
    count = 2 + int(math.log(channel.longest, _LAGS_APART))
    lags = np.geomspace(0.3, channel.longest, count).tolist()
    responses = [channel.response(Shape(SOONEST, lag)) for lag in lags]
    plain, changes = _Sums(count, _shifts(channel)), _Sums(count, _shifts(channel))
    for rows, _ in channel.segments():
        even = _evenly(channel.times[rows], [signal[rows] for signal in (channel.states, *responses)])
        plain.add(even[0], even[1:])
        changes.add(np.diff(even[0]), np.diff(even[1:]))
    return [Correlations(sums.sizes(), lags) for sums in (plain, changes)]


def _peaks(correlation: Correlations) -> list[Shape]:
    heights = correlation.sizes.max(axis=0)
    padded = np.pad(heights, 1)
    is_peak = (heights > padded[:-2]) & (heights >= padded[2:]) & (heights >= _AS_HIGH * heights.max())
    highest = int(heights.argmax())
    shifts = [highest]
    for shift in np.flatnonzero(is_peak).tolist():
        # The ridge along which a delay trades off against a lag is rippled by the few lags that are tried.
        is_apart = all(
            heights[min(shift, other) : max(shift, other) + 1].min() < 0.98 * heights[shift] for other in shifts
        )
        if is_apart and len(shifts) <= _SHORTEST_PEAKS:
            shifts.append(shift)
    return [Shape(max(shift, 0.3), correlation.lags[correlation.sizes[:, shift].argmax()]) for shift in shifts]


def guesses(channel: Channel) -> list[Shape]:
    """The shortest first."""
    return sorted({shape for correlation in correlations(channel) for shape in _peaks(correlation)})
