"""What a log shows of a channel besides its delay and its gain."""

from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.identification.channel.channel import Channel
from situated.identification.channel.model import Shape
from situated.identification.ringing import Ringing, ringing_of

_LIKE_PLAIN_LAGS = 0.03
"""Ringing that holds a frequency back by less than this share of the lag is taken for two equal lags."""


class Parts(NamedTuple):
    """A part that the log does not show is 0."""

    lags_ms: tuple[float, ...] | None = ()
    """None if the response rings or leads, which no plain lags do."""
    ringing: Ringing = Ringing()
    top_speed: float = 0.0
    """In the command's units a second."""
    backlash: float = 0.0
    """The whole gap, in the command's units."""


def parts_of(shape: Shape, channel: Channel) -> Parts:
    ms = 1000 * channel.period
    lags = ms * np.array(shape.with_values(drift=0.0).lags(), np.complex128)

    def response(rates: Floats) -> Any:
        return (1 + 1j * rates * ms * shape.lead) / np.prod(1 + 1j * np.outer(rates, lags), axis=1)

    ringing = ringing_of(response, float(np.abs(lags).max())) if len(lags) else Ringing()
    is_plain = not shape.lead and ringing.extra_ms <= _LIKE_PLAIN_LAGS * ms * shape.whole_lag
    return Parts(
        lags_ms=tuple(sorted(lags.real.tolist(), reverse=True)) if is_plain else None,
        ringing=ringing,
        top_speed=channel.command_range / (shape.crossing * channel.period) if shape.crossing else 0.0,
        backlash=channel.command_range * (shape.input_play + shape.output_play),
    )
