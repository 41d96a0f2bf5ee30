"""Twins: each episode that had an intervention, run again with no monitor."""

from dataclasses import replace

import numpy as np
import polars as pl

from situated.engine.loop.batch import EpisodeBatch
from situated.engine.runner import run_episodes
from situated.evidence.format import TWIN_FACTS
from situated.evidence.repeatability import Repeatability


def add_twins(
    batch: EpisodeBatch, episodes: pl.DataFrame, repeatability: Repeatability, most_lanes: int
) -> pl.DataFrame:
    """Run the twins of a batch's `episodes`, and fill in the `twin_` columns of the rows that have one."""
    was_helped = (episodes["interventions"] > 0).to_numpy()
    if not was_helped.any():
        return episodes

    unwatched_arms = [replace(arm, bound_monitor=None) for arm in batch.group.arms]
    unwatched_group = replace(batch.group, arms=unwatched_arms)
    twin_batch = EpisodeBatch(unwatched_group, batch.arms[was_helped], batch.tasks[was_helped], batch.seeds[was_helped])
    keep_steps = np.zeros(len(twin_batch), np.bool_)
    twins = run_episodes(twin_batch, repeatability, keep_steps, most_lanes=most_lanes).episodes

    twin_of_episode = pl.Series(np.cumsum(was_helped) - 1).scatter(np.flatnonzero(~was_helped), None)
    return episodes.with_columns(twins[name].gather(twin_of_episode).alias(f"twin_{name}") for name in TWIN_FACTS)
