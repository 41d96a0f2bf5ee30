"""How each of a study's metrics is spread over an arm's episodes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.sampling import shares_seeds
from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.format import METRIC_VALUES
from situated.evidence.reader import Evidence
from situated.scoring.metrics.aggregates import Integral
from situated.scoring.outcomes import is_cut_short
from situated.scoring.rule import Rule

FELL = (pl.col("end") == "terminated") & (pl.col("outcome") == "failure")
"""The world ended it, and it failed."""


def metric_columns(rule: Rule) -> dict[str, pl.Expr]:
    """As users get them. A value that is not known is null too."""
    return {f"metrics.{name}": rule.value_of(name).fill_nan(None) for name in rule.named_metrics}


def is_cut_off(evidence: Evidence, rule: Rule, name: str) -> pl.Expr:
    """Whether a scored episode stopped so soon that its value of the metric would flatter it."""
    metric = rule.named_metrics[name]
    was_stopped = (pl.col("end") == "aborted") | is_cut_short(rule)
    # A sum of effort or error grows for as long as an episode lasts. What it earned before a fall is its true return.
    if not isinstance(metric, Integral) or metric.of == "reward" or evidence.keeps_its_old_answer:
        return was_stopped
    return was_stopped | (FELL & (pl.col("steps") < (metric.stop or evidence.world.horizon)))


def values_of_metrics(episodes: pl.DataFrame, evidence: Evidence, rule: Rule) -> pl.DataFrame:
    """Two columns for each metric, by its number, beside the `arm` as a row of the summary, the task and the seed."""
    names = list(rule.named_metrics)
    values = episodes[METRIC_VALUES].list.to_array(len(names)).to_numpy()
    cut_off = {f"{index} is cut off": is_cut_off(evidence, rule, name) for index, name in enumerate(names)}
    keys = episodes.select("task", "seed", arm=evidence.position() // evidence.per_arm, **cut_off)
    return keys.with_columns(pl.Series(str(index), values[:, index]) for index in range(len(names)))


def _standard_errors(values: Floats, arms: Ints, seeds: Ints | None, means: Floats) -> tuple[Floats, Ints]:
    """Of each arm's mean, with its degrees of freedom. The tasks of one of the `seeds` count as one observation."""
    residuals, counts = values - means[arms], np.bincount(arms, minlength=len(means))
    if seeds is not None:
        sums = (
            pl.DataFrame({"arm": arms, "seed": seeds, "sum": residuals})
            .group_by("arm", "seed", maintain_order=True)
            .sum()
        )
        arms, residuals = sums["arm"].to_numpy(), sums["sum"].to_numpy()
    observations = np.bincount(arms, minlength=len(means))
    squares = np.bincount(arms, residuals**2, len(means)) * observations / (observations - 1)
    return np.sqrt(squares) / counts, observations - 1


@np.errstate(all="ignore")
def _spread(values: Floats, arms: Ints, seeds: Ints | None, is_sampled: Mask) -> pl.Series:
    """One metric's, for each arm. The episodes come by arm."""
    from scipy.special import stdtrit

    has_value, count = ~np.isnan(values), len(is_sampled)
    missing = np.bincount(arms[~has_value], minlength=count)
    values, arms, seeds = values[has_value], arms[has_value], None if seeds is None else seeds[has_value]
    edges = np.searchsorted(arms, np.arange(count + 1))
    means = np.bincount(arms, values, count) / np.diff(edges)
    errors, freedom = _standard_errors(values, arms, seeds, means)
    halves = np.where(is_sampled & (errors > 1e-13 * np.abs(means)), errors * stdtrit(freedom, 0.975), np.nan)
    ordered = np.concatenate([*(np.sort(values[first:stop]) for first, stop in pairwise(edges.tolist())), [np.nan]])

    def quantile(share: float) -> Floats:
        place = np.where(edges[1:] > edges[:-1], edges[:-1] + share * (np.diff(edges) - 1), len(values))
        low, high = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
        return np.asarray(np.where(low == high, low, low * (1 - place % 1) + high * (place % 1)))

    figures = {"mean": means, "median": quantile(0.5), "min": quantile(0), "max": quantile(1), "half": halves}
    rows = pl.DataFrame(figures | {"low": quantile(0.25), "high": quantile(0.75)}, nan_to_null=True)
    mean, half = pl.col("mean"), pl.col("half")
    return rows.select(
        "mean", "median", "min", "max",
        interval=pl.when(half.is_finite()).then(pl.concat_list(mean - half, mean + half)),
        quartiles=pl.when(pl.col("low").is_not_null()).then(pl.concat_list("low", "high")),
        missing=pl.Series(missing),
    ).to_struct()  # fmt: skip


def spreads(
    values: pl.DataFrame, arms: pl.DataFrame, names: Sequence[str], evidence: Evidence, *, of_one_task: bool
) -> pl.Series:
    """For each of the summary's `arms`, each metric's spread, with Student's 95% interval for its mean."""
    values = values.sort("arm", "task", "seed")
    is_sampled = (arms["basis"] == "sampled").to_numpy()
    rows = values["arm"].to_numpy()
    seeds = None
    if evidence.log and evidence.log.trials and shares_seeds(evidence):
        seeds = np.array(evidence.log.trials.seeds)
    elif evidence.tasks > 1 and not of_one_task and (shares_seeds(evidence) or not evidence.log):
        seeds = values["seed"].to_numpy()
    found = {}
    for index, name in enumerate(names):
        found[name] = _spread(values[str(index)].to_numpy(), rows, seeds, is_sampled)
        if not evidence.keeps_its_old_answer:
            cut_off = np.bincount(rows, values[f"{index} is cut off"].to_numpy(), arms.height).astype(np.int64)
            found[name] = _of_whole_arms(found[name], cut_off)
    return pl.DataFrame(found).to_struct()


def _of_whole_arms(spread: pl.Series, cut_off: Ints) -> pl.Series:
    """The episodes that ran to the end and had a value are no fair sample, so where any did not there is no average."""
    is_whole = (pl.col("missing") == 0) & (pl.col("cut_off") == 0)
    rows = spread.struct.unnest().with_columns(cut_off=pl.Series(cut_off))
    averages = (pl.when(is_whole).then(name).alias(name) for name in ("mean", "median", "interval", "quartiles"))
    return rows.with_columns(averages).to_struct()


def beyond_limits(found: Mapping[str, Mapping[str, Any]], rule: Rule) -> list[str]:
    """The metrics whose limit some episode broke, given the spread of each."""
    return [
        name
        for name, bounds in rule.bounds.items()
        if found[name]["missing"] or not (bounds.admit(found[name]["min"]) and bounds.admit(found[name]["max"]))
    ]
