"""How each of a study's metrics is spread over an arm's episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.older import allowances
from situated.analysis.sampling import shares_seeds
from situated.analysis.stats.terms import TAIL_95, Interval
from situated.core.arrays import Floats, Ints, Mask
from situated.core.records import Record, optional
from situated.evidence.format import METRIC_VALUES
from situated.evidence.reader import Evidence
from situated.scoring.metrics.aggregates import Integral
from situated.scoring.outcomes import is_cut_short
from situated.scoring.rule import Rule

METRIC_PREFIX = "metrics."
"""What comes before a metric's name in the name of its column."""
FELL = (pl.col("end") == "terminated") & (pl.col("outcome") == "failure")
"""Whether the world ended an episode, and it failed."""

_NEGLIGIBLE_ERROR = 1e-13
"""A standard error of no more than this share of the mean is taken for rounding, and gives no interval."""
_AVERAGES = ("mean", "median", "interval", "quartiles")


@dataclass(frozen=True, kw_only=True)
class Spread(Record):
    """One metric over an arm's episodes.

    The mean, median, interval and quartiles are None if any episode is `missing` or `cut_off`.
    """

    mean: float | None
    median: float | None
    min: float | None
    """The least value. It is None if no episode has a value, as is `max`."""
    max: float | None
    interval: Interval | None
    """Student's 95% interval for the mean, if the episodes are sampled and their values differ."""
    quartiles: Interval | None
    missing: int
    """The episodes that have no value."""
    cut_off: int | None = optional()
    """The episodes that stopped so soon that their value would flatter them. Older answers did not count these."""


def read_spreads(structs: Mapping[str, Mapping[str, Any]]) -> dict[str, Spread]:
    """Turn one value of the summary's column `metrics` into a record for each metric."""
    return {name: Spread(**struct) for name, struct in structs.items()}


def find_broken_limits(spreads: Mapping[str, Spread], rule: Rule) -> list[str]:
    """Name the metrics whose limit some episode broke. An episode without a value keeps no limit."""
    broken = []
    for name, bounds in rule.bounds.items():
        spread = spreads[name]
        if spread.missing or not (bounds.admit(spread.min) and bounds.admit(spread.max)):
            broken.append(name)
    return broken


def metric_columns(rule: Rule) -> dict[str, pl.Expr]:
    """Give each metric's column as users get it, in which a value that is not known is null too."""
    return {METRIC_PREFIX + name: rule.value_of(name).fill_nan(None) for name in rule.named_metrics}


def is_cut_off(evidence: Evidence, rule: Rule, name: str) -> pl.Expr:
    """Say whether a scored episode stopped so soon that its value of the metric would flatter it."""
    metric = rule.named_metrics[name]
    was_stopped = (pl.col("end") == "aborted") | is_cut_short(rule)
    # A sum of effort or error grows for as long as an episode lasts. What it earned before a fall is its true return.
    if isinstance(metric, Integral) and metric.of != "reward" and allowances.discounts_cut_off_metrics(evidence):
        last_step = metric.stop or evidence.world.horizon
        return was_stopped | (FELL & (pl.col("steps") < last_step))
    return was_stopped


