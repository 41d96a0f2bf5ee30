"""Twins: each episode that had an intervention, run again with no monitor."""

from dataclasses import replace

import numpy as np
import polars as pl

from situated.engine.loop.batch import EpisodeBatch
from situated.engine.runner import run_episodes
from situated.evidence.format import TWIN_FACTS
from situated.evidence.repeatability import Repeatability


def with_twins(
    batch: EpisodeBatch, episodes: pl.DataFrame, repeatability: Repeatability, most_lanes: int
) -> pl.DataFrame:
    helped = (episodes["interventions"] > 0).to_numpy()
    if not helped.any():
        return episodes
    group = replace(batch.group, arms=[replace(arm, watch=None) for arm in batch.group.arms])
    alone = EpisodeBatch(group, batch.arms[helped], batch.tasks[helped], batch.seeds[helped])
    twins = run_episodes(alone, repeatability, np.zeros(len(alone), np.bool_), most_lanes=most_lanes).episodes
    rows = pl.Series(np.cumsum(helped) - 1).scatter(np.flatnonzero(~helped), None)
    return episodes.with_columns(twins[name].gather(rows).alias(f"twin_{name}") for name in TWIN_FACTS)
