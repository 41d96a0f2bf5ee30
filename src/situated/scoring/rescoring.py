"""The facts that a success rule reads, worked out from records that were not made for it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.evidence.derived import facts_of, matrix, overlaid
from situated.evidence.format import FACTS, METRIC_VALUES, STEPS, TIME, fill_columns
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.kinds import OwnMetric
from situated.scoring.metrics.named import without_broken
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.stored import measure_named, measure_steps
from situated.scoring.outcomes import SUCCEEDED, score
from situated.scoring.rule import Rule

STOPPED = "it was stopped on arrival, which says nothing about what would have followed"
NO_STEPS = 'this rule needs its steps, which are not stored. Run the study with record = "steps"'
GAP = "rows are missing from it, and anything may have happened there"
NO_STEPS_TO_MEASURE = 'a new metric needs its steps, which are not stored. Run the study with record = "steps"'
MISSING = "a value that the rule needs is missing"
UNSAID = "the log does not say whether anyone intervened. Name log.intervened, or declare log.unattended = true"
BLANK_HELP = "whether anyone intervened is left blank. If blank means no, declare log.blank_is_no = true"
SHORT = (
    "it is much shorter than the others, as if its log was cut off. If every trial is logged to its end, declare "
    "log.complete = true"
)
CUT_OFF = "its log was cut off, and its end is missing. If the trial was over by then, declare log.complete = true"
ONE_ROW = "it has one row, and so no step. If each trial's only row is its last, declare log.complete = true"
COPY = (
    "it repeats another trial exactly, and may be a copy. Remove it, or if both were really run, declare "
    "log.repeats = true"
)
COMMENTED = 'its name looks commented out. To skip a line, begin it with "# ". Otherwise rename the trial'
NO_ROWS = "it has no rows, as if it crashed. If it is no trial, remove it"
UNREAD = "it looks like a trial, and was not read. Name it as a log of its own, or if it is no trial, remove it"
RESET = "its clock goes back, so its rows have no one order"
LATE = "it lacks its first rows, or begins later than most. If every trial is logged whole, declare log.complete = true"
NOT_WHOLE = (GAP, RESET, LATE, CUT_OFF, ONE_ROW, COPY, COMMENTED, NO_ROWS, UNREAD)
"""The reasons for which a log's episode has no metrics either, by any rule."""

_ROWS = pl.int_range(pl.len()).alias("row")


def _finite(values: Floats) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


@np.errstate(all="ignore")
def errors(rows: pl.DataFrame, state: str, measure: ErrorMeasure) -> Floats:
    """NaN where a value is missing."""
    states = matrix(rows[state]).T
    targets = measure.target[:, None] if len(measure.target) else matrix(rows["target"]).T
    return measure.error(states, targets) if len(states) and len(targets) else np.full(rows.height, np.nan)


def remeasured(episodes: pl.DataFrame, steps: pl.DataFrame, measure: ErrorMeasure) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with their errors and targets as the measure has them."""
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
        (pl.col("error").fill_nan(None) <= tolerance)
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


def time_within(steps: pl.DataFrame, tolerance: float, dt: float) -> pl.DataFrame:
    """For how many periods each episode ended within the tolerance: surely, and if every missing error was."""
    is_outside = pl.col("error").fill_nan(None) > tolerance

    def since(last: pl.Expr) -> pl.Expr:
        return ((pl.col(TIME).last() - pl.col(TIME).filter(last).max().fill_null(0)) / dt).round().cast(pl.Int64)

    return steps.group_by("row", maintain_order=True).agg(
        steps_within=since(is_outside.fill_null(True)), at_most=since(is_outside)
    )


def from_steps(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, sources: Sources) -> pl.DataFrame:
    """`episodes` with the facts that the rule's kind reads, for those that have `numbered` steps."""
    if not steps.height or not rule.metrics(errors_alone := Sources(sources.world, None)):
        return episodes
    metrics = rule.metrics(sources if matrix(steps["state"].head(1)).size else errors_alone)
    episodes = overlaid(episodes, measure_steps(steps, metrics, rule.needs().info_key))
    if sources.settles_by_time and sources.world.dt and rule.needs().tolerance is not None:
        lasted = time_within(steps, rule.needs().tolerance or 0.0, sources.world.dt)
        episodes, fewest = overlaid(episodes, lasted.drop("at_most")), rule.needs().fewest_steps
        left_open = lasted.filter(pl.col("steps_within") < fewest, pl.col("at_most") >= fewest)["row"]
    else:
        left_open = steps.group_by("row").agg(is_open=rule.left_open()).filter("is_open")["row"]
    return undecided(episodes, _ROWS.is_in(left_open.to_list()) & (pl.col("end") != "diverged"), MISSING)