def tabulate_values(episodes: pl.DataFrame, evidence: Evidence, rule: Rule) -> pl.DataFrame:
    """Give what `summarise_metrics` needs of some scored episodes.

    The columns are `task`, `seed`, `arm` as a row of the summary, and two for each metric, named by its number.
    """
    names = list(rule.named_metrics)
    values = episodes[METRIC_VALUES].list.to_array(len(names)).to_numpy()
    cut_off = {_cut_off_column(index): is_cut_off(evidence, rule, name) for index, name in enumerate(names)}
    keys = episodes.select("task", "seed", arm=evidence.position() // evidence.per_arm, **cut_off)
    return keys.with_columns(pl.Series(str(index), values[:, index]) for index in range(len(names)))


def _cut_off_column(index: int) -> str:
    return f"{index} is cut off"


def summarise_metrics(
    values: pl.DataFrame, arms: pl.DataFrame, names: Sequence[str], evidence: Evidence, *, of_one_task: bool
) -> pl.Series:
    """Give the summary's column `metrics`, which has each metric's `Spread` as a struct.

    Args:
        values: The episodes, as `tabulate_values` gives them.
        arms: The summary's rows.
        names: The metrics, in the order of their numbers.
        evidence: The run.
        of_one_task: Whether the episodes are those of a single task.
    """
    values = values.sort("arm", "task", "seed")
    is_sampled = (arms["basis"] == "sampled").to_numpy()
    arm_numbers = values["arm"].to_numpy()
    seeds = _seeds_that_tie(values, evidence, of_one_task=of_one_task)
    spreads = {}
    for index, name in enumerate(names):
        spread = _measure_spread(values[str(index)].to_numpy(), arm_numbers, seeds, is_sampled)
        if allowances.discounts_cut_off_metrics(evidence):
            cut_off = np.bincount(arm_numbers, values[_cut_off_column(index)].to_numpy(), arms.height)
            spread = _withhold_partial_averages(spread, cut_off.astype(np.int64))
        spreads[name] = spread.to_struct()
    return pl.DataFrame(spreads).to_struct()


def _seeds_that_tie(values: pl.DataFrame, evidence: Evidence, *, of_one_task: bool) -> Ints | None:
    """Give each episode's seed if an arm's episodes with one seed count as one observation, and otherwise None."""
    if evidence.log and evidence.log.trials and shares_seeds(evidence):
        return np.array(evidence.log.trials.seeds)
    if evidence.tasks > 1 and not of_one_task and (shares_seeds(evidence) or not evidence.log):
        return values["seed"].to_numpy()
    return None


@np.errstate(all="ignore")
def _measure_spread(values: Floats, arms: Ints, seeds: Ints | None, is_sampled: Mask) -> pl.DataFrame:
    """Give a row of one metric's figures for each arm. The episodes come in the order of their `arms`."""
    from scipy.special import stdtrit

    arm_count = len(is_sampled)
    has_value = ~np.isnan(values)
    missing = np.bincount(arms[~has_value], minlength=arm_count)
    values = values[has_value]
    arms = arms[has_value]
    if seeds is not None:
        seeds = seeds[has_value]

    edges = np.searchsorted(arms, np.arange(arm_count + 1))
    means = np.bincount(arms, values, arm_count) / np.diff(edges)
    errors, freedoms = _standard_errors(values, arms, seeds, means)
    has_interval = is_sampled & (errors > _NEGLIGIBLE_ERROR * np.abs(means))
    half_widths = np.where(has_interval, errors * stdtrit(freedoms, 1 - TAIL_95), np.nan)

    sorted_by_arm = [np.sort(values[first:stop]) for first, stop in pairwise(edges.tolist())]
    ordered = np.concatenate([*sorted_by_arm, [np.nan]])
    figures = {
        "mean": means,
        "median": _quantiles(ordered, edges, 0.5),
        "min": _quantiles(ordered, edges, 0),
        "max": _quantiles(ordered, edges, 1),
        "half_width": half_widths,
        "low": _quantiles(ordered, edges, 0.25),
        "high": _quantiles(ordered, edges, 0.75),
    }
    mean = pl.col("mean")
    half_width = pl.col("half_width")
    return pl.DataFrame(figures, nan_to_null=True).select(
        "mean",
        "median",
        "min",
        "max",
        interval=pl.when(half_width.is_finite()).then(pl.concat_list(mean - half_width, mean + half_width)),
        quartiles=pl.when(pl.col("low").is_not_null()).then(pl.concat_list("low", "high")),
        missing=pl.Series(missing),
    )


def _quantiles(ordered: Floats, edges: Ints, share: float) -> Floats:
    """Interpolate one quantile of each arm's values.

    Args:
        ordered: Each arm's sorted values in turn, and last a NaN, which is what an arm without values gets.
        edges: Where each arm's values begin, and where the last arm's end.
        share: Which quantile, from 0 to 1.
    """
    sizes = np.diff(edges)
    place = np.where(sizes > 0, edges[:-1] + share * (sizes - 1), len(ordered) - 1)
    low = ordered[np.floor(place).astype(int)]
    high = ordered[np.ceil(place).astype(int)]
    return np.asarray(np.where(low == high, low, low * (1 - place % 1) + high * (place % 1)))


def _standard_errors(values: Floats, arms: Ints, seeds: Ints | None, means: Floats) -> tuple[Floats, Ints]:
    """Give the standard error of each arm's mean, and its degrees of freedom.

    An arm's episodes with one of the `seeds` count as one observation.
    """
    residuals = values - means[arms]
    episodes = np.bincount(arms, minlength=len(means))
    if seeds is not None:
        by_episode = pl.DataFrame({"arm": arms, "seed": seeds, "residual": residuals})
        by_seed = by_episode.group_by("arm", "seed", maintain_order=True).sum()
        arms = by_seed["arm"].to_numpy()
        residuals = by_seed["residual"].to_numpy()
    observations = np.bincount(arms, minlength=len(means))
    squares = np.bincount(arms, residuals**2, len(means)) * observations / (observations - 1)
    return np.sqrt(squares) / episodes, observations - 1


def _withhold_partial_averages(spread: pl.DataFrame, cut_off: Ints) -> pl.DataFrame:
    """Add the column `cut_off`, and make null the averages of each arm that lacks some episode's whole value.

    The episodes that ran to the end and had a value are no fair sample of the rest.
    """
    is_whole = (pl.col("missing") == 0) & (pl.col("cut_off") == 0)
    spread = spread.with_columns(cut_off=pl.Series(cut_off))
    return spread.with_columns(pl.when(is_whole).then(name).alias(name) for name in _AVERAGES)
