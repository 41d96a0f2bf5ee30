"""How each of a study's metrics is spread over an arm's episodes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from situated.evidence.reader import Evidence
from situated.scoring.rule import Rule

_SPREAD = pl.Struct(
    {
        **dict.fromkeys(("mean", "median", "min", "max"), pl.Float64),
        **dict.fromkeys(("interval", "quartiles"), pl.List(pl.Float64)),
        "missing": pl.Int64,
    }
)


def metric_columns(rule: Rule) -> dict[str, pl.Expr]:
    """As users get them. A value that is not known is null too."""
    return {f"metrics.{name}": rule.value_of(name).fill_nan(None) for name in rule.named_metrics}


def values_of_metrics(episodes: pl.DataFrame, evidence: Evidence, rule: Rule) -> pl.DataFrame:
    """A column for each metric, by its number, beside the `arm` as a row of the summary, the task and the seed."""
    values = {str(index): value for index, value in enumerate(metric_columns(rule).values())}
    return episodes.select("task", "seed", arm=evidence.position() // evidence.per_arm, **values)


def _spread(value: pl.Expr) -> pl.Expr:
    quartiles = pl.concat_list(value.quantile(share, "linear") for share in (0.25, 0.75))
    return pl.struct(
        mean=value.mean(), median=value.median(), min=value.min(), max=value.max(), missing=value.null_count(),
        quartiles=quartiles.first(),
    )  # fmt: skip


def _errors(values: pl.DataFrame, column: str, *, by_seed: bool) -> dict[Any, tuple[float, int]]:
    """The standard error of each arm's mean, and its degrees of freedom. The tasks of one seed may share draws."""
    value = pl.col(column)
    if by_seed:
        sums = values.group_by("arm", "seed").agg(value.sum(), count=value.count()).filter(pl.col("count") > 0)
        count, seeds = pl.col("count").sum(), pl.len()
        variance = ((value - pl.col("count") * value.sum() / count) ** 2).sum() / count**2 * seeds / (seeds - 1)
        errors = sums.group_by("arm").agg(error=variance.sqrt(), freedom=seeds - 1)
    else:
        errors = values.group_by("arm").agg(
            error=value.std() / value.count().sqrt(), freedom=value.count().cast(int) - 1
        )
    return {arm: (error, freedom) for arm, error, freedom in errors.rows()}


def spreads(values: pl.DataFrame, arms: pl.DataFrame, names: Sequence[str], *, by_seed: bool) -> pl.Series:
    """For each of the summary's `arms`, each metric's spread, with Student's 95% interval for its mean."""
    from scipy.special import stdtrit

    nothing = dict.fromkeys(("mean", "median", "min", "max", "interval", "quartiles")) | {"missing": 0}
    found = [{name: dict(nothing) for name in names} for _ in range(arms.height)]
    is_sampled = (arms["basis"] == "sampled").to_list()
    for index, name in enumerate(names):
        errors = _errors(values, str(index), by_seed=by_seed)
        for arm, spread in values.group_by("arm").agg(spread=_spread(pl.col(str(index)))).rows():
            error, freedom = errors.get(arm, (math.nan, 0))
            if spread["mean"] is None:
                spread["quartiles"] = None
            elif is_sampled[arm] and freedom > 0 and math.isfinite(error) and error > 1e-13 * abs(spread["mean"]):
                half = error * float(stdtrit(freedom, 0.975))
                spread["interval"] = [spread["mean"] - half, spread["mean"] + half]
            found[arm][name] |= spread
    return pl.Series(found, dtype=pl.Struct(dict.fromkeys(names, _SPREAD)))


def beyond_limits(found: Mapping[str, Mapping[str, Any]], rule: Rule) -> list[str]:
    """The metrics whose limit some episode broke, given the spread of each."""
    return [
        name
        for name, bounds in rule.bounds.items()
        if found[name]["missing"] or not (bounds.admit(found[name]["min"]) and bounds.admit(found[name]["max"]))
    ]