def with_metrics(
    episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, sources: Sources, unstored: Collection[str] = ()
) -> pl.DataFrame:
    """`episodes` with the study's metrics. Those of an episode that took steps, and has none here, are unknown."""
    if not (count := len(rule.named_metrics)):
        return episodes
    unknown, nothing = (pl.lit([value] * count, FACTS[METRIC_VALUES]) for value in (np.nan, None))
    episodes = episodes.with_columns(pl.when(pl.col("steps") > 0).then(unknown).otherwise(nothing).alias(METRIC_VALUES))
    # What the steps lack is unknown here, and may be taken from an earlier scoring.
    lacking = {name: OwnMetric(entry=len, start=rule.named_metrics[name].start) for name in unstored}
    measured = measure_named(steps, rule.named_metrics | lacking, sources)
    has_gap = pl.col("undecided").is_in(NOT_WHOLE)
    episodes = overlaid(episodes, measured).with_columns(
        pl.when(has_gap).then(unknown).otherwise(METRIC_VALUES).alias(METRIC_VALUES)
    )
    return without_broken(episodes, count)


def undecided(episodes: pl.DataFrame, which: pl.Expr, why: str) -> pl.DataFrame:
    """An earlier reason stays."""
    return episodes.with_columns(undecided=pl.coalesce("undecided", pl.when(which).then(pl.lit(why))))


def with_open_help(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, why: str) -> pl.DataFrame:
    """A success is not autonomous if one of its `numbered` steps leaves open whether anyone intervened."""
    is_open = _ROWS.is_in(steps.filter(pl.col("intervened").is_null())["row"].unique().to_list())
    return undecided(episodes, is_open & pl.lit(score(episodes, rule)["outcome"] == "autonomous"), why)


def without_short_successes(episodes: pl.DataFrame, rule: Rule, short: Sequence[Sequence[str]]) -> pl.DataFrame:
    """A log's `short` episodes may fail, but cannot succeed. Each is given by its controller, arm and name."""
    if not short:
        return episodes
    names = pl.concat_str("controller", "arm", "episode", separator="\0")
    is_short = names.is_in(["\0".join(key) for key in short]) & (pl.col("end") == "logged")
    succeeded = pl.lit(score(episodes, rule).select(SUCCEEDED).to_series())
    return without_metrics(undecided(episodes, is_short & succeeded, SHORT), rule, is_short)


def without_metrics(episodes: pl.DataFrame, rule: Rule, which: pl.Expr) -> pl.DataFrame:
    """A part of an episode says nothing of the metrics of the whole, so those that are undecided lose theirs."""
    if not rule.named_metrics:
        return episodes
    unknown = pl.lit([np.nan] * len(rule.named_metrics), FACTS[METRIC_VALUES])
    is_lost = which & pl.col("undecided").is_not_null()
    return episodes.with_columns(pl.when(is_lost).then(unknown).otherwise(METRIC_VALUES).alias(METRIC_VALUES))


def without_steps(
    episodes: pl.DataFrame, lacks: pl.Expr, rule: Rule, had: Needs, delays: Mapping[str, int]
) -> pl.DataFrame:
    """For the episodes that `lacks` steps: what the facts of an old rule, which `had` other needs, decide."""
    facts, decides = rule.without_steps(had, pl.col("arm").replace_strict(delays, return_dtype=pl.Int64))
    return undecided(episodes, lacks & ~decides.fill_null(False), NO_STEPS).with_columns(
        **{name: pl.when(lacks).then(fact).otherwise(name) for name, fact in facts.items()}
    )


def after_an_early_stop(episodes: pl.DataFrame, rule: Rule, was_stopped: pl.Expr) -> pl.DataFrame:
    would_measure_more = bool(rule.named_metrics) and not rule.needs().stops_on_arrival
    return undecided(episodes, was_stopped & (~rule.outlives_a_stop() | would_measure_more), STOPPED)


class OwnRule(NamedTuple):
    """The user's own rule and metrics, as whoever may load code hands them over."""

    ask: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None
    """From episodes and all their steps to those episodes with their answers. None if there are no such functions."""
    fingerprint: dict[str, str]

    def answer(self, episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
        """With its answer for each episode that has `numbered` steps."""
        if self.ask is None:
            return episodes
        rows = steps["row"].unique(maintain_order=True)
        asked = self.ask(episodes[rows], fill_columns(steps, STEPS))
        return overlaid(episodes, asked.select("rule_answer", METRIC_VALUES, "reason", row=rows))
