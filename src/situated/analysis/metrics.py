"""How each of a study's metrics is spread over an arm's episodes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.evidence.format import METRIC_VALUES
from situated.evidence.reader import Evidence
from situated.scoring.rule import Rule


def metric_columns(rule: Rule) -> dict[str, pl.Expr]:
    """As users get them. A value that is not known is null too."""
    return {f"metrics.{name}": rule.value_of(name).fill_nan(None) for name in rule.named_metrics}


def values_of_metrics(episodes: pl.DataFrame, evidence: Evidence, count: int) -> pl.DataFrame:
    """A column for each metric, by its number, beside the `arm` as a row of the summary, the task and the seed."""
    values = episodes[METRIC_VALUES].list.to_array(count).to_numpy()
    keys = episodes.select("task", "seed", arm=evidence.position() // evidence.per_arm)
    return keys.with_columns(pl.Series(str(index), values[:, index]) for index in range(count))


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


def spreads(values: pl.DataFrame, arms: pl.DataFrame, names: Sequence[str], *, by_seed: bool) -> pl.Series:
    """For each of the summary's `arms`, each metric's spread, with Student's 95% interval for its mean."""
    values, is_sampled = values.sort("arm", "task", "seed"), (arms["basis"] == "sampled").to_numpy()
    arm, seeds = values["arm"].to_numpy(), values["seed"].to_numpy() if by_seed else None
    found = {name: _spread(values[str(index)].to_numpy(), arm, seeds, is_sampled) for index, name in enumerate(names)}
    return pl.DataFrame(found).to_struct()


def beyond_limits(found: Mapping[str, Mapping[str, Any]], rule: Rule) -> list[str]:
    """The metrics whose limit some episode broke, given the spread of each."""
    return [
        name
        for name, bounds in rule.bounds.items()
        if found[name]["missing"] or not (bounds.admit(found[name]["min"]) and bounds.admit(found[name]["max"]))
    ]
