"""Two sides' success rates, compared seed by seed by the betting test."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from situated.analysis.stats import betting
from situated.core.arrays import Floats, Mask


def _log_lead(differences: Floats) -> Floats:
    """After each seed, the evidence that their mean is above zero. Seeds on which the sides agree say nothing."""
    differs = differences != 0
    return np.asarray(np.append(0.0, betting.log_wealth((differences[differs] + 1) / 2, 0.5))[differs.cumsum()])


def rates_by_betting(won: Sequence[Mask], is_open: Sequence[Mask], tasks: int, tail: float) -> dict[str, Any]:
    """Second minus first, as far as the first seed that decides. It holds whichever open episodes were successes."""
    first, second, first_at_best, second_at_best = (
        flags.reshape(tasks, -1).mean(axis=0) for flags in (*won, won[0] | is_open[0], won[1] | is_open[1])
    )
    least, most = second - first_at_best, second_at_best - first
    lead = np.maximum(_log_lead(least), _log_lead(-most))
    is_decided = lead >= -math.log(tail)
    read = int(is_decided.argmax()) + 1 if is_decided.any() else len(lead)
    return {
        "difference": float((second - first)[:read].mean()),
        "interval": [2 * end - 1 for end in betting.bounds((least[:read] + 1) / 2, (most[:read] + 1) / 2, tail)],
        "p_value": min(1.0, 2 * math.exp(-max(0.0, lead[read - 1]))),
        "decided_at": read * tasks if is_decided.any() else None,
    }
