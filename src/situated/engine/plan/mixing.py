"""Whether batched code that depends on its batch mixes episodes, or only rounds otherwise."""

import numpy as np
import polars as pl

from situated.core.arrays import evenly
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.runner import run_episodes
from situated.evidence.format import KEY, SIGNALS
from situated.evidence.repeatability import Repeatability

_ROUNDING = 1e-4
"""The share of a signal's size by which sums of single precision may differ."""
_LANES_COMPARED = 3


def _parts_at_once(alone: pl.DataFrame, in_company: pl.DataFrame) -> bool:
    """Rounding may grow as an episode goes on, so only the first step at which two records differ tells."""
    steps = min(alone.height, in_company.height)
    shares = [np.zeros(steps)]
    for name in SIGNALS if steps else ():
        first, second = (rows[name].head(steps).explode().to_numpy().reshape(steps, -1) for rows in (alone, in_company))
        first, second = np.nan_to_num(first), np.nan_to_num(second)
        size = max(np.abs(first).max(initial=0.0), np.abs(second).max(initial=0.0)) or 1.0
        shares.append(np.abs(first - second).max(axis=1, initial=0.0) / size)
    by_step = np.max(shares, axis=0)
    return bool(by_step.any() and by_step[by_step > 0][0] > _ROUNDING)


def mixes_episodes(batch: EpisodeBatch, repeatability: Repeatability, horizon: int | None = None) -> bool:
    lanes = evenly(len(batch), _LANES_COMPARED)
    kept = np.isin(np.arange(len(batch)), lanes)
    in_company = run_episodes(batch, repeatability, kept, horizon=horizon).steps
    for lane in lanes:
        alone = run_episodes(batch[lane : lane + 1], repeatability, np.ones(1, np.bool_), horizon=horizon).steps
        same_episode = in_company.join(alone.head(1), on=list(KEY), how="semi", maintain_order="left")
        if _parts_at_once(alone, same_episode):
            return True
    return False
