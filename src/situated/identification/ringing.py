"""How a response that rings or leads differs from plain lags of the same length."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats

_RATES = np.geomspace(1e-3, 1e3, 1200)
"""In radians for each of the response's own time scale."""


class Ringing(NamedTuple):
    peak: float = 1.0
    """The most by which it amplifies any frequency, beside its steady gain."""
    extra_ms: float = 0.0
    """The most by which it holds any frequency back, beyond how far it trails a slow ramp."""


def ringing_of(response: Callable[[Floats], Any], scale_ms: float) -> Ringing:
    """`response` is the complex gain at rates in radians a millisecond. `scale_ms` is about as long as its lags."""
    rates = _RATES / scale_ms
    gains = response(rates)
    gains = gains / np.sign(gains[0].real)
    held_back = -np.unwrap(np.angle(gains)) / rates
    return Ringing(float(np.abs(gains).max() / abs(gains[0])), float(held_back.max() - held_back[0]))
