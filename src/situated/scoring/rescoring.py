"""The facts that a success rule reads, worked out from records that were not made for it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.evidence.derived import facts_of, matrix, overlaid
from situated.scoring.error import ErrorMeasure
from situated.scoring.outcomes import score
from situated.scoring.rules import Needs, Rule, Settle

STOPPED = "it was stopped on arrival, which says nothing about what would have followed"
NO_STEPS = 'this rule needs its steps, which are not stored. Run the study with record = "steps"'
MISSING = "a value that the rule needs is missing"
UNSAID = "the log does not say whether anyone intervened. Name log.intervened, or declare log.unattended = true"
BLANK_HELP = "whether anyone intervened is left blank. If blank means no, declare log.blank_is_no = true"

_ROWS = pl.int_range(pl.len()).alias("row")


def _finite(values: Floats) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


@np.errstate(all="ignore")
def errors(rows: pl.DataFrame, state: str, measure: ErrorMeasure) -> Floats:
    """NaN where a value is missing."""
    states = matrix(rows[state]).T
    targets = measure.target[:, None] if len(measure.target) else matrix(rows["target"]).T
    return measure.error(states, targets) if len(states) and len(targets) else np.full(rows.height, np.nan)


def within_tolerance(tolerance: float) -> pl.Expr:
    """For each step: true, false, or null where its error is missing."""
    return pl.col("error").fill_nan(None) <= tolerance


def streak(tolerance: float) -> pl.Expr:
    """How many of an episode's last steps ended within tolerance."""
    return within_tolerance(tolerance).fill_null(False).reverse().cum_min().sum()


def remeasured(episodes: pl.DataFrame, steps: pl.DataFrame, measure: ErrorMeasure) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with their errors and targets as the yardstick has them."""
    if not measure.has_target:
        return episodes.with_columns(final_error=pl.lit(None, pl.Float64)), steps.with_columns(
            error=pl.lit(None, pl.Float64)
        )
    target = [pl.lit(measure.target.tolist(), pl.List(pl.Float64)).alias("target")] if len(measure.target) else []
    return (
        episodes.with_columns(*target, final_error=_finite(errors(episodes, "final_state", measure))),
        steps.with_columns(*target, error=pl.Series(errors(steps, "next_state", measure))),
    )


def stopped_on_arrival(
    episodes: pl.DataFrame, steps: pl.DataFrame, tolerance: float, delays: Mapping[str, int], *, from_a_log: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both as the rule `arrive` would have left them. A log does not say when an abort came, so there it stays."""
    late = pl.col("arm").replace_strict(delays, return_dtype=pl.Int64)
    arrives = (
        within_tolerance(tolerance)
        & pl.col("intervened").ne_missing(True)
        & (pl.col("step") >= late)
        & pl.col("stepped")
    )
    if from_a_log:
        arrives &= pl.lit(episodes["end"].gather(steps["row"]) != "aborted")
    steps = steps.with_columns(arrival=pl.when(arrives).then("step")).with_columns(pl.col("arrival").min().over("row"))
    rows = steps.filter(pl.col("step") == pl.col("arrival")).select("row", "step", "terminated", final_error="error")
    kept = steps.filter(pl.col("arrival").is_null() | (pl.col("step") <= pl.col("arrival")))
    ends = rows.select(
        "row",
        "final_error",
        end=pl.when("terminated").then(pl.lit("terminated")).otherwise(pl.lit("arrived")),
        reason=None,
    )
    shortened = rows.filter(pl.col("step") + 1 < episodes["steps"].gather(rows["row"]))
    facts = facts_of(kept.join(shortened, on="row", how="semi", maintain_order="left"))
    facts = facts.with_columns(disturbances=None, caught=None, detection_steps=None, realised=None)
    return overlaid(overlaid(episodes, facts), ends), kept.drop("arrival")


def with_moves(episodes: pl.DataFrame, steps: pl.DataFrame, measure: ErrorMeasure) -> pl.DataFrame:
    if not steps.height or not matrix(steps["state"].head(1)).size:
        return episodes
    with np.errstate(all="ignore"):
        moves = steps.select(
            "row", move=_finite(measure.move(*(matrix(steps[name]).T for name in ("state", "next_state"))))
        )
    return overlaid(
        episodes, moves.group_by("row").agg(last_move=pl.col("move").last(), largest_move=pl.col("move").max())
    )


