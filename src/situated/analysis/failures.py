"""Failure reports: why an episode ended, how far off it was, and what the controller last saw and did."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator

from situated.analysis.episodes import task_name_column
from situated.analysis.metrics import METRIC_PREFIX, metric_columns
from situated.analysis.stacks import has_own_world
from situated.core.records import Record, inline, keyed, optional
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule
from situated.scoring.rule import Rule

FAILED = pl.col("outcome").is_in(["failure", "aborted", "error"])
"""Whether an episode gets a failure report."""

_REPORT_COLUMNS = (
    "controller",
    "arm",
    "task",
    "seed",
    "episode",
    "outcome",
    "end",
    "why",
    "steps",
    "return",
    "final_error",
    "last_observed",
    "last_command",
)
_SIGNIFICANT_FIGURES = 4
_ENDINGS = {
    "horizon": "it had run for its full length",
    "logged": "the log ended",
    "terminated": "the world terminated it",
    "arrived": "it arrived",
    "halted": "the controller halted",
    "aborted": "an alarm came with nobody there to answer it",
    "diverged": "the state was no longer finite",
}
_WORST_FIRST = pl.Enum(["error", "aborted", "failure", "unscored", "assisted", "autonomous"])
_BADNESS = {
    "severity": pl.col("outcome").cast(_WORST_FIRST).to_physical(),
    "closeness": -pl.col("final_error").fill_null(math.inf),
    "earned": pl.col("return").fill_null(0.0),
    "task": pl.col("task"),
    "seed": pl.col("seed"),
}
"""The keys by which the worst episode sorts first."""


def _pick_metric_columns(columns: Mapping[str, Any]) -> dict[str, float | None]:
    return {name: value for name, value in columns.items() if name.startswith(METRIC_PREFIX)}


@dataclass(frozen=True, kw_only=True)
class EpisodeReport(Record):
    """How one episode ended."""

    controller: str
    arm: str
    task: int
    seed: int
    episode: str | None
    """Its name in a log."""
    outcome: str
    end: str
    why: str | None
    """How it ended and which limits it broke, in words."""
    steps: int
    episode_return: float | None = keyed("return")
    final_error: float | None
    last_observed: list[float] | None
    last_command: list[float] | None
    task_name: str | None = optional()
    metrics: Annotated[dict[str, float | None], BeforeValidator(_pick_metric_columns)] = inline()
    """By the name of the column, which is `metrics.NAME`."""


def read_reports(reports: pl.DataFrame) -> list[EpisodeReport]:
    """Turn the rows of `tabulate_reports` or `tabulate_failures` into records."""
    metrics = [name for name in reports.columns if name.startswith(METRIC_PREFIX)]
    records = []
    for row in reports.rename({"return": "episode_return"}).iter_rows(named=True):
        values = {name: row.pop(name) for name in metrics}
        records.append(EpisodeReport(**row, metrics=values))
    return records


def tabulate_reports(episodes: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Give a row with the columns of an `EpisodeReport` for each scored episode."""
    explained = add_why(episodes, evidence)
    return explained.select(*_REPORT_COLUMNS, **task_name_column(evidence), **metric_columns(read_rule(evidence)))


def tabulate_failures(episodes: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Give a report for each scored episode that failed, was aborted or ended in error."""
    return tabulate_reports(episodes.filter(FAILED), evidence)


def add_why(episodes: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    """Add the column `why` to scored episodes: when and how each ended, the limits it broke, and what it lacks."""
    ending = pl.format("{}, {}", _describe_length(evidence), _describe_ending(evidence))
    broken_limits = _describe_broken_limits(read_rule(evidence))
    lack = pl.when(outcome="unscored").then(pl.col("undecided").fill_null("the records lack what the rule needs"))
    return episodes.with_columns(why=pl.concat_str(ending, *broken_limits, lack, separator="; ", ignore_nulls=True))


def _describe_length(evidence: Evidence) -> pl.Expr:
    """Say how long an episode lasted, as in "after 12 steps (0.24 s)". The time is left out where it is in doubt."""
    steps = pl.col("steps")
    unit = pl.when(steps == 1).then(pl.lit("step")).otherwise(pl.lit("steps"))
    in_steps = pl.format("after {} {}", steps, unit)
    dt = evidence.world.dt
    if not dt or evidence.log:
        return in_steps
    with_time = pl.format("{} ({} s)", in_steps, (steps * dt).round_sig_figs(_SIGNIFICANT_FIGURES))
    if in_other_worlds := [name for name, arm in evidence.declared_arms.items() if has_own_world(arm)]:
        return pl.when(pl.col("arm").is_in(in_other_worlds)).then(in_steps).otherwise(with_time)
    return with_time


def _describe_ending(evidence: Evidence) -> pl.Expr:
    endings = dict(_ENDINGS)
    if evidence.world.is_robot:
        endings["terminated"] = "the robot fell"
    truncation = pl.when("truncated_early").then(pl.lit("the environment truncated it"))
    ordinary = pl.col("end").replace_strict(endings, default=None, return_dtype=pl.String)
    return pl.coalesce("reason", "blow_up", truncation, ordinary)


def _describe_broken_limits(rule: Rule) -> Iterator[pl.Expr]:
    """Give words for each of the rule's limits, which are null unless an episode failed and broke that limit."""
    for name, bounds in rule.bounds.items():
        value = rule.value_of(name)
        rounded = value.round_sig_figs(_SIGNIFICANT_FIGURES)
        words = pl.concat_str(pl.lit(f"{name} was "), rounded, pl.lit(f", not {bounds.describe()}"))
        is_broken = (pl.col("outcome") == "failure") & (pl.col("end") != "diverged") & ~bounds.met_by(value)
        yield pl.when(is_broken).then(words.fill_null(f"{name} had no value"))


def sort_worst_first(episodes: pl.DataFrame) -> pl.DataFrame:
    """Sort by outcome, then by the largest final error, the lowest return, and the first task and seed."""
    return episodes.sort(_BADNESS.values(), maintain_order=True)


def worst_of_each_arm(episodes: pl.DataFrame) -> pl.DataFrame:
    """Keep the episode of each controller and arm that `sort_worst_first` would put first."""
    ranked = episodes.select("controller", "arm", row=pl.int_range(pl.len()), **_BADNESS)
    worst = ranked.group_by("controller", "arm").agg(pl.col("row").sort_by(list(_BADNESS)).first())
    return episodes[worst["row"]]
