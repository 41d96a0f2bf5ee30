"""The conformal threshold: a new episode's largest score exceeds it with a chance of at most the stated share.

Throughout, `share` is that chance, and the episodes come in independent groups of the size `together`.
"""

import math
from fractions import Fraction

import numpy as np

from situated.core.arrays import Floats


def fewest_episodes(share: float) -> int:
    """Count the independent episodes that it takes for their largest peak to be a valid threshold."""
    return math.ceil(1 / Fraction(repr(share))) - 1


def rank(count: int, share: float, together: int = 1) -> int:
    """Give the threshold's rank among `count` peaks, where the smallest has rank 1.

    A whole new group may lie above them all. The arithmetic is exact, since 20 * (1 - 0.05) must not exceed 19.
    """
    return math.ceil((count + together) * (1 - Fraction(repr(share))))


def expected_rate(count: int, share: float, together: int = 1) -> float:
    """Give the chance, at most, that a new episode exceeds the threshold."""
    return 1 - rank(count, share, together) / (count + together)


def threshold(peaks: Floats, share: float, together: int = 1) -> float:
    """Pick the threshold from the largest score of each calibration episode."""
    return float(np.sort(peaks)[rank(len(peaks), share, together) - 1])
