"""Telling whether batched code that depends on its batch mixes episodes, or only rounds differently.

Code mixes episodes if one episode's values leak into another's, as when it normalises over the batch.
"""

import numpy as np
import polars as pl

from situated.core.arrays import Floats, pick_evenly
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.runner import run_episodes
from situated.evidence.format import KEY_COLUMNS, SIGNALS
from situated.evidence.repeatability import Repeatability

_ROUNDING = 1e-4
"""The relative error, against a signal's peak magnitude, by which single-precision sums may differ."""
_LANES_COMPARED = 3


def mixes_episodes(batch: EpisodeBatch, repeatability: Repeatability, horizon: int | None = None) -> bool:
    """Say whether any of a few episodes differs by more than rounding when it runs alone, and not in its batch."""
    lanes = pick_evenly(len(batch), _LANES_COMPARED)
    keep_steps = np.isin(np.arange(len(batch)), lanes)
    in_batch = run_episodes(batch, repeatability, keep_steps, horizon=horizon).steps
    for lane in lanes:
        alone = run_episodes(batch[lane : lane + 1], repeatability, np.ones(1, np.bool_), horizon=horizon).steps
        same_episode = in_batch.join(alone.head(1), on=list(KEY_COLUMNS), how="semi", maintain_order="left")
        if _differs_beyond_rounding(alone, same_episode):
            return True
    return False


def _differs_beyond_rounding(alone: pl.DataFrame, in_batch: pl.DataFrame) -> bool:
    """Compare two step tables of one episode.

    Rounding errors may grow as an episode goes on, so only the first step at which the two differ is judged.
    """
    steps = min(alone.height, in_batch.height)
    if not steps:
        return False
    by_signal = [_relative_differences(alone[name].head(steps), in_batch[name].head(steps)) for name in SIGNALS]
    by_step = np.max(by_signal, axis=0)
    if not by_step.any():
        return False
    first_difference = by_step[by_step > 0][0]
    return bool(first_difference > _ROUNDING)


def _relative_differences(first_column: pl.Series, second_column: pl.Series) -> Floats:
    """Give each step's largest difference between two records of a signal, relative to the signal's peak."""
    first = _as_finite_matrix(first_column)
    second = _as_finite_matrix(second_column)
    size = max(np.abs(first).max(initial=0.0), np.abs(second).max(initial=0.0))
    if not size:
        size = 1.0
    differences: Floats = np.abs(first - second).max(axis=1, initial=0.0) / size
    return differences


def _as_finite_matrix(column: pl.Series) -> Floats:
    """Turn a column of lists into an array of shape (steps, channels)."""
    matrix: Floats = column.explode().to_numpy().reshape(len(column), -1)
    return np.nan_to_num(matrix)
