"""The conformal threshold: a new episode's largest score exceeds it with a chance of at most the stated share."""

import math
from fractions import Fraction

import numpy as np

from situated.core.arrays import Floats


def fewest_episodes(share: float) -> int:
    return math.ceil(1 / Fraction(repr(share))) - 1


def rank(count: int, share: float) -> int:
    """In exact arithmetic, since 20 * (1 - 0.05) must not come out above 19."""
    return math.ceil((count + 1) * (1 - Fraction(repr(share))))


def threshold(peaks: Floats, share: float) -> float:
    return float(np.sort(peaks)[rank(len(peaks), share) - 1])
