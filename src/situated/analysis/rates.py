"""The 95% interval of a rate on each arm."""

from functools import lru_cache

import numpy as np
import polars as pl

from situated.analysis.episodes import gather_episodes
from situated.analysis.sampling import mean_by_unit, sampling_of, shares_seeds
from situated.analysis.stats import betting
from situated.analysis.stats.intervals import clopper_pearson, share_bounds
from situated.analysis.stats.terms import TAIL_95, Interval
from situated.evidence.format import ARM_COLUMNS
from situated.evidence.reader import Evidence

_CACHED_INTERVALS = 64


def bound_rates(
    arms: pl.DataFrame, counts: pl.Series, flag: str, evidence: Evidence, *, of_one_task: bool = False
) -> pl.Series:
    """Give each arm's interval for the share of its episodes that have a flag. It is null unless the arm is sampled.

    Args:
        arms: The summary's rows.
        counts: How many episodes of each row have the flag.
        flag: Its name as a column of `gather_episodes`, for where the counts are not enough.
        evidence: The run.
        of_one_task: Whether the rows are those of a single task.
    """
    is_sampled = (arms["basis"] == "sampled").to_numpy()
    intervals: list[Interval | None] = [None] * arms.height
    if not is_sampled.any():
        return pl.Series(intervals, dtype=pl.List(pl.Float64))
    flagged = counts.to_numpy()[is_sampled]
    episodes = arms["episodes"].to_numpy()[is_sampled]
    if evidence.stops_early:
        tasks = 1 if of_one_task else evidence.tasks
        seeds = episodes / tasks
        bounds = betting.bounds_of_counts(seeds * flagged / episodes, seeds, TAIL_95).tolist()
    elif shares_seeds(evidence) and not (of_one_task and evidence.tasks > 1):
        bounds = _bound_by_seed(evidence, arms.filter(is_sampled).select(ARM_COLUMNS).rows(), flag)
    else:
        bounds = clopper_pearson(flagged, episodes).tolist()
    for place, interval in zip(np.flatnonzero(is_sampled).tolist(), bounds, strict=True):
        intervals[place] = interval
    return pl.Series(intervals, dtype=pl.List(pl.Float64))


def _bound_by_seed(evidence: Evidence, arms: list[tuple[str, str]], flag: str) -> list[Interval]:
    """Bound the rates of arms whose episodes with one seed are a single observation."""
    (flags_by_arm,) = gather_episodes(evidence, arms, flag)
    bounds = []
    for arm, flags in zip(arms, flags_by_arm, strict=True):
        units = sampling_of(evidence, *arm).units()
        shares = mean_by_unit(flags[: len(units)], units)
        sizes = np.bincount(units).astype(np.float64)
        order = np.lexsort((sizes, shares))
        bounds.append(_bound_sorted_shares(shares[order].tobytes(), sizes[order].tobytes()))
    return bounds


@lru_cache(maxsize=_CACHED_INTERVALS)
def _bound_sorted_shares(shares: bytes, sizes: bytes) -> Interval:
    """Call `share_bounds` through a cache, since many arms have the same shares, as where all succeed."""
    return share_bounds(np.frombuffer(shares), TAIL_95, np.frombuffer(sizes))
