"""The facts that a success rule reads, worked out from records that were not made for it.

Such records are a robot's log, or a run under another rule. Throughout, `episodes` has a row of facts for each episode,
and `steps` are numbered: the column `row` of each is the place of its episode in `episodes`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.evidence.derived import derive_facts, overlay_facts, to_matrix
from situated.evidence.format import DRAWN_DELAY, METRIC_VALUES, STEPS, TIME, fill_columns
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.kinds import UserMetric
from situated.scoring.metrics.named import clear_metrics_of_broken, fill_metrics
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.stored import measure_named, measure_steps
from situated.scoring.outcomes import SUCCEEDED, score
from situated.scoring.reasons import (
    MISSING,
    NO_STEPS,
    NOT_WHOLE,
    SHORT,
    STOPPED,
)
from situated.scoring.rule import Rule

_ROW_NUMBER = pl.int_range(pl.len()).alias("row")

SensorDelays = Mapping[str, int]
"""Each arm's sensor delay in steps, before which no arrival counts. An episode's row has any that it drew."""


def mark_undecided(episodes: pl.DataFrame, which: pl.Expr, why: str) -> pl.DataFrame:
    """Leave some episodes unscored, and say `why`. An episode that has a reason already keeps that."""
    new_reason = pl.when(which).then(pl.lit(why))
    return episodes.with_columns(undecided=pl.coalesce("undecided", new_reason))


def _look_up_delay(delays: SensorDelays) -> pl.Expr:
    return pl.coalesce(DRAWN_DELAY, pl.col("arm").replace_strict(delays, return_dtype=pl.Int64))


@np.errstate(all="ignore")
def compute_errors(rows: pl.DataFrame, state: str, measure: ErrorMeasure) -> Floats:
    """Give the error of the column named `state` in each row of episodes or steps, or NaN where a value is missing."""
    states = to_matrix(rows[state]).T
    targets = measure.target[:, None] if len(measure.target) else to_matrix(rows["target"]).T
    if not len(states) or not len(targets):
        return np.full(rows.height, np.nan)
    return measure.error(states, targets)


def remeasure_errors(
    episodes: pl.DataFrame, steps: pl.DataFrame, measure: ErrorMeasure
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the episodes and the steps, with their errors and targets as the measure has them."""
    if not measure.has_target:
        no_error = pl.lit(None, pl.Float64)
        return episodes.with_columns(final_error=no_error), steps.with_columns(error=no_error)

    if len(measure.target):
        target = pl.lit(measure.target.tolist(), pl.List(pl.Float64))
        episodes = episodes.with_columns(target=target)
        steps = steps.with_columns(target=target)
    final_errors = compute_errors(episodes, "final_state", measure)
    finite_errors = np.where(np.isfinite(final_errors), final_errors, np.nan)
    episodes = episodes.with_columns(final_error=pl.Series(finite_errors, nan_to_null=True))
    steps = steps.with_columns(error=pl.Series(compute_errors(steps, "next_state", measure)))
    return episodes, steps


