"""A batch's steps as rows of the step table."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, Mask, as_flag
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.step import Step
from situated.engine.tables import (
    FLOAT_BYTES,
    STEP_SCALARS,
    Columns,
    build_frame,
    list_column,
    signal_widths,
    step_bytes,
    stored_channels,
)
from situated.evidence.format import SIGNALS, STEPS

# Steps wait to be packed until they reach any of these limits.
_MOST_PENDING_STEPS = 256
_MOST_PENDING_ROWS = 4096
_MOST_PENDING_BYTES = 4 * 2**20

_FIELDS = (*STEP_SCALARS, *SIGNALS)
_POSITION = _FIELDS.index("position")
_STEPPED = _FIELDS.index("stepped")
_APPLIED = _FIELDS.index("applied")


class _PendingStep(NamedTuple):
    """A step that has not been packed. It refers to the loop's own arrays, which nothing writes into."""

    positions: Ints
    """Each lane's position in the batch."""
    number: int
    values: tuple[NDArray[Any] | None, ...]
    """The rest of `_FIELDS`, from the score on. One that this loop does not have is None."""
    live: Mask


class StepLog:
    """A listener that keeps the steps of some of a batch's episodes.

    Args:
        batch: The episodes.
        wanted: Whether to keep each episode's steps, by position in the batch.
    """

    def __init__(self, batch: EpisodeBatch, wanted: Mask) -> None:
        group = batch.group
        self._batch = batch
        self._wanted = wanted
        self._measure = group.measure
        self._state_channels = stored_channels(group, group.spec.state)
        self._reading_channels = stored_channels(group, group.spec.reading)
        self._stores_all = isinstance(self._state_channels, slice) and isinstance(self._reading_channels, slice)

        row_bytes = step_bytes(group)
        most_rows = min(_MOST_PENDING_ROWS, _MOST_PENDING_BYTES / row_bytes)
        self._most_pending = min(_MOST_PENDING_STEPS, most_rows / len(batch))
        self._pending: list[_PendingStep] = []
        self._blocks = [np.empty((row_bytes // FLOAT_BYTES, 0))]
        """The packed steps. Each array has a column for each step of each episode, which holds all its values."""

    def __call__(self, step: Step, lanes: Lanes) -> None:
        measure = self._measure
        error = None
        if measure.has_target:
            error = measure.error(step.next_state, step.target)
        info_flags = None
        if measure.needs.info_key:
            info_flags = _read_info_flags(step, measure.needs.info_key, len(lanes))
        if not self._stores_all:
            step = self._without_images(step)

        supervision = step.supervision
        values = (
            supervision.score,
            supervision.alarm,
            supervision.intervened,
            step.transition.reward,
            step.transition.terminated,
            step.moving,
            supervision.explained,
            supervision.began,
            error,
            info_flags,
            step.state,
            step.target,
            step.measured,
            step.observed,
            step.command,
            supervision.sent,
            step.applied,
            step.next_state,
        )
        self._pending.append(_PendingStep(lanes.index, lanes.step, values, lanes.live.copy()))
        if len(self._pending) >= self._most_pending:
            self._pack()

    def _without_images(self, step: Step) -> Step:
        return step._replace(
            state=step.state[self._state_channels],
            next_state=step.next_state[self._state_channels],
            measured=step.measured[self._reading_channels],
            observed=step.observed[self._reading_channels],
        )

    def _pack(self) -> None:
        """Copy the pending steps into a block. Packing many at once costs a small batch far less than packing each."""
        positions_by_step, numbers, values_by_step, live_by_step = zip(*self._pending, strict=True)
        self._pending.clear()

        positions = np.concatenate(positions_by_step)
        lane_counts = [len(step_positions) for step_positions in positions_by_step]
        fields = [positions, np.repeat(numbers, lane_counts)]
        for field_by_step in zip(*values_by_step, strict=True):
            if field_by_step[0] is None:
                fields.append(np.zeros(len(positions)))
            else:
                fields.append(np.concatenate(field_by_step, axis=-1))
        # Nothing is applied in a lane that is not stepped.
        fields[_APPLIED] = np.where(fields[_STEPPED], fields[_APPLIED], 0.0)

        is_kept = np.concatenate(live_by_step) & self._wanted[positions]
        self._blocks.append(np.vstack(fields).compress(is_kept, axis=1))

    def take_rows(self) -> pl.DataFrame:
        """Hand over the steps as a table, in the batch's order and then by step. This can be done only once."""
        if self._pending:
            self._pack()
        packed = np.concatenate(self._blocks, axis=1)
        self._blocks.clear()
        if not packed.size:
            return pl.DataFrame(schema=STEPS)
        packed = packed.take(np.argsort(packed[_POSITION], kind="stable"), axis=1)
        positions = packed[_POSITION].astype(np.int64)
        return build_frame(self._batch, positions, self._unpack(packed), STEPS)

    def _unpack(self, packed: Floats) -> Columns:
        """Cut packed steps into the table's columns. One that this loop does not have is left out."""
        group = self._batch.group
        signal_starts = np.cumsum([len(STEP_SCALARS), *signal_widths(group)[:-1]])
        scalar_rows, *signals = np.split(packed, signal_starts)
        scalars = dict(zip(STEP_SCALARS, scalar_rows, strict=True))
        del scalars["position"]
        info_flags = scalars.pop("info")
        if not self._measure.has_target:
            del scalars["error"]
        if self._batch.bound_arms[0].bound_monitor is None:
            del scalars["score"]
        if not group.spec.has_rewards:
            del scalars["reward"]

        columns: Columns = {name: values.astype(STEPS[name].to_python()) for name, values in scalars.items()}
        if self._measure.needs.info_key:
            columns["info"] = pl.Series(info_flags, nan_to_null=True).cast(pl.Boolean)
        for name, values in zip(SIGNALS, signals, strict=True):
            columns[name] = list_column(values)
        return columns


def _read_info_flags(step: Step, key: str, lane_count: int) -> Floats:
    """Read one key of each lane's info as 1 or 0. It is NaN where the info says neither."""
    infos = step.transition.info or {}
    flags = [as_flag(infos.get(lane, {}).get(key)) for lane in range(lane_count)]
    return np.array(flags, np.float64)
