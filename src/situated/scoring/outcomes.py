"""The scorer: one of six outcomes for each episode, from its recorded facts and nothing else."""

from typing import Any

import polars as pl

from situated.core.times import Clock
from situated.evidence.format import KEY, TWIN_FACTS
from situated.evidence.reader import Evidence
from situated.scoring.rule import Rule
from situated.scoring.rules import parse_rule

OUTCOMES = ("autonomous", "assisted", "failure", "aborted", "error", "unscored")
SUCCEEDED = pl.col("outcome").is_in(["autonomous", "assisted"])
TRUNCATED = (
    "the environment truncated it before the horizon, which may mean a crash or a time limit. Say which, with "
    'success.truncation = "failure" or "end"'
)
_BLEW_UP = 'To count that against the controller, set success.blow_up = "failure"'


def is_cut_short(rule: Rule) -> pl.Expr:
    """Whether the environment truncated it early, and the rule does not call that an episode's proper end."""
    return pl.col("truncated_early").is_not_null() & (rule.truncation != "end")


def _withheld(rule: Rule) -> pl.Expr:
    """Why the way in which an episode ended leaves its outcome open, or null."""
    reason = pl.col("undecided")
    if rule.blow_up is None:
        reason = reason.fill_null(pl.concat_str("blow_up", pl.lit(f". {_BLEW_UP}")))
    if rule.truncation is None and (rule.needs_whole_episode or rule.limits):
        reason = reason.fill_null(pl.when(pl.col("truncated_early") & rule.verdict()).then(pl.lit(TRUNCATED)))
    return reason


def score(facts: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """`facts` with their outcomes. An `outcome` column that comes with them is thrown away."""
    end, succeeded = pl.col("end"), rule.verdict()
    if rule.truncation == "failure":
        succeeded &= pl.col("truncated_early").is_null()
    facts = facts.with_columns(undecided=_withheld(rule))
    outcome = (
        pl.when((end == "error") | pl.col("reason").is_not_null())
        .then(pl.lit("error"))
        .when(end == "aborted")
        .then(pl.lit("aborted"))
        .when(pl.col("undecided").is_not_null())
        .then(pl.lit("unscored"))
        .when(end == "diverged")
        .then(pl.lit("failure"))
        .when(succeeded.is_null())
        .then(pl.lit("unscored"))
        .when(~succeeded)
        .then(pl.lit("failure"))
        .when(pl.col("interventions") > 0)
        .then(pl.lit("assisted"))
        .otherwise(pl.lit("autonomous"))
    )
    return facts.select(*KEY, outcome.alias("outcome"), pl.exclude(*KEY, "outcome"))


def with_twin_outcome(episodes: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """It is null where there is no twin."""
    if episodes["twin_end"].null_count() == episodes.height:
        return episodes.with_columns(twin_outcome=pl.lit(None, pl.String))
    twins = episodes.select(
        *KEY,
        *(pl.col(f"twin_{name}").alias(name) for name in TWIN_FACTS),
        interventions=pl.lit(0),
        undecided=pl.lit(None, pl.String),
    )
    return episodes.with_columns(
        twin_outcome=pl.when(pl.col("twin_end").is_not_null()).then(score(twins, rule)["outcome"])
    )


def rule_of(evidence: Evidence) -> Rule:
    """The rule under which the evidence was run, with its metrics. A function that they name is not loaded."""

    def named(table: dict[str, Any]) -> dict[str, Any]:
        is_object = isinstance(table.get("entry"), dict)
        return table | {"entry": f"python:{table['entry']['$object']}"} if is_object else table

    metrics = {name: named(table) for name, table in evidence.study.metrics.items()}
    return parse_rule(named(evidence.study.success), metrics, Clock(None))


def rule_keys(evidence: Evidence) -> dict[str, Any]:
    """Equal where success means the same: the rule's keys, with the metrics that it limits."""
    success, metrics = evidence.study.success, evidence.study.metrics
    return success | ({"metrics": {name: metrics[name] for name in success["limits"]}} if "limits" in success else {})
