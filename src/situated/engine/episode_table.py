"""A finished batch as rows of the episode table."""

import numpy as np
import polars as pl

from situated.core.arrays import Mask
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.result import PHYSICAL_TRACE, SUPERVISION_TOTALS, TOKEN_TRACE, BatchResult
from situated.engine.loop.supervisor import ACCOUNT
from situated.engine.tables import Columns, build_frame, list_column, stored_channels
from situated.evidence.format import DRAWN_DELAY, ENDS, FACTS, METRIC_VALUES
from situated.scoring.metrics.base import as_series
from situated.scoring.metrics.named import clear_metrics_of_broken


@np.errstate(all="ignore")
def episode_rows(batch: EpisodeBatch, result: BatchResult, *, has_undeclared_draws: bool) -> pl.DataFrame:
    """Build a row for each episode of a batch that has run.

    Args:
        batch: The episodes.
        result: What the loop recorded of them.
        has_undeclared_draws: Whether something random acted beyond what the world and the stack declare.
    """
    group = batch.group
    count = len(batch)
    state_channels = stored_channels(group, group.spec.state)
    reading_channels = stored_channels(group, group.spec.reading)
    has_command = (result.steps > 0) | ~np.isnan(result.last_command[0])
    columns = {
        "end": pl.Series(ENDS).gather(result.end.astype(np.int64)),
        "steps": result.steps,
        "final_error": _final_errors(group, result),
        **_supervision_columns(result),
        "last_observed": list_column(result.last_observed[reading_channels], result.started),
        "last_command": list_column(result.last_command, has_command),
        "final_state": list_column(result.final_state[state_channels], result.started),
        "target": list_column(result.target),
        "reason": _text_column(result.reasons, count),
        "undecided": _text_column(result.unjudged, count),
        "truncated_early": _true_or_null(result.truncated_early),
        "blow_up": _text_column(result.blow_ups, count),
        "random": _is_declared_random(batch) | has_undeclared_draws | result.drew,
        "retries": np.zeros(count, np.int64),
        "world_seed": batch.world_seeds,
        "realised": _realised_column(batch, result),
        DRAWN_DELAY: _drawn_delay_column(batch),
        "physical_digest": result.digests[PHYSICAL_TRACE],
        "token_digest": result.digests[TOKEN_TRACE],
        **as_series(result.metrics),
    }
    if group.spec.has_rewards:
        columns["return"] = result.totals[0]
    rows = build_frame(batch, np.arange(count), columns, FACTS)
    named_metric_count = sum(METRIC_VALUES in metric_columns for metric_columns in result.metrics)
    return clear_metrics_of_broken(rows, named_metric_count)


def lost_rows(batch: EpisodeBatch, reason: str) -> pl.DataFrame:
    """Build the rows of episodes whose process is gone, with all that it had recorded."""
    count = len(batch)
    columns: Columns = {
        "end": ["error"] * count,
        "reason": [reason] * count,
        "world_seed": batch.world_seeds,
        "random": _is_declared_random(batch),
    }
    for name in ("steps", *SUPERVISION_TOTALS, "nuisance_alarms", "retries"):
        columns[name] = np.zeros(count, np.int64)
    for name in ("physical_digest", "token_digest"):
        columns[name] = np.zeros(count, np.uint64)
    if batch.group.spec.has_rewards:
        columns["return"] = np.zeros(count)
    return build_frame(batch, np.arange(count), columns, FACTS)


def _is_declared_random(batch: EpisodeBatch) -> Mask:
    """Find the episodes whose world or stack says that it is random."""
    has_random_stage: Mask = batch.values([arm.random for arm in batch.bound_arms])
    return has_random_stage | (not batch.group.spec.deterministic)


def _final_errors(group: ArmGroup, result: BatchResult) -> pl.Series:
    """Measure how far each episode ended from its target. It is null where there is no finite distance."""
    if group.measure.has_target:
        errors = group.measure.error(result.final_state, result.target)
    else:
        errors = np.full(len(result.started), np.nan)
    is_known = np.isfinite(errors) & result.started
    return pl.Series(np.where(is_known, errors, np.nan), nan_to_null=True)


def _supervision_columns(result: BatchResult) -> Columns:
    """Build the columns on alarms and help. Without a monitor the counts are zero, and `ACCOUNT`'s are left out."""
    columns: Columns = {}
    if len(result.account):
        totals = result.totals[1:]
        for name, row in zip(ACCOUNT, result.account, strict=True):
            columns[name] = pl.Series(row, nan_to_null=True).cast(FACTS[name])
    else:
        totals = np.zeros((len(SUPERVISION_TOTALS), len(result.started)))
    columns.update(zip(SUPERVISION_TOTALS, totals.astype(np.int64), strict=True))
    columns["nuisance_alarms"] = columns["alarms"] - columns["explained_alarms"]
    return columns


def _realised_column(batch: EpisodeBatch, result: BatchResult) -> pl.Series:
    """Build the column of the stages' tallies, without those of the absent stages in a merged group."""
    tallies = list_column(result.realised)
    if batch.group.arms[0].unmixed is None or not len(result.realised):
        return tallies
    rows_by_arm = pl.Series([arm.unmixed_tally_rows for arm in batch.bound_arms], dtype=pl.List(pl.Int64))
    return tallies.list.gather(rows_by_arm.gather(batch.arm_of_lane))


def _drawn_delay_column(batch: EpisodeBatch) -> pl.Series | None:
    """Build the column of sensor delays, which is null where the arm's record states the only one."""
    is_drawn = batch.values([arm.draws_sensor_delay for arm in batch.bound_arms])
    if not is_drawn.any():
        return None
    return pl.Series(batch.sensor_delays()).scatter(np.flatnonzero(~is_drawn), None)


def _text_column(by_position: dict[int, str], count: int) -> list[str | None] | None:
    if not by_position:
        return None
    return [by_position.get(position) for position in range(count)]


def _true_or_null(flags: Mask) -> pl.Series | None:
    if not flags.any():
        return None
    return pl.Series(flags).scatter(np.flatnonzero(~flags), None)
