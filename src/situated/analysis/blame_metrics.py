"""Each change's part in how far a metric's mean moved."""

from dataclasses import dataclass

import numpy as np

from situated.analysis.blame import ChangeSets
from situated.analysis.episodes import gather_episodes
from situated.analysis.older.blames import allows_for_added_seeds
from situated.analysis.sampling import sampling_of
from situated.analysis.stats.differences import Estimate, student
from situated.analysis.stats.repeated_looks import estimate_after_topping_up
from situated.analysis.stats.shapley import NOTHING
from situated.analysis.stats.terms import TAIL_95, Basis, Interval
from situated.core.arrays import Floats
from situated.core.records import Record
from situated.core.text import format_count
from situated.evidence.reader import Evidence


@dataclass(frozen=True, kw_only=True)
class MetricPart(Record):
    """What one change adds to a metric's mean, in the metric's units."""

    shapley: float
    interval: Interval | None
    """Student's 95% interval, if the episodes are sampled. It allows for the seeds, and not for sampled orders."""


@dataclass(frozen=True, kw_only=True)
class MetricShares(Record):
    """How the movement of one metric's mean is shared among the changes."""

    means: list[float] | None
    """With no change, and with all of them. None if there is a `reason`."""
    changes: dict[str, MetricPart]
    reason: str | None
    """Why it cannot be shared out, if it cannot."""


def share_metrics(sets: ChangeSets, evidence: Evidence, basis: Basis) -> dict[str, MetricShares]:
    """Share out the movement of each of the study's metrics."""
    growth = sampling_of(evidence, evidence.controllers[0], sets.arms[NOTHING]).growth[: len(evidence.seeds)]
    if not allows_for_added_seeds(evidence):
        growth = np.ones(len(growth))
    return {metric: _share_metric(metric, sets, evidence, basis, growth) for metric in evidence.study.metrics}


def _share_metric(metric: str, sets: ChangeSets, evidence: Evidence, basis: Basis, growth: Floats) -> MetricShares:
    """Share out one metric. `growth` says for each seed how large the sample was when it was added."""
    arms = [(evidence.controllers[0], arm) for arm in sets.arms.values()]
    values, is_cut_off = gather_episodes(evidence, arms, f"metrics.{metric}", f"is_cut_off.{metric}")
    if lacking := int((~np.isfinite(values) | is_cut_off).sum()):
        reason = f"{format_count(lacking, 'episode')} had no value, or did not run to the end"
        return MetricShares(means=None, changes={}, reason=reason)

    means_over_tasks = values.reshape(len(arms), evidence.tasks, -1).mean(axis=1)
    by_seed = dict(zip(sets.arms, means_over_tasks, strict=True))
    parts = {}
    for number, name in enumerate(sets.names):
        added = sets.design.average_additions(number, by_seed)
        interval = _bound_mean(added, growth) if basis == "sampled" else None
        parts[name] = MetricPart(shapley=float(added.mean()), interval=interval)
    means = [float(by_seed[subset].mean()) for subset in (NOTHING, sets.design.everything)]
    return MetricShares(means=means, changes=parts, reason=None)


def _bound_mean(by_seed: Floats, growth: Floats) -> Interval | None:
    """Give Student's 95% interval for a mean over seeds, allowing for any that were added after a first look."""

    def estimate_at(growth_reached: float, tail: float) -> Estimate:
        return student(by_seed[growth <= growth_reached], tail)

    return estimate_after_topping_up(estimate_at, float(growth.max()), TAIL_95).interval
