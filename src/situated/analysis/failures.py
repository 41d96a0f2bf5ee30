"""Failure reports: why an episode ended, how far off it was, and what the controller last saw and did."""

import math

import polars as pl

REPORT_COLUMNS = (
    "controller", "arm", "task", "seed", "episode", "outcome", "end", "why", "steps", "return", "final_error",
    "last_observed", "last_command",
)  # fmt: skip

FAILED = pl.col("outcome").is_in(["failure", "aborted", "error"])

_WORST_FIRST = pl.Enum(["error", "aborted", "failure", "unscored", "assisted", "autonomous"])
_ENDINGS = {
    "horizon": "the horizon was reached",
    "logged": "the log ended",
    "terminated": "the world terminated it",
    "arrived": "it arrived",
    "halted": "the controller halted",
    "aborted": "an alarm came with nobody there to answer it",
    "diverged": "the state was no longer finite",
}


def with_why(episodes: pl.DataFrame) -> pl.DataFrame:
    steps = pl.col("steps")
    after = pl.format("after {} {}", steps, pl.when(steps == 1).then(pl.lit("step")).otherwise(pl.lit("steps")))
    what = pl.coalesce("reason", pl.col("end").replace_strict(_ENDINGS, default=None, return_dtype=pl.String))
    return episodes.with_columns(why=pl.format("{}, {}", after, what))


def failure_reports(episodes: pl.DataFrame) -> pl.DataFrame:
    return with_why(episodes.filter(FAILED)).select(REPORT_COLUMNS)


_BADNESS = {
    "severity": pl.col("outcome").cast(_WORST_FIRST).to_physical(),
    "closeness": -pl.col("final_error").fill_null(math.inf),
    "earned": pl.col("return").fill_null(0.0),
    "task": pl.col("task"),
    "seed": pl.col("seed"),
}


def worst_first(episodes: pl.DataFrame) -> pl.DataFrame:
    """By outcome, then by the largest final error, the lowest return, and the first task and seed."""
    return episodes.sort(_BADNESS.values(), maintain_order=True)


def worst_of_each_arm(episodes: pl.DataFrame) -> pl.DataFrame:
    ranked = episodes.select("controller", "arm", row=pl.int_range(pl.len()), **_BADNESS)
    return episodes[ranked.group_by("controller", "arm").agg(pl.col("row").sort_by(list(_BADNESS)).first())["row"]]
