"""First guesses of a delay, from the cross-correlation of the state with its lagged command at every shift."""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from situated.core.arrays import Floats
from situated.identification.channel.channel import SHORTEST_DELAY, Channel
from situated.identification.channel.model import Model
from situated.identification.residuals import TINY

_SHORTEST_GUESS = 0.3
"""The shortest delay or lag that is guessed, in periods."""
_LAG_RATIO = 3.0
"""About the ratio of each lag that is tried to the one before."""
_AS_HIGH = 0.7
"""The share of the highest correlation that makes another peak worth a fit."""
_DIP = 0.98
"""Between two peaks that count as two, the correlation falls below this share of the new one's height."""
_MOST_OTHER_PEAKS = 4
"""Besides the highest peak, this many are fitted, the shortest delays first."""
_MOST_POINTS_PER_ROW = 4
"""A segment with long gaps is resampled to at most this many points for each of its rows."""
_LEAST_SQUARES_SHARE = 1e-9
"""The share of a response's largest sum of squares that is added at each shift, since at some it may hardly move."""


class Correlations(NamedTuple):
    """The cross-correlation of a state with its command behind each of several lags."""

    sizes: Floats
    """Absolute correlations. Shape (lags, delays), where the second index is the delay in whole periods."""
    lags: list[float]
    """In periods."""


class _CorrelationSums:
    """The sums that correlations need, by response and shift, added up over the segments."""

    def __init__(self, responses: int, shifts: int) -> None:
        self._products = np.zeros((responses, shifts))
        self._response_squares = np.zeros((responses, shifts))
        self._state_squares = 0.0

    def add(self, states: Floats, responses: Floats) -> None:
        """Add one segment's states, of shape (points,), and responses, of shape (responses, points).

        The points are one period apart. Before a segment, each response is 0.
        """
        points = len(states)
        shifts = min(points, self._products.shape[1])
        centred = states - states.mean()
        fft_size = next_fast_len(points + shifts, real=True)
        cross_spectrum = rfft(centred, fft_size) * rfft(responses, fft_size).conj()
        self._products[:, :shifts] += irfft(cross_spectrum, fft_size)[:, :shifts]

        # A response that is shifted by k loses its last k points, so its sums are cumulative sums read backwards.
        totals = responses.cumsum(axis=1)[:, ::-1][:, :shifts]
        squares = np.square(responses).cumsum(axis=1)[:, ::-1][:, :shifts]
        self._response_squares[:, :shifts] += squares - totals**2 / points
        self._state_squares += float(centred @ centred)

    def sizes(self) -> Floats:
        """Give the absolute correlations, of shape (responses, shifts)."""
        floor = _LEAST_SQUARES_SHARE * self._response_squares.max(axis=1, keepdims=True)
        response_squares = self._response_squares.clip(0) + floor
        return np.asarray(np.abs(self._products) / np.sqrt(response_squares * self._state_squares + TINY))


def _resample(times: Floats, signals: list[Floats]) -> Floats:
    """Interpolate one segment's signals at whole periods, which gives the shape (signals, points)."""
    end = min(times[-1] + 0.5, _MOST_POINTS_PER_ROW * len(times))
    even_times = np.arange(max(2, end))
    return np.array([np.interp(even_times, times, signal) for signal in signals])


def _count_shifts(channel: Channel) -> int:
    return 1 + int(min(channel.longest_delay, len(channel.times)))


def autocorrelate_command(channel: Channel) -> Floats:
    """Give the command's absolute correlation with itself, at each shift in whole periods."""
    sums = _CorrelationSums(1, _count_shifts(channel))
    commands = channel.simulate(Model(delay=0.0))
    for rows in channel.segment_rows:
        resampled = _resample(channel.times[rows], [commands[rows]])
        sums.add(resampled[0], resampled - resampled.mean())
    return np.asarray(sums.sizes()[0])


def correlate(channel: Channel) -> list[Correlations]:
    """Correlate the state with its lagged command, and then their changes, which a start or a drift does not swamp."""
    lag_count = 2 + int(math.log(channel.duration, _LAG_RATIO))
    lags = np.geomspace(_SHORTEST_GUESS, channel.duration, lag_count).tolist()
    signals = [channel.states, *(channel.simulate(Model(SHORTEST_DELAY, lag)) for lag in lags)]
    of_signals = _CorrelationSums(lag_count, _count_shifts(channel))
    of_changes = _CorrelationSums(lag_count, _count_shifts(channel))
    for rows in channel.segment_rows:
        resampled = _resample(channel.times[rows], [signal[rows] for signal in signals])
        states = resampled[0]
        responses = resampled[1:]
        of_signals.add(states, responses)
        of_changes.add(np.diff(states), np.diff(responses))
    return [Correlations(of_signals.sizes(), lags), Correlations(of_changes.sizes(), lags)]


def _dips_between(heights: Floats, peak: int, other_peak: int) -> bool:
    first, last = sorted((peak, other_peak))
    return bool(heights[first : last + 1].min() < _DIP * heights[peak])


def _guess_at_peaks(correlations: Correlations) -> list[Model]:
    """Give a first-order model for the highest peak over the delays, and for the first few others nearly as high."""
    heights = correlations.sizes.max(axis=0)
    padded = np.pad(heights, 1)
    is_peak = (heights > padded[:-2]) & (heights >= padded[2:]) & (heights >= _AS_HIGH * heights.max())
    delays = [int(heights.argmax())]
    for peak in np.flatnonzero(is_peak).tolist():
        if len(delays) > _MOST_OTHER_PEAKS:
            break
        # The ridge along which a delay trades off against a lag is rippled by the few lags that are tried.
        if all(_dips_between(heights, peak, other) for other in delays):
            delays.append(peak)

    models = []
    for delay in delays:
        best_lag = correlations.lags[correlations.sizes[:, delay].argmax()]
        models.append(Model(max(delay, _SHORTEST_GUESS), best_lag))
    return models


def guess_models(channel: Channel) -> list[Model]:
    """List the first-order models that are worth a fit, the shortest delay first."""
    return sorted({model for correlations in correlate(channel) for model in _guess_at_peaks(correlations)})
