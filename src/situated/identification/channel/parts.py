"""What a log shows of a channel besides its delay and its gain, in the log's own units."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.channel import Channel
from situated.identification.channel.model import Complexes, Model
from situated.identification.ringing import Ringing, measure_ringing

_LIKE_PLAIN_LAGS = 0.03
"""Ringing that holds a frequency back by less than this share of the lag is taken for two equal lags."""


class Parts(NamedTuple):
    """The parts of a channel's response. One that the log does not show is 0."""

    lags_ms: tuple[float, ...] | None = ()
    """The time constants, the longest first. None if the response rings or leads, which no plain lags do."""
    ringing: Ringing = Ringing()
    top_speed: float = 0.0
    """In the command's units a second."""
    backlash: float = 0.0
    """The full width of the backlash, in the command's units."""


def _measure_ringing(lags_ms: Complexes, lead: float, period_ms: float) -> Ringing:
    """Measure the resonance of these time constants with a `lead`, which is in periods."""
    if not len(lags_ms):
        return Ringing()

    def frequency_response(frequencies: Floats) -> Complexes:
        numerator = 1 + 1j * frequencies * period_ms * lead
        denominator = np.prod(1 + 1j * np.outer(frequencies, lags_ms), axis=1)
        return np.asarray(numerator / denominator)

    return measure_ringing(frequency_response, float(np.abs(lags_ms).max()))


def describe_parts(model: Model, channel: Channel) -> Parts:
    """Express a model's lags, speed limit and backlash in the log's units. An integrator is left out."""
    period_ms = channel.period_ms
    time_constants = model.with_values(integrator_lag=0.0).time_constants()
    complex_lags_ms = period_ms * np.array(time_constants, np.complex128)
    ringing = _measure_ringing(complex_lags_ms, model.lead, period_ms)

    lags_ms = None
    if not model.lead and ringing.extra_ms <= _LIKE_PLAIN_LAGS * period_ms * model.whole_lag:
        lags_ms = tuple(sorted(complex_lags_ms.real.tolist(), reverse=True))
    top_speed = 0.0
    if model.slew_time:
        top_speed = channel.command_range / (model.slew_time * channel.period)
    backlash = channel.command_range * (model.input_backlash + model.output_backlash)
    return Parts(lags_ms, ringing, top_speed, backlash)
