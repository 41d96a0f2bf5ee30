"""Twins: each episode that had an intervention, run again with no monitor."""

from dataclasses import replace

import numpy as np
import polars as pl

from situated.engine.loop.batch import Batch
from situated.engine.repeatability import Habits
from situated.engine.runner import run_episodes
from situated.evidence.format import TWIN_FACTS


def with_twins(batch: Batch, episodes: pl.DataFrame, habits: Habits, most_lanes: int) -> pl.DataFrame:
    helped = (episodes["interventions"] > 0).to_numpy()
    if not helped.any():
        return episodes
    rig = replace(batch.rig, arms=[replace(wiring, watch=None) for wiring in batch.rig.arms])
    alone = Batch(rig, batch.arms[helped], batch.tasks[helped], batch.seeds[helped])
    twins = run_episodes(alone, habits, np.zeros(len(alone), np.bool_), most_lanes=most_lanes).episodes
    rows = pl.Series(np.cumsum(helped) - 1).scatter(np.flatnonzero(~helped), None)
    return episodes.with_columns(twins[name].gather(rows).alias(f"twin_{name}") for name in TWIN_FACTS)
