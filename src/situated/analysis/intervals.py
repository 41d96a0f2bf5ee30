"""Exact binomial intervals and tests."""

import numpy as np

from situated.core.arrays import Floats, Ints


def clopper_pearson(successes: Ints, episodes: Ints, confidence: float = 0.95) -> Floats:
    """Two-sided intervals, one row of (low, high) for each count."""
    from scipy.special import betaincinv

    tail, failures = (1 - confidence) / 2, episodes - successes
    low = np.where(successes > 0, betaincinv(np.maximum(successes, 1), failures + 1, tail), 0.0)
    high = np.where(failures > 0, betaincinv(successes + 1, np.maximum(failures, 1), 1 - tail), 1.0)
    return np.stack([low, high], axis=1)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the numbers of pairs in which only one side succeeded."""
    from scipy.special import betainc

    fewer, more = sorted((only_first, only_second))
    return 1.0 if more - fewer <= 1 else min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))
