"""The conformal threshold: a new episode's largest score exceeds it with a chance of at most the stated share."""

import math
from fractions import Fraction

import numpy as np

from situated.core.arrays import Floats


def fewest_episodes(share: float) -> int:
    return math.ceil(1 / Fraction(repr(share))) - 1


def rank(count: int, share: float, together: int = 1) -> int:
    """Of the threshold among `count` peaks, which come in independent groups of so many `together`.

    A whole new group may lie above them all. The arithmetic is exact, since 20 * (1 - 0.05) must not exceed 19.
    """
    return math.ceil((count + together) * (1 - Fraction(repr(share))))


def expected_rate(count: int, share: float, together: int = 1) -> float:
    """The chance, at most, that a new episode exceeds the threshold."""
    return 1 - rank(count, share, together) / (count + together)


def threshold(peaks: Floats, share: float, together: int = 1) -> float:
    return float(np.sort(peaks)[rank(len(peaks), share, together) - 1])
