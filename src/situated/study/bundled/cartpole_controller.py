"""The controllers of the bundled cart-pole studies."""

import numpy as np
from numpy.typing import NDArray


def balance(readings: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Push right wherever a weighted sum of the reading says that the pole is going that way."""
    position, speed, angle, spin = readings.T
    lean: NDArray[np.float32] = 0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin
    return lean > 0


def upright(readings: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mind the pole alone, so that the cart may wander off."""
    lean: NDArray[np.float32] = readings[:, 2] + 0.5 * readings[:, 3]
    return lean > 0
