"""How a frequency response that rings or leads differs from plain lags of the same length."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats

_FREQUENCIES = np.geomspace(1e-3, 1e3, 1200)
"""In radians per time scale of the response. The first stands for the steady state."""


class Ringing(NamedTuple):
    """The resonance of a response. The defaults are those of plain lags."""

    peak: float = 1.0
    """The largest gain at any frequency, as a multiple of the steady gain."""
    extra_ms: float = 0.0
    """The largest phase delay at any frequency, beyond the time by which the response trails a slow ramp."""


def measure_ringing(response: Callable[[Floats], Any], scale_ms: float) -> Ringing:
    """Measure the resonance of a frequency response.

    Args:
        response: Gives the complex gain at each of an array of frequencies, in radians a millisecond.
        scale_ms: A time that is about as long as the response's lags.
    """
    frequencies = _FREQUENCIES / scale_ms
    gains = response(frequencies)
    gains = gains / np.sign(gains[0].real)
    phase_delays = -np.unwrap(np.angle(gains)) / frequencies
    return Ringing(
        peak=float(np.abs(gains).max() / abs(gains[0])),
        extra_ms=float(phase_delays.max() - phase_delays[0]),
    )
