"""By how much a metric's mean differs between two sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from situated.analysis.stats import differences
from situated.core.arrays import Floats, Mask
from situated.core.text import counted
from situated.evidence.reader import Evidence


def shared_metrics(first: Evidence, second: Evidence) -> list[str]:
    """Those that mean the same on both sides."""
    return [
        name
        for name, table in first.study.metrics.items()
        if second.study.metrics.get(name) == table and first.world.dt == second.world.dt
    ]


def mean_difference(
    first: Floats, second: Floats, known: list[bool] | None, tail: float | None
) -> dict[str, Any] | None:
    """`known` is None for paired sides, and otherwise says which is exact. Without a `tail` nothing is tested."""
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return None
    samples = (
        [second - first]
        if known is None
        else [second - first.mean()]
        if known[0]
        else [second.mean() - first]
        if known[1]
        else [second, -first]
    )
    difference = sum(float(sample.mean()) for sample in samples)
    interval, p_value = (differences.student(samples, tail) if tail else None) or (None, None)
    if tail and p_value is None and len(samples) == 1:  # the same difference in every episode: the sign test
        p_value = float(differences.mcnemar(0, len(samples[0]) * bool(difference)))
    return {"difference": difference, "interval": interval, "p_value": p_value}


def metric_difference(
    values: Sequence[Floats], is_cut_off: Sequence[Mask], tasks: Sequence[int], known: list[bool] | None,
    tail: float | None,
) -> dict[str, Any]:  # fmt: skip
    """The episodes that have no value are no fair sample of the rest, so with any there is no test."""
    if lacking := sum(int((~np.isfinite(own) | cut).sum()) for own, cut in zip(values, is_cut_off, strict=True)):
        reason = f"{counted(lacking, 'episode')} had no value, or did not run to the end"
        return dict.fromkeys(("difference", "interval", "p_value")) | {"reason": reason}
    # The tasks of one seed may share draws, so a seed is one observation.
    first, second = (own.reshape(count, -1).mean(axis=0) for own, count in zip(values, tasks, strict=True))
    found = mean_difference(first, second, known, tail)
    assert found is not None
    return found
