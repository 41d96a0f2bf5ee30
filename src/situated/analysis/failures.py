"""Failure reports: why an episode ended, how far off it was, and what the controller last saw and did."""

import math
from collections.abc import Iterator

import polars as pl

from situated.analysis.episodes import task_name
from situated.analysis.metrics import metric_columns
from situated.analysis.stacks import has_own_world
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_of
from situated.scoring.rule import Rule

REPORT_COLUMNS = (
    "controller", "arm", "task", "seed", "episode", "outcome", "end", "why", "steps", "return", "final_error",
    "last_observed", "last_command",
)  # fmt: skip

FAILED = pl.col("outcome").is_in(["failure", "aborted", "error"])

_WORST_FIRST = pl.Enum(["error", "aborted", "failure", "unscored", "assisted", "autonomous"])
_ENDINGS = {
    "horizon": "it had run for its full length",
    "logged": "the log ended",
    "terminated": "the world terminated it",
    "arrived": "it arrived",
    "halted": "the controller halted",
    "aborted": "an alarm came with nobody there to answer it",
    "diverged": "the state was no longer finite",
}


def _broken_limits(rule: Rule) -> Iterator[pl.Expr]:
    for name, bounds in rule.bounds.items():
        value = rule.value_of(name)
        words = pl.concat_str(pl.lit(f"{name} was "), value.round_sig_figs(4), pl.lit(f", not {bounds.words()}"))
        is_broken = (pl.col("outcome") == "failure") & (pl.col("end") != "diverged") & ~bounds.met_by(value)
        yield pl.when(is_broken).then(words.fill_null(f"{name} had no value"))


def with_why(episodes: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    steps, dt, rule = pl.col("steps"), evidence.world.dt, rule_of(evidence)
    after = pl.format("after {} {}", steps, pl.when(steps == 1).then(pl.lit("step")).otherwise(pl.lit("steps")))
    if dt and not evidence.log:
        others = [name for name, arm in evidence.declared_arms.items() if has_own_world(arm)]
        timed = pl.format("{} ({} s)", after, (steps * dt).round_sig_figs(4))
        after = pl.when(pl.col("arm").is_in(others)).then(after).otherwise(timed) if others else timed
    endings = _ENDINGS | ({"terminated": "the robot fell"} if evidence.world.is_robot else {})
    truncated = pl.when("truncated_early").then(pl.lit("the environment truncated it"))
    ending = pl.col("end").replace_strict(endings, default=None, return_dtype=pl.String)
    what = pl.coalesce("reason", "blow_up", truncated, ending)
    lack = pl.when(outcome="unscored").then(pl.col("undecided").fill_null("the records lack what the rule needs"))
    words = pl.format("{}, {}", after, what), *_broken_limits(rule), lack
    return episodes.with_columns(why=pl.concat_str(*words, separator="; ", ignore_nulls=True))


def failure_reports(episodes: pl.DataFrame, evidence: Evidence) -> pl.DataFrame:
    rule = rule_of(evidence)
    return with_why(episodes.filter(FAILED), evidence).select(
        *REPORT_COLUMNS, **task_name(evidence), **metric_columns(rule)
    )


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
