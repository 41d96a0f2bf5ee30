"""What the episode table and the step table share: how their frames are built, and which channels they store."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.core.signals import Signal
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.evidence.format import SIGNALS

Columns = dict[str, Any]
"""A table's columns by name. Each is an array, a list or a series, or None if it is all null."""

FLOAT_BYTES = 8

STEP_SCALARS = (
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
"""The scalars of a step in memory, which come before its `SIGNALS`. `position` is the episode's in its batch."""


def build_frame(batch: EpisodeBatch, positions: Ints, columns: Columns, schema: pl.Schema) -> pl.DataFrame:
    """Build a table whose rows belong to the episodes at `positions` of the batch.

    The columns that name an episode are added. Any other that is None or not given is all null.
    """
    row_count = len(positions)
    arm_names = pl.Series([arm.name for arm in batch.bound_arms])
    columns = columns | {
        "controller": pl.Series([batch.group.controller]).new_from_index(0, row_count),
        "arm": arm_names.gather(batch.arm_of_lane[positions]),
        "task": batch.tasks[positions],
        "seed": batch.seeds[positions],
    }
    series = []
    for name, dtype in schema.items():
        if columns.get(name) is None:
            series.append(_one_null(name, dtype).new_from_index(0, row_count))
        else:
            series.append(pl.Series(name, columns[name]))
    return pl.DataFrame(series)


@cache
def _one_null(name: str, dtype: pl.DataType) -> pl.Series:
    """Give a column of one null, which takes far longer to make than to repeat."""
    return pl.Series(name, [None], dtype)


def list_column(values: Floats, present: Mask | None = None) -> pl.Series:
    """Turn `values`, of shape (channels, rows), into one list for each row. A row that is not `present` is null."""
    width, row_count = values.shape
    if not width:
        return pl.Series([[]], dtype=pl.List(pl.Float64)).new_from_index(0, row_count)
    lists = pl.Series(values.T.ravel()).reshape((row_count, width)).cast(pl.List(pl.Float64))
    if present is None or present.all():
        return lists
    rows_or_null = pl.Series(np.arange(row_count)).scatter(np.flatnonzero(~present), None)
    return lists.gather(rows_or_null)


def stored_channels(group: ArmGroup, signal: Signal) -> Ints | slice:
    """Find the channels of a signal that are stored. It is a slice if they all are."""
    if group.keeps_images or not signal.is_image.any():
        return slice(None)
    return np.flatnonzero(~signal.is_image)


def signal_widths(group: ArmGroup) -> list[int]:
    """Count the stored channels of each of a step's `SIGNALS`."""
    spec = group.spec
    state = len(spec.state.low[stored_channels(group, spec.state)])
    reading = len(spec.reading.low[stored_channels(group, spec.reading)])
    target = spec.target_width
    if not target:
        target = len(group.measure.target)
    widths = {
        "state": state,
        "target": target,
        "measured": reading,
        "observed": reading,
        "command": spec.command.width,
        "sent": spec.command.width,
        "applied": spec.command.width,
        "next_state": state,
    }
    return [widths[name] for name in SIGNALS]


def step_bytes(group: ArmGroup) -> int:
    """Work out the size of one step of one episode in memory."""
    return FLOAT_BYTES * (len(STEP_SCALARS) + sum(signal_widths(group)))