def _is_diverging_step(episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.Expr:
    """Say of each step whether its episode diverged on it, which the judged outputs need not show."""
    diverged_after = episodes.select(pl.when(pl.col("end") == "diverged").then("steps")).to_series()
    is_last = pl.col("step") + 1 == diverged_after.gather(steps["row"])
    return (is_last & ~pl.col("next_state").list.sum().is_finite()).fill_null(False)


def stop_on_arrival(
    episodes: pl.DataFrame, steps: pl.DataFrame, tolerance: float, delays: SensorDelays, *, from_a_log: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the episodes and the steps as the rule `arrive` would have left them.

    A log does not say when an abort came, so an aborted episode of a log stays as it is.
    """
    step = pl.col("step")
    is_within = pl.col("error").fill_nan(None) <= tolerance
    is_unaided = pl.col("intervened").ne_missing(True)
    sensor_delay = episodes.select(_look_up_delay(delays)).to_series().gather(steps["row"])
    arrives = is_within & is_unaided & (step >= sensor_delay) & pl.col("stepped")
    arrives &= ~_is_diverging_step(episodes, steps)
    if from_a_log:
        arrives &= pl.lit(episodes["end"].gather(steps["row"]) != "aborted")

    first_arrival = pl.col("arrival")
    steps = steps.with_columns(arrival=pl.when(arrives).then(step))
    steps = steps.with_columns(arrival=pl.col("arrival").min().over("row"))
    arrivals = steps.filter(step == first_arrival).select("row", "step", "terminated", final_error="error")
    steps = steps.filter(first_arrival.is_null() | (step <= first_arrival))

    # An episode that loses steps has its facts worked out again, apart from those that the steps cannot give.
    shortened = arrivals.filter(step + 1 < episodes["steps"].gather(arrivals["row"]))
    facts = derive_facts(steps.join(shortened, on="row", how="semi", maintain_order="left"))
    facts = facts.with_columns(disturbances=None, caught=None, detection_steps=None, realised=None)
    episodes = overlay_facts(episodes, facts)

    end = pl.when("terminated").then(pl.lit("terminated")).otherwise(pl.lit("arrived"))
    # Whatever ended the episode after its arrival would not have happened.
    ending = arrivals.select("row", "final_error", end=end, reason=None, truncated_early=None, blow_up=None)
    episodes = overlay_facts(episodes, ending)
    return episodes, steps.drop("arrival")


def count_periods_within(steps: pl.DataFrame, tolerance: float, dt: float) -> pl.DataFrame:
    """Count, by a log's own times, for how many periods of `dt` seconds each episode ended within the tolerance.

    Returns:
        For each `row`, the count as `steps_within`. `at_most` is what it would be if every missing error were within.
    """

    def count_periods_since(condition: pl.Expr) -> pl.Expr:
        last_time = pl.col(TIME).filter(condition).max().fill_null(0)
        periods = (pl.col(TIME).last() - last_time) / dt
        return periods.round().cast(pl.Int64)

    is_outside = pl.col("error").fill_nan(None) > tolerance
    return steps.group_by("row", maintain_order=True).agg(
        steps_within=count_periods_since(is_outside.fill_null(True)),
        at_most=count_periods_since(is_outside),
    )


def with_rule_facts(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, sources: Sources) -> pl.DataFrame:
    """Give the episodes that have steps the facts that the rule's kind reads. Missing errors may leave one unscored."""
    # With no measure, the only errors are those that the steps hold already.
    errors_alone = Sources(sources.world, measure=None)
    if not steps.height or not rule.metrics(errors_alone):
        return episodes
    needs = rule.needs()
    has_states = to_matrix(steps["state"].head(1)).size > 0
    available = sources if has_states else errors_alone
    episodes = overlay_facts(episodes, measure_steps(steps, rule.metrics(available), needs.info_key))

    if sources.settles_by_time and sources.world.dt and needs.tolerance is not None:
        periods = count_periods_within(steps, needs.tolerance, sources.world.dt)
        episodes = overlay_facts(episodes, periods.drop("at_most"))
        left_open = periods.filter(pl.col("steps_within") < needs.fewest_steps, pl.col("at_most") >= needs.fewest_steps)
    else:
        left_open = steps.group_by("row").agg(is_open=rule.is_left_open()).filter("is_open")
    is_open = _ROW_NUMBER.is_in(left_open["row"].to_list())
    return mark_undecided(episodes, is_open & (pl.col("end") != "diverged"), MISSING)


def with_metrics(
    episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, sources: Sources, unstored: Collection[str] = ()
) -> pl.DataFrame:
    """Give the episodes the study's metrics. Those of an episode that took steps, and has none here, are unknown.

    The `unstored` metrics read a signal that the steps lack. They are unknown too, so that the caller may take them
    from an earlier scoring.
    """
    count = len(rule.named_metrics)
    if not count:
        return episodes
    took_steps = pl.col("steps") > 0
    unmeasured = pl.when(took_steps).then(fill_metrics(np.nan, count)).otherwise(fill_metrics(None, count))
    episodes = episodes.with_columns(unmeasured.alias(METRIC_VALUES))

    metrics = dict(rule.named_metrics)
    for name in unstored:
        # A user's metric is unknown until its function is asked, and this one's never is.
        metrics[name] = UserMetric(entry=len, start=metrics[name].start)
    episodes = overlay_facts(episodes, measure_named(steps, metrics, sources))
    episodes = _with_unknown_metrics(episodes, pl.col("undecided").is_in(NOT_WHOLE), count)
    return clear_metrics_of_broken(episodes, count)


def _with_unknown_metrics(episodes: pl.DataFrame, which: pl.Expr, count: int) -> pl.DataFrame:
    values = pl.when(which).then(fill_metrics(np.nan, count)).otherwise(METRIC_VALUES)
    return episodes.with_columns(values.alias(METRIC_VALUES))


def without_metrics(episodes: pl.DataFrame, rule: Rule, which: pl.Expr) -> pl.DataFrame:
    """Make the metrics unknown in the undecided episodes among `which`, since part of an episode cannot give them."""
    if not rule.named_metrics:
        return episodes
    return _with_unknown_metrics(episodes, which & pl.col("undecided").is_not_null(), len(rule.named_metrics))


def with_open_help(episodes: pl.DataFrame, steps: pl.DataFrame, rule: Rule, why: str) -> pl.DataFrame:
    """Leave an autonomous success unscored if one of its steps does not say whether anyone intervened."""
    open_rows = steps.filter(pl.col("intervened").is_null())["row"].unique()
    is_open = _ROW_NUMBER.is_in(open_rows.to_list())
    is_autonomous = pl.lit(score(episodes, rule)["outcome"] == "autonomous")
    return mark_undecided(episodes, is_open & is_autonomous, why)


def without_short_successes(episodes: pl.DataFrame, rule: Rule, short: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Let a log's `short` episodes fail, but not succeed. Each is given by its controller, arm and name."""
    if not short:
        return episodes
    key = pl.concat_str("controller", "arm", "episode", separator="\0")
    short_keys = ["\0".join(parts) for parts in short]
    is_short = key.is_in(short_keys) & (pl.col("end") == "logged")
    succeeded = pl.lit(score(episodes, rule).select(SUCCEEDED).to_series())
    episodes = mark_undecided(episodes, is_short & succeeded, SHORT)
    return without_metrics(episodes, rule, is_short)


def judge_without_steps(
    episodes: pl.DataFrame, lacks: pl.Expr, rule: Rule, had: Needs, delays: SensorDelays
) -> pl.DataFrame:
    """Judge the episodes that have no stored steps by their facts alone, and leave unscored any that those leave open.

    Args:
        episodes: All the episodes.
        lacks: Whether an episode has no stored steps.
        rule: The new rule.
        had: The needs of the rule for which the facts were recorded.
        delays: Each arm's sensor delay.
    """
    inference = rule.infer_without_steps(had, _look_up_delay(delays))
    episodes = mark_undecided(episodes, lacks & ~inference.is_decided.fill_null(False), NO_STEPS)
    inferred_facts = {name: pl.when(lacks).then(fact).otherwise(name) for name, fact in inference.facts.items()}
    return episodes.with_columns(**inferred_facts)


def after_an_early_stop(episodes: pl.DataFrame, rule: Rule, was_stopped: pl.Expr) -> pl.DataFrame:
    """Leave unscored the episodes that were stopped on arrival, if this rule needs what would have followed."""
    would_measure_more = bool(rule.named_metrics) and not rule.needs().stops_on_arrival
    needs_the_rest = ~rule.survives_early_stop() | would_measure_more
    return mark_undecided(episodes, was_stopped & needs_the_rest, STOPPED)


class UserFunctions(NamedTuple):
    """The user's own rule and metrics, as whoever may load code hands them over."""

    ask: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None
    """From episodes and all their steps to those episodes with their answers. None if there are no such functions."""
    fingerprint: dict[str, str]

    def answer(self, episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
        """Give the episodes with the functions' answers, for each that has steps."""
        if self.ask is None:
            return episodes
        rows = steps["row"].unique(maintain_order=True)
        answered = self.ask(episodes[rows], fill_columns(steps, STEPS))
        return overlay_facts(episodes, answered.select("rule_answer", METRIC_VALUES, "reason", row=rows))
