"""The scorer: one of six outcomes for each episode, from its recorded facts and nothing else."""

from typing import Any

import polars as pl

from situated.core.times import Clock
from situated.evidence.format import KEY_COLUMNS, TWIN_FACTS
from situated.evidence.manifest import Manifest
from situated.evidence.reader import Evidence
from situated.scoring.rule import Rule
from situated.scoring.rules import parse_rule

OUTCOMES = ("autonomous", "assisted", "failure", "aborted", "error", "unscored")

SUCCEEDED = pl.col("outcome").is_in(["autonomous", "assisted"])
"""Whether a scored episode succeeded, with help or without."""

TRUNCATED = (
    "the environment truncated it before the horizon, which may mean a crash or a time limit. Say which, with "
    'success.truncation = "failure" or "end"'
)
"""Why a success is withheld from an episode that was cut short."""

_BLOW_UP_REMEDY = 'To count that against the controller, set success.blow_up = "failure"'

StoredTable = dict[str, Any]
"""The table of a rule or a metric, as evidence stores it."""


def is_cut_short(rule: Rule) -> pl.Expr:
    """Whether the environment truncated an episode early, and the rule does not call that its proper end."""
    return pl.col("truncated_early").is_not_null() & (rule.truncation != "end")


def _explain_undecided(rule: Rule) -> pl.Expr:
    """Give why an episode's outcome is open, or null. A recorded reason comes before any that its ending gives."""
    reason = pl.col("undecided")
    if rule.blow_up is None:
        blow_up_reason = pl.concat_str("blow_up", pl.lit(f". {_BLOW_UP_REMEDY}"))
        reason = reason.fill_null(blow_up_reason)
    if rule.truncation is None and (rule.needs_whole_episode or rule.limits):
        is_truncated_success = pl.col("truncated_early") & rule.verdict()
        reason = reason.fill_null(pl.when(is_truncated_success).then(pl.lit(TRUNCATED)))
    return reason


def score(facts: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """Give the episodes' facts with an `outcome` column after their keys, and with why any is `undecided`.

    An `outcome` column that comes with the facts is thrown away.
    """
    end = pl.col("end")
    succeeded = rule.verdict()
    if rule.truncation == "failure":
        succeeded &= pl.col("truncated_early").is_null()
    facts = facts.with_columns(undecided=_explain_undecided(rule))
    # The first case that holds gives the outcome.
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
    return facts.select(*KEY_COLUMNS, outcome.alias("outcome"), pl.exclude(*KEY_COLUMNS, "outcome"))


def with_twin_outcome(episodes: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """Add `twin_outcome`: the outcome of the same episode with no monitor. It is null where there is no twin."""
    if episodes["twin_end"].null_count() == episodes.height:
        return episodes.with_columns(twin_outcome=pl.lit(None, pl.String))
    twin_facts = [pl.col(f"twin_{name}").alias(name) for name in TWIN_FACTS]
    twins = episodes.select(*KEY_COLUMNS, *twin_facts, interventions=pl.lit(0), undecided=pl.lit(None, pl.String))
    outcomes = score(twins, rule)["outcome"]
    has_twin = pl.col("twin_end").is_not_null()
    return episodes.with_columns(twin_outcome=pl.when(has_twin).then(outcomes))


def _with_entry_as_text(table: StoredTable) -> StoredTable:
    """Give an `entry` that was a Python object a name that passes validation. Evidence holds only a note of it."""
    entry = table.get("entry")
    if not isinstance(entry, dict):
        return table
    return table | {"entry": f"python:{entry['$object']}"}


def read_rule(evidence: Evidence) -> Rule:
    """Give the rule under which the evidence was run, with its metrics. A function that they name is not loaded."""
    success = _with_entry_as_text(evidence.study.success)
    metrics = {name: _with_entry_as_text(table) for name, table in evidence.study.metrics.items()}
    return parse_rule(success, metrics, Clock(None))


def rule_keys(evidence: Evidence | Manifest) -> StoredTable:
    """Give the rule's keys, with the metrics that it limits. They are equal where success means the same."""
    keys = dict(evidence.study.success)
    if "limits" in keys:
        keys["metrics"] = {name: evidence.study.metrics[name] for name in keys["limits"]}
    return keys
