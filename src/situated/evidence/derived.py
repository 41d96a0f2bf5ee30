"""The facts of episodes as they follow from their steps.

Steps are numbered once `number_steps` has given each the column `row`, which is its episode's row number.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.evidence.digests import fold_rows
from situated.evidence.format import FACTS, KEY_COLUMNS


def to_matrix(column: pl.Series) -> Floats:
    """Turn a column of lists into an array of shape (rows, longest list). Whatever is missing is NaN."""
    lengths = column.list.len()
    width = int(lengths.to_frame().max().item() or 0)
    if width == 0:
        return np.empty((len(column), 0))
    if not column.has_nulls() and lengths.min() == width:
        return np.asarray(column.explode().to_numpy(writable=True).reshape(-1, width))
    channels = [column.list.get(place, null_on_oob=True).to_numpy() for place in range(width)]
    return np.stack(channels, axis=1)


def number_steps(steps: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """Keep the steps of the `episodes`, in their order, and give each its episode's row number as `row`."""
    row_numbers = episodes.select(*KEY_COLUMNS, row=pl.int_range(pl.len()))
    return steps.join(row_numbers, on=list(KEY_COLUMNS)).sort("row", "step")


def _compute_digests(steps: pl.DataFrame) -> dict[str, pl.Series]:
    """Compute each episode's digests of its states and of its commands, as the loop does."""
    is_first = steps["row"].is_first_distinct().to_numpy()
    episode_of_step: Ints = np.cumsum(is_first) - 1
    stepped = steps["stepped"].to_numpy()
    physical = np.zeros(is_first.sum(), np.uint64)
    fold_rows(physical, episode_of_step[is_first], to_matrix(steps["state"].filter(is_first)))
    fold_rows(physical, episode_of_step[stepped], to_matrix(steps["next_state"].filter(stepped)))
    tokens = np.zeros(is_first.sum(), np.uint64)
    fold_rows(tokens, episode_of_step, to_matrix(steps["command"]))
    return {"physical_digest": pl.Series(physical), "token_digest": pl.Series(tokens)}


def derive_facts(steps: pl.DataFrame) -> pl.DataFrame:
    """Derive from numbered steps one row for each episode, with its `row` and the facts that need no success rule."""
    alarm = pl.col("alarm")
    step = pl.col("step")
    reward = pl.col("reward")
    nuisance = alarm & ~pl.col("explained")
    is_told_apart = ~pl.col("explained").has_nulls()  # A log may not say when there were disturbances.
    total_reward = reward.cum_sum().last()  # It is summed in order, as it was run.
    facts = steps.group_by("row", maintain_order=True).agg(
        pl.when(reward.null_count() == 0).then(total_reward).alias("return"),
        steps=pl.len(),
        alarms=alarm.sum(),
        explained_alarms=pl.when(is_told_apart).then(pl.col("explained").sum()),
        nuisance_alarms=pl.when(is_told_apart).then(nuisance.sum()),
        interventions=pl.col("began").sum(),
        helped_steps=pl.col("intervened").sum(),
        peak_score=pl.col("score").fill_nan(None).max(),
        first_alarm=step.filter(alarm).min(),
        first_nuisance=step.filter(nuisance).min(),
        last_observed=pl.col("observed").last(),
        last_command=pl.col("command").last(),
        final_state=pl.col("next_state").last(),
        target=pl.col("target").last(),
    )
    facts = facts.with_columns(**_compute_digests(steps))
    return facts.cast({name: FACTS[name] for name in facts.columns if name in FACTS})


def overlay_facts(episodes: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """Copy the columns of `facts` over those of `episodes`, in the rows that the column `row` of `facts` names."""
    # The new values are put after the old ones, and each row then picks its own from the two.
    picks = np.arange(episodes.height)
    picks[facts["row"].to_numpy()] = episodes.height + np.arange(facts.height)
    columns = []
    for name in facts.columns:
        if name != "row":
            old_and_new = pl.concat([episodes[name], facts[name].cast(episodes[name].dtype)])
            columns.append(old_and_new.gather(picks))
    return episodes.with_columns(columns)


def split_steps(episodes: pl.DataFrame, steps: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut `steps` into one frame for each of the `episodes`. `steps` must have all of their steps, in order."""
    counts_and_stops = episodes.select("steps", stop=pl.col("steps").cum_sum()).rows()
    return (steps.slice(stop - count, count) for count, stop in counts_and_stops)
