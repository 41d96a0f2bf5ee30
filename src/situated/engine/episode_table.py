"""A finished batch as rows of the episode table."""

from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Mask
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.result import BatchResult
from situated.engine.loop.supervisor import ACCOUNT
from situated.engine.tables import _frame, _kept, _vectors
from situated.evidence.format import ENDS, FACTS, METRIC_VALUES, STEPS
from situated.scoring.metrics.base import as_series
from situated.scoring.metrics.named import without_broken


def _texts(by_position: dict[int, str], count: int) -> list[str | None] | None:
    return [by_position.get(position) for position in range(count)] if by_position else None


def _true_or_null(flags: Mask) -> pl.Series | None:
    if not flags.any():
        return None
    return pl.Series(flags).scatter(np.flatnonzero(~flags), None)


@np.errstate(all="ignore")
def episode_rows(batch: EpisodeBatch, result: BatchResult, *, drew: bool) -> pl.DataFrame:
    """`drew` says that something random acted beyond what the world and the stack declare."""
    group, count, started = batch.group, len(batch), result.started
    state, reading = _kept(group, group.spec.state), _kept(group, group.spec.reading)
    error = group.measure.error(result.final_state, result.target) if group.measure.has_target else np.nan
    counts = result.totals[1:] if len(result.account) else np.zeros((4, count))
    alarms, explained, interventions, helped_steps = counts.astype(np.int64)
    account = {
        name: pl.Series(row, nan_to_null=True).cast(FACTS[name])
        for name, row in zip(ACCOUNT, result.account, strict=False)
    }
    columns = {
        "end": pl.Series(ENDS).gather(result.end.astype(np.int64)),
        "steps": result.steps,
        "return": result.totals[0] if group.spec.has_rewards else None,
        "final_error": pl.Series(np.where(np.isfinite(error) & started, error, np.nan), nan_to_null=True),
        "alarms": alarms,
        "explained_alarms": explained,
        "nuisance_alarms": alarms - explained,
        "interventions": interventions,
        "helped_steps": helped_steps,
        **account,
        "last_observed": _vectors(result.last_observed[reading], started),
        "last_command": _vectors(result.last_command, (result.steps > 0) | ~np.isnan(result.last_command[0])),
        "final_state": _vectors(result.final_state[state], started),
        "target": _vectors(result.target),
        "reason": _texts(result.reasons, count),
        "undecided": _texts(result.unjudged, count),
        "truncated_early": _true_or_null(result.truncated_early),
        "blow_up": _texts(result.blow_ups, count),
        "random": batch.values([arm.random for arm in batch.bound_arms])
        | (drew or not group.spec.deterministic)
        | result.drew,
        "retries": np.zeros(count, np.int64),
        "world_seed": batch.world_seeds,
        "realised": _vectors(result.realised),
        "physical_digest": result.digests[0],
        "token_digest": result.digests[1],
        **as_series(result.metrics),
    }
    if group.arms[0].unmixed and len(result.realised):
        own = pl.Series([arm.own_tallies for arm in batch.bound_arms], dtype=pl.List(pl.Int64))
        columns["realised"] = columns["realised"].list.gather(own.gather(batch.arm_of_lane))
    named = sum(METRIC_VALUES in own for own in result.metrics)
    return without_broken(_frame(batch, np.arange(count), columns, FACTS), named)


def lost_rows(batch: EpisodeBatch, reason: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The episode rows, and the lack of step rows, of episodes whose process is gone with all that it had recorded."""
    count, nothing = len(batch), np.zeros(len(batch), np.int64)
    counts = ("steps", "alarms", "explained_alarms", "nuisance_alarms", "interventions", "helped_steps", "retries")
    columns: dict[str, Any] = dict.fromkeys(counts, nothing) | dict.fromkeys(
        ("physical_digest", "token_digest"), nothing.astype(np.uint64)
    )
    columns |= {"end": ["error"] * count, "reason": [reason] * count, "world_seed": batch.world_seeds}
    columns["return"] = np.zeros(count) if batch.group.spec.has_rewards else None
    columns["random"] = batch.values([arm.random for arm in batch.bound_arms]) | (not batch.group.spec.deterministic)
    return _frame(batch, np.arange(count), columns, FACTS), pl.DataFrame(schema=STEPS)
