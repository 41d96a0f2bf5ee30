"""A finished batch as rows of the evidence tables."""

from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask, as_flag
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.result import BatchResult
from situated.engine.loop.step import Step
from situated.engine.loop.supervisor import ACCOUNT
from situated.evidence.format import ENDS, FACTS, METRIC_VALUES, SIGNALS, STEPS
from situated.scoring.metrics.base import as_series
from situated.scoring.metrics.named import without_broken

_SCALARS = (
    "position",
    "step",
    "score",
    "alarm",
    "intervened",
    "reward",
    "terminated",
    "stepped",
    "explained",
    "began",
    "error",
    "info",
)
_MOST_PENDING_STEPS = 256
_MOST_PENDING_ROWS = 4096
_MOST_PENDING_BYTES = 4 * 2**20


def _vectors(values: Floats, present: Mask | None = None) -> pl.Series:
    """One list per column of `values`, and null where it is not `present`."""
    width, count = values.shape
    if not width:
        return pl.Series([[]], dtype=pl.List(pl.Float64)).new_from_index(0, count)
    lists = pl.Series(values.T.ravel()).reshape((count, width)).arr.to_list()
    if present is None or present.all():
        return lists
    return lists.gather(pl.Series(np.arange(count)).scatter(np.flatnonzero(~present), None))


def _texts(by_position: dict[int, str], count: int) -> list[str | None] | None:
    return [by_position.get(position) for position in range(count)] if by_position else None


def _true_or_null(flags: Mask) -> pl.Series | None:
    if not flags.any():
        return None
    return pl.Series(flags).scatter(np.flatnonzero(~flags), None)


def _frame(batch: EpisodeBatch, positions: Ints, columns: dict[str, Any], schema: pl.Schema) -> pl.DataFrame:
    """Rows for the episodes at `positions` of the batch. A column that is None or not given is all null."""
    columns |= {
        "controller": pl.Series([batch.group.controller]).new_from_index(0, len(positions)),
        "arm": pl.Series([arm.name for arm in batch.bound_arms]).gather(batch.arm_of_lane[positions]),
        "task": batch.tasks[positions],
        "seed": batch.seeds[positions],
    }
    return pl.DataFrame(
        [
            pl.Series(name, [None], dtype).new_from_index(0, len(positions))
            if columns.get(name) is None
            else pl.Series(name, columns[name])
            for name, dtype in schema.items()
        ]
    )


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


def _kept(group: ArmGroup, signal: Signal) -> Ints | slice:
    """The channels that are stored."""
    return slice(None) if group.keeps_images or not signal.images.any() else np.flatnonzero(~signal.images)


def _widths(group: ArmGroup) -> list[int]:
    world = group.spec
    state, reading = (len(signal.low[_kept(group, signal)]) for signal in (world.state, world.reading))
    target = world.target_width or len(group.measure.target)
    return [state, target, reading, reading, *[world.command.width] * 3, state]


def step_bytes(group: ArmGroup) -> int:
    """The size of one step row in memory."""
    return 8 * (len(_SCALARS) + sum(_widths(group)))


def _fields(step: Step, judged: tuple[Floats | None, Floats | None]) -> tuple[Any, ...]:
    """In the order of `_SCALARS`, from the score on, and then of `SIGNALS`."""
    supervision, transition = step.supervision, step.transition
    watched = supervision.score, supervision.alarm, supervision.intervened
    inward = step.state, step.target, step.measured, step.observed
    outward = step.command, supervision.sent, step.applied, step.next_state
    return (
        *watched,
        transition.reward,
        transition.terminated,
        step.moving,
        supervision.explained,
        supervision.began,
        *judged,
        *inward,
        *outward,
    )


class StepLog:
    """Keeps the steps of the episodes that are `wanted`, by position in the batch."""

    def __init__(self, batch: EpisodeBatch, wanted: Mask) -> None:
        self._batch, self._wanted = batch, wanted
        self._blocks = [np.empty((step_bytes(batch.group) // 8, 0))]
        self._pending: list[tuple[tuple[Any, ...], Ints, int, Mask]] = []
        self._most_rows = min(_MOST_PENDING_ROWS, _MOST_PENDING_BYTES / step_bytes(batch.group))
        self._state, self._reading = (
            _kept(batch.group, signal) for signal in (batch.group.spec.state, batch.group.spec.reading)
        )

    def __call__(self, step: Step, lanes: Lanes) -> None:
        state, reading, measure = self._state, self._reading, self._batch.group.measure
        error, flags = measure.error(step.next_state, step.target) if measure.has_target else None, None
        if key := measure.needs.info_key:
            infos = step.transition.info or {}
            flags = np.array([as_flag(infos.get(lane, {}).get(key)) for lane in range(len(lanes))], np.float64)
        if not (isinstance(state, slice) and isinstance(reading, slice)):
            step = step._replace(state=step.state[state], next_state=step.next_state[state])
            step = step._replace(measured=step.measured[reading], observed=step.observed[reading])
        self._pending.append((_fields(step, (error, flags)), lanes.index, lanes.step, lanes.live.copy()))
        if len(self._pending) >= min(_MOST_PENDING_STEPS, self._most_rows / len(self._batch)):
            self._pack()

    def _pack(self) -> None:
        """Packing many steps at once costs a small batch far less than packing each."""
        steps, indices, numbers, live = zip(*self._pending, strict=True)
        self._pending.clear()
        position = np.concatenate(indices)
        rows = [position, np.repeat(numbers, [len(index) for index in indices])]
        for parts in zip(*steps, strict=True):
            rows.append(np.zeros(len(position)) if parts[0] is None else np.concatenate(parts, axis=-1))
        rows[-2] = np.where(rows[_SCALARS.index("stepped")], rows[-2], 0.0)  # nothing is applied unless it is stepped
        self._blocks.append(np.vstack(rows).compress(np.concatenate(live) & self._wanted[position], axis=1))

    def rows(self) -> pl.DataFrame:
        """In the batch's order, and then by step."""
        batch = self._batch
        if self._pending:
            self._pack()
        table = np.concatenate(self._blocks, axis=1)
        self._blocks.clear()
        table = table.take(np.argsort(table[0], kind="stable"), axis=1)
        head, *signals = np.split(table, np.cumsum([len(_SCALARS), *_widths(batch.group)[:-1]]))
        columns: dict[str, Any] = {name: _vectors(values) for name, values in zip(SIGNALS, signals, strict=True)}
        for name, values in zip(_SCALARS[1:], head[1:], strict=True):
            columns[name] = values.astype(STEPS[name].to_python())
        measure = batch.group.measure
        columns["error"] = columns["error"] if measure.has_target else None
        columns["info"] = pl.Series(head[-1], nan_to_null=True).cast(pl.Boolean) if measure.needs.info_key else None
        if batch.bound_arms[0].watch is None:
            columns["score"] = None
        if not batch.group.spec.has_rewards:
            columns["reward"] = None
        return _frame(batch, head[0].astype(np.int64), columns, STEPS) if table.size else pl.DataFrame(schema=STEPS)