def from_steps(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule) -> pl.DataFrame:
    """`episodes` with what the rule reads, for those that have `numbered` steps."""
    needs, by_episode = rule.needs(), steps.group_by("row")
    if needs.info_key is not None:
        flags = pl.col("info")
        is_open = flags.null_count() == pl.len()
        return overlaid(episodes, by_episode.agg(info_end=flags.last(), info_any=pl.when(~is_open).then(flags.any())))
    if needs.tolerance is None:
        return episodes
    within = within_tolerance(needs.tolerance)
    if isinstance(rule, Settle):
        is_open = (pl.len() >= rule.steps) & within.tail(rule.steps).all(ignore_nulls=False).is_null()
    else:
        is_open = ~within.last().fill_null(False) & within.has_nulls()
    found = by_episode.agg(steps_within=streak(needs.tolerance), is_open=is_open)
    episodes = overlaid(episodes, found.drop("is_open"))
    return undecided(
        episodes, _ROWS.is_in(found.filter("is_open")["row"].to_list()) & (pl.col("end") != "diverged"), MISSING
    )


def undecided(episodes: pl.DataFrame, which: pl.Expr, why: str) -> pl.DataFrame:
    """An earlier reason stays."""
    return episodes.with_columns(undecided=pl.coalesce("undecided", pl.when(which).then(pl.lit(why))))


def with_open_help(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, why: str) -> pl.DataFrame:
    """A success is not autonomous if one of its `numbered` steps leaves open whether anyone intervened."""
    is_open = _ROWS.is_in(steps.filter(pl.col("intervened").is_null())["row"].unique().to_list())
    return undecided(episodes, is_open & pl.lit(score(episodes, rule)["outcome"] == "autonomous"), why)


def _metric(needs: Needs) -> Needs:
    return replace(needs, tolerance=None, stops_on_arrival=False, fewest_steps=0)


def without_steps(
    episodes: pl.DataFrame, lacks: pl.Expr, rule: Rule, had: Needs, delays: Mapping[str, int]
) -> pl.DataFrame:
    """For the episodes that `lacks` steps: what the facts of an old rule, which `had` other needs, decide."""
    needs = rule.needs()
    if needs.entry is not None:
        return undecided(episodes, lacks, NO_STEPS)
    if needs.tolerance is None:
        return episodes
    same_metric = _metric(needs) == _metric(had) and had.tolerance is not None
    wider, narrower = (same_metric and sign * (needs.tolerance - (had.tolerance or 0)) >= 0 for sign in (1, -1))
    ends_within, old_streak = pl.col("final_error") <= needs.tolerance, pl.col("steps_within")
    if isinstance(rule, Settle):
        succeeds = (wider & (old_streak >= rule.steps)) | ((rule.steps == 1) & ends_within)
        fails = ~ends_within | (pl.col("steps") < rule.steps) | (narrower & (old_streak < rule.steps))
        known = pl.when(succeeds).then(rule.steps).when(fails).then(0)
        episodes = episodes.with_columns(steps_within=pl.when(lacks).then(known).otherwise(old_streak))
        return undecided(episodes, lacks & pl.col("steps_within").is_null() & (pl.col("end") != "diverged"), NO_STEPS)
    could_stop = pl.col("steps") > pl.col("arm").replace_strict(delays, return_dtype=pl.Int64)
    never_near = narrower & had.stops_on_arrival & ~ends_within & (pl.col("end") != "arrived")
    is_known = (
        (wider & narrower & had.stops_on_arrival)
        | (ends_within & (pl.col("interventions") == 0) & could_stop)
        | never_near
    )
    return undecided(episodes, lacks & ~is_known.fill_null(False), NO_STEPS)


def after_an_early_stop(episodes: pl.DataFrame, rule: Rule, was_stopped: pl.Expr) -> pl.DataFrame:
    """An episode that `was_stopped` on arrival decides only whether it arrived, or has already had a true flag."""
    needs = rule.needs()
    decides = (
        rule.succeeded().fill_null(False)
        if needs.stops_on_arrival or getattr(rule, "when", "") == "any"
        else pl.lit(False)
    )
    return undecided(episodes, was_stopped & ~decides, STOPPED)
