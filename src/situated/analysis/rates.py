"""The 95% interval of a rate on each arm."""

from functools import lru_cache

import numpy as np
import polars as pl

from situated.analysis.episodes import gathered
from situated.analysis.sampling import by_unit, sampling_of, shares_seeds
from situated.analysis.stats import betting
from situated.analysis.stats.intervals import clopper_pearson, share_bounds
from situated.evidence.format import ARM
from situated.evidence.reader import Evidence

_TAIL = 0.025


def intervals(
    arms: pl.DataFrame, counts: pl.Series, flag: str, evidence: Evidence, *, of_one_task: bool = False
) -> pl.Series:
    """For the summary's `arms`, in which `counts` episodes have the `flag`. Only a sampled arm has an interval."""
    is_sampled = (arms["basis"] == "sampled").to_numpy()
    found: list[list[float] | None] = [None] * arms.height
    if not is_sampled.any():
        return pl.Series(found, dtype=pl.List(pl.Float64))
    won = counts.to_numpy()[is_sampled]
    episodes = arms["episodes"].to_numpy()[is_sampled]
    if evidence.stops_early:
        seeds = episodes / (1 if of_one_task else evidence.tasks)
        bounds = betting.bounds_of_counts(seeds * won / episodes, seeds, _TAIL).tolist()
    elif shares_seeds(evidence) and not (of_one_task and evidence.tasks > 1):
        bounds = _by_seed(evidence, arms.filter(is_sampled).select(ARM).rows(), flag)
    else:
        bounds = clopper_pearson(won, episodes).tolist()
    for place, interval in zip(np.flatnonzero(is_sampled).tolist(), bounds, strict=True):
        found[place] = interval
    return pl.Series(found, dtype=pl.List(pl.Float64))


def _by_seed(evidence: Evidence, arms: list[tuple[str, str]], flag: str) -> list[list[float]]:
    (flags,) = gathered(evidence, arms, flag)
    bounds = []
    for arm, row in zip(arms, flags, strict=True):
        units = sampling_of(evidence, *arm).units()
        shares = by_unit(row[: len(units)], units)
        sizes = np.bincount(units).astype(np.float64)
        order = np.lexsort((sizes, shares))
        bounds.append(_bounds(shares[order].tobytes(), sizes[order].tobytes()))
    return bounds


@lru_cache(maxsize=64)
def _bounds(shares: bytes, sizes: bytes) -> list[float]:
    """Many arms have the same shares, as where all succeed."""
    return share_bounds(np.frombuffer(shares), _TAIL, np.frombuffer(sizes))
