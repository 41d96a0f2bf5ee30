"""A finished batch as rows of the evidence tables."""

from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.core.signals import Signal
from situated.engine.loop.batch import ArmGroup, EpisodeBatch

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


def _vectors(values: Floats, present: Mask | None = None) -> pl.Series:
    """One list per column of `values`, and null where it is not `present`."""
    width, count = values.shape
    if not width:
        return pl.Series([[]], dtype=pl.List(pl.Float64)).new_from_index(0, count)
    lists = pl.Series(values.T.ravel()).reshape((count, width)).arr.to_list()
    if present is None or present.all():
        return lists
    return lists.gather(pl.Series(np.arange(count)).scatter(np.flatnonzero(~present), None))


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
