"""A log's rows as steps. A step leads from one row to the next, unless each row names its `next_state` itself."""

import polars as pl

from situated.evidence.format import TIME
from situated.logs.gaps import IS_FIRST, IS_LAST, SAME_RATE
from situated.logs.layout import Layout

_MOST_MISSING_STEPS = 1e9
_TIME_DECIMALS = 9
_RATE_DECIMALS = 3
_COUNTED_FROM_THE_LAST_ROW = ("intervened", "alarm", "terminated", "explained", "began")
"""The flags that count for an episode's last step if its last row has them."""


def _on_next_row(name: str) -> pl.Expr:
    return pl.col(name).shift(-1)


def _rises(flag: str) -> pl.Expr:
    """Whether a flag is set on a step, and was not set on the episode's step before."""
    return pl.col(flag).eq_missing(True) & (IS_FIRST | pl.col(flag).shift(1).ne_missing(True))


def _count_missing_steps(rows: pl.DataFrame) -> pl.Expr:
    """Count the steps that are missing after each row. It is 0 where only a topic is stale, and otherwise null."""
    periods_lost = (pl.col("stride") / pl.col("period")).round() - 1
    missing_before = pl.when("gap").then(periods_lost.clip(1, _MOST_MISSING_STEPS).fill_nan(1))
    is_stale = pl.col("stale").is_not_null() if "stale" in rows.columns else pl.lit(False)
    return pl.coalesce(missing_before.shift(-1), pl.when(is_stale).then(0)).cast(pl.Int64)


def _end_times(dt: float) -> pl.Expr:
    """Give the seconds from an episode's start to the end of the step that begins on each row."""
    moment = pl.col("moment")
    # A row that is a whole step lasts as long as the one before it, if it is the last.
    stride = moment.diff().fill_null(dt)
    end = moment.shift(-1).fill_null(moment + stride)
    return (end - moment.first()).over("row").round(_TIME_DECIMALS)


def _pair_with_next_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Make a step of each row and the next. What an episode's last row flags or earns counts for its last step."""
    is_last_step = IS_LAST.shift(-1)
    columns = {}
    for flag in _COUNTED_FROM_THE_LAST_ROW:
        if flag in rows.columns:
            columns[flag] = pl.col(flag) | (is_last_step & _on_next_row(flag))
    # A disturbance on the last row counts only with the alarm that it explains.
    explains_a_new_alarm = _on_next_row("disturbed") & _on_next_row("alarm") & ~pl.col("alarm")
    columns["disturbed"] = pl.col("disturbed") | (is_last_step & explains_a_new_alarm)

    columns["next_state"] = _on_next_row("state")
    info_numbers = [name for name in rows.columns if name.startswith("info.")]
    for name in ("target", "error", "info", *info_numbers):
        columns[name] = _on_next_row(name)
    with_last_reward = pl.col("reward") + _on_next_row("reward").fill_null(0.0)
    columns["reward"] = pl.when(is_last_step).then(with_last_reward).otherwise("reward")
    return rows.with_columns(**columns).filter(~IS_LAST)


def _is_soon_after(flag: str, layout: Layout, dt: float) -> pl.Expr:
    """Whether a step is within `log.window` of the latest one with that flag."""
    if not layout.alarm:  # nothing asks, and it is slow to work out
        return pl.lit(False)
    latest_flagged = pl.when(flag).then("step").forward_fill()
    steps_since = (pl.col("step") - latest_flagged).over("row")
    if layout.time and dt:  # the window counts usual periods, in a trial of another rate too
        ratio = pl.col("period") / dt
        steps_since *= pl.when(ratio.is_between(*SAME_RATE)).then(1).otherwise(ratio.round(_RATE_DECIMALS))
    return (steps_since <= layout.window).fill_null(False)


def _explain_alarms(steps: pl.DataFrame, layout: Layout, dt: float) -> pl.DataFrame:
    """Add whether a disturbance has each step `covered`, and whether its alarm is `explained`, or null if unknown."""
    steps = steps.with_columns(covered=_is_soon_after("disturbed", layout, dt))
    if "explained" in steps.columns:
        is_explained = pl.col("explained")
    else:
        is_surely_undisturbed = ~_is_soon_after("may_be_disturbed", layout, dt)
        is_explained = pl.when("covered").then(True).when(is_surely_undisturbed).then(False)
    return steps.with_columns(explained=pl.col("alarm") & is_explained)


def make_steps(rows: pl.DataFrame, layout: Layout, dt: float) -> pl.DataFrame:
    """Turn a bucket's rows into steps.

    Args:
        rows: The rows in order, with their gaps, and with every column that a step is made from.
        layout: The log's keys.
        dt: The log's period in seconds, or 0 if it has none.

    Returns:
        The steps, which keep their episode's `row`. Each also has the number of the latest `disturbance`, and whether
        a disturbance has it `covered`, so that an alarm on it would be explained.
    """
    if "is_lost" in rows.columns:
        rows = rows.filter(pl.col("is_lost").is_null())
    rows = rows.with_columns(
        pl.col("alarm", "disturbed", "aborted", "terminated", "began").fill_null(False),
        pl.col("stepped").fill_null(True),
        may_be_disturbed=pl.col("disturbed").is_null(),
    )
    rows = rows.with_columns(gap=_count_missing_steps(rows))
    if layout.time:
        rows = rows.with_columns(_end_times(dt).alias(TIME))

    steps = rows if layout.next_state else _pair_with_next_rows(rows)
    steps = steps.with_columns(step=pl.int_range(pl.len()).over("row"), disturbance=_rises("disturbed").cum_sum())
    steps = _explain_alarms(steps, layout, dt)
    return steps.with_columns(
        intervened=pl.col("intervened") | pl.col("began"),
        began=pl.col("began") | _rises("intervened"),
        terminated=IS_LAST & pl.col("terminated").any().over("row"),
    )
