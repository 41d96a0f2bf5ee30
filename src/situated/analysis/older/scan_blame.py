"""The blame of a scan of release 0.2: what leaving out each fault of its budget gained, on the same seeds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from situated.analysis.scans.looks import Look
from situated.analysis.stats.differences import mcnemar
from situated.analysis.stats.intervals import chance_at_most, holm
from situated.core.records import Record, keyed


@dataclass(frozen=True, kw_only=True)
class FaultGain(Record):
    """What leaving one fault out gains."""

    fault: str
    gain: float
    """The rise in the share of episodes that succeed. It is negative if the fault hides the harm of others."""
    is_shown: bool = keyed("shown")
    """Whether the gain, or the loss, is more than chance."""


def measure_gains(whole: Look, without: Mapping[str, Look], level: float, *, by_sign: bool = False) -> list[FaultGain]:
    """Measure what each fault's absence gains, the greatest gain first.

    Args:
        whole: The look at every fault together.
        without: By fault, the look at all the others.
        level: The chance that any gain or loss is falsely shown, which Holm's correction keeps.
        by_sign: Whether a seed counts only as better or worse, however many of its tasks changed.
    """
    find_p_value = _test_signs if by_sign else _test_shares
    p_values = holm([find_p_value(whole, look) for look in without.values()]).tolist()
    gains = []
    for (fault, look), p_value in zip(without.items(), p_values, strict=True):
        is_exact = look.is_exact and whole.is_exact
        is_shown = look.rate != whole.rate if is_exact else p_value <= level
        gains.append(FaultGain(fault=fault, gain=look.rate - whole.rate, is_shown=bool(is_shown)))
    return sorted(gains, key=lambda row: -row.gain)


def _test_signs(whole: Look, without: Look) -> float:
    """Give McNemar's p-value, from the numbers of seeds that surely did better and surely did worse."""
    better = int((without.low > whole.high).sum())
    worse = int((without.high < whole.low).sum())
    return float(mcnemar(better, worse))


def _test_shares(whole: Look, without: Look) -> float:
    """Give the two-sided p-value of the mean gain.

    A seed's tasks may go alike, so it is one observation, which weighs as much as the tasks that changed.
    """
    least_gains = without.low - whole.high
    most_gains = without.high - whole.low
    if np.isin([least_gains, most_gains], (-1, 0, 1)).all():
        return _test_signs(whole, without)
    # Scaled to lie from 0 to 1, gains have a mean of a half if the fault makes no difference.
    one_sided = min(chance_at_most((gains + 1) / 2, 0.5) for gains in (least_gains, -most_gains))
    return float(min(1.0, 2 * one_sided))
