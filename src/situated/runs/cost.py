"""Estimating the time and the disk space that a run will take, from a few of its episodes."""

import io
import time
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import pick_evenly
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.plan.plan import Plan
from situated.engine.runner import run_episodes
from situated.evidence.format import KEY_COLUMNS
from situated.evidence.reader import Evidence
from situated.runs.sample import MOST_SAMPLED_EPISODES, SAMPLE_BYTES

_MOST_GROUPS_TIMED = 8
"""The most groups of each controller that are timed."""
_GROWTH = 8
"""How many times as large each timed batch is as the one before."""
_ENOUGH_SECONDS = 2.0
"""A batch that takes longer is slow enough that its size no longer matters much."""
_ENOUGH_SECONDS_OF_USER_CODE = 0.25
"""What replaces `_ENOUGH_SECONDS` in a world that runs the user's code."""


class Cost(NamedTuple):
    """What some episodes take."""

    seconds: float
    """Their running time on one core, after start-up."""
    row_bytes: float
    """The size of their rows on disk, without their steps."""


def estimate_cost(plan: Plan) -> Cost:
    """Estimate the cost of all of a plan's episodes, by timing batches of some groups of each controller."""
    total = np.zeros(len(Cost._fields))
    for controller in plan.study.controllers:
        groups = [group for group in plan.groups if group.controller == controller]
        timed = [groups[place] for place in pick_evenly(len(groups), _MOST_GROUPS_TIMED)]
        costs = [_measure_episode_cost(plan, group) for group in timed]
        mean_cost = np.average(costs, axis=0, weights=[len(group.arms) for group in timed])
        total += mean_cost * sum(plan.count_episodes(group) for group in groups)
    return Cost(*total.tolist())


def estimate_step_bytes(trial: Evidence, episodes: int, *, keeps_all: bool, keeps_sample: bool) -> float:
    """Estimate the size on disk of a run's steps.

    Args:
        trial: The evidence of a few of its episodes, with their steps.
        episodes: How many episodes the run has.
        keeps_all: Whether it stores every episode's steps.
        keeps_sample: Whether it otherwise stores those of a sample.
    """
    stored_episodes = sum(rows.n_unique() for rows in trial.read_files("steps", list(KEY_COLUMNS)))
    stored_bytes = sum(file.stat().st_size for file in trial.folder.glob("steps/*"))
    bytes_per_episode = stored_bytes / max(1, stored_episodes)
    if keeps_all:
        return episodes * bytes_per_episode
    if keeps_sample:
        return min(min(episodes, MOST_SAMPLED_EPISODES) * bytes_per_episode, SAMPLE_BYTES)
    return 0.0


def _measure_episode_cost(plan: Plan, group: ArmGroup) -> Cost:
    """Measure the cost of one episode, in batches that grow until one is as large as the run's, or slow enough."""
    largest = min(plan.count_episodes(group), plan.most_lanes(group, keeps_steps=plan.keeps_all_steps))
    enough_seconds = _ENOUGH_SECONDS_OF_USER_CODE if group.spec.runs_user_code else _ENOUGH_SECONDS
    size = 1
    _time_batch(plan, group, size)  # The first batch only warms up.
    while True:
        size = min(largest, _GROWTH * size)
        seconds, rows = _time_batch(plan, group, size)
        if size == largest or seconds > enough_seconds:
            # A file of one row stands for what every file costs, however many rows it has.
            further_bytes = _measure_parquet(rows) - _measure_parquet(rows.head(1))
            return Cost(seconds / size, further_bytes / max(1, size - 1))


def _time_batch(plan: Plan, group: ArmGroup, size: int) -> tuple[float, pl.DataFrame]:
    """Run `size` episodes, spread over a group's arms, tasks and seeds. Give the seconds taken, and their rows."""
    places = np.arange(size)
    # The arms are cut into `size` equal stretches, and each episode takes the middle of one.
    arms = (2 * places + 1) * len(group.arms) // (2 * size)
    tasks = places % group.spec.tasks
    seeds = np.array([plan.seeds[place % len(plan.seeds)] for place in range(size)])
    batch = EpisodeBatch(group, arms, tasks, seeds)
    started = time.perf_counter()
    records = run_episodes(batch, plan.repeatability[group.controller], np.full(size, plan.keeps_all_steps))
    return time.perf_counter() - started, records.episodes


def _measure_parquet(rows: pl.DataFrame) -> int:
    """Count the bytes that some rows take as a Parquet file."""
    buffer = io.BytesIO()
    rows.write_parquet(buffer, compression="lz4")
    return buffer.tell()
