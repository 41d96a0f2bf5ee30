"""A batch's steps as rows of the step table."""

from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask, as_flag
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.step import Step
from situated.engine.tables import _SCALARS, _frame, _kept, _vectors, _widths, step_bytes
from situated.evidence.format import SIGNALS, STEPS

_MOST_PENDING_STEPS = 256


_MOST_PENDING_ROWS = 4096


_MOST_PENDING_BYTES = 4 * 2**20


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
