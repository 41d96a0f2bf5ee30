"""The facts of episodes as they follow from their steps."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints
from situated.evidence.digests import fold_rows
from situated.evidence.format import FACTS, KEY


def matrix(column: pl.Series) -> Floats:
    """A row for each list. Whatever is missing is NaN."""
    lengths = column.list.len()
    width = int(lengths.to_frame().max().item() or 0)
    if width and not column.has_nulls() and lengths.min() == width:
        return np.asarray(column.explode().to_numpy(writable=True).reshape(-1, width))
    channels = [column.list.get(place, null_on_oob=True).to_numpy() for place in range(width)]
    return np.stack(channels, axis=1) if channels else np.empty((len(column), 0))


def numbered(steps: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """The steps of the `episodes`, in their order, each with its episode's row number as `row`."""
    return steps.join(episodes.select(*KEY, row=pl.int_range(pl.len())), on=list(KEY)).sort("row", "step")


def _digests(steps: pl.DataFrame) -> dict[str, pl.Series]:
    is_first = steps["row"].is_first_distinct().to_numpy()
    owners: Ints = np.cumsum(is_first) - 1
    moved = steps["stepped"].to_numpy()
    physical, tokens = np.zeros((2, is_first.sum()), np.uint64)
    fold_rows(physical, owners[is_first], matrix(steps["state"].filter(is_first)))
    fold_rows(physical, owners[moved], matrix(steps["next_state"].filter(moved)))
    fold_rows(tokens, owners, matrix(steps["command"]))
    return {"physical_digest": pl.Series(physical), "token_digest": pl.Series(tokens)}


def facts_of(steps: pl.DataFrame) -> pl.DataFrame:
    """For `numbered` steps, a row for each episode with the facts that do not depend on a success rule."""
    alarm, step, reward = pl.col("alarm"), pl.col("step"), pl.col("reward")
    nuisance = alarm & ~pl.col("explained")
    is_told_apart = ~pl.col("explained").has_nulls()  # a log may not say when there were disturbances
    facts = steps.group_by("row", maintain_order=True).agg(
        pl.when(reward.null_count() == 0)
        .then(reward.cum_sum().last())
        .alias("return"),  # summed in order, as it was run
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
    facts = facts.with_columns(**_digests(steps))
    return facts.cast({name: FACTS[name] for name in facts.columns if name in FACTS})


def overlaid(episodes: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """`episodes`, with the columns of `facts` replaced in the rows that `facts` names."""
    places = np.arange(episodes.height)
    places[facts["row"].to_numpy()] = episodes.height + np.arange(facts.height)
    names = [name for name in facts.columns if name != "row"]
    return episodes.with_columns(
        pl.concat([episodes[name], facts[name].cast(episodes[name].dtype)]).gather(places) for name in names
    )


def split_steps(episodes: pl.DataFrame, steps: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Episode by episode, if `steps` has all of theirs in order."""
    return (
        steps.slice(stop - count, count)
        for count, stop in episodes.select("steps", stop=pl.col("steps").cum_sum()).rows()
    )
