"""A table's clock that goes back: because it wrapped, because it was reset, or because rows are out of order."""

import numpy as np
import polars as pl

from situated.logs.gaps import IS_FIRST
from situated.logs.layout import Layout
from situated.logs.units import usual_stride

_COUNTS = (2**16, 2**24, 2**31, 2**32)
_DAY = 86_400.0
_PERIODS_ACROSS_A_WRAP = 3
_PERIODS_ACROSS_A_RESET = 5
_SHARE_OF_FALLS_IN_NO_ORDER = 0.1
"""Rows whose times fall more often than this were not written in order, and tell nothing of their clock."""


class Unwrapper:
    """Carries one file's clock on past each overflow of its counter, and a time of day past midnight."""

    def __init__(self, layout: Layout) -> None:
        self._spans = np.array(_COUNTS, np.float64)
        if layout.time:
            self._spans = np.append(np.outer(self._spans, (1, 1e-3, 1e-6, 1e-9)), _DAY)
        self._last: float | None = None
        self._offset = 0.0
        self._period: float | None = None

    def __call__(self, moments: pl.Series) -> pl.Series:
        times = moments.to_numpy()
        strides = np.diff(times, prepend=times[0] if self._last is None else self._last)
        self._last = times[-1]
        self._period = self._period or usual_stride(moments.head(1000))
        falls = np.flatnonzero(strides < 0)
        if not self._period or not (len(falls) or self._offset):
            return moments
        # A wrap is a fall that one whole span turns into an ordinary stride.
        unwrapped = strides[falls, None] + self._spans
        fits = (unwrapped > 0) & (unwrapped <= _PERIODS_ACROSS_A_WRAP * self._period)
        fits &= self._spans > 100 * self._period
        added = np.zeros(len(times))
        added[falls] = (fits * self._spans).max(axis=1, initial=0.0)
        offsets = self._offset + np.cumsum(added)
        self._offset = offsets[-1]
        return moments + offsets


def _reset_episodes(written: pl.DataFrame, layout: Layout) -> pl.Series:
    """The `row` of each episode whose rows are not merely out of place.

    Sorting puts a late row back in its hole. After a reset, it shuffles two stretches together or leaves a gap.
    """
    stride = pl.col("moment").sort().diff()
    goes_back = pl.col("place").sort_by("moment", maintain_order=True).diff() < 0
    is_gap = stride > _PERIODS_ACROSS_A_RESET * stride.median()
    episodes = (
        written.with_columns(place=pl.int_range(pl.len()))
        .group_by("row")
        .agg(
            count=pl.len(),
            falls=(pl.col("moment").diff() < 0).sum(),
            shuffles=goes_back.sum(),
            leaves_a_gap=(goes_back & is_gap).any(),
            repeats=(stride == 0).any(),
        )
    )
    falls = pl.col("falls")
    was_in_order = falls.is_between(1, (_SHARE_OF_FALLS_IN_NO_ORDER * pl.col("count")).clip(lower_bound=1))
    is_reset = (pl.col("shuffles") > 2 * falls) | pl.col("leaves_a_gap")
    # Steps that come twice are refused later, with their lines.
    return episodes.filter(was_in_order & is_reset & ~(pl.col("repeats") & (not layout.time)))["row"]


def in_order(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """By episode and moment. Where a clock was reset, the rows stay as written, and `reset` holds how far it fell."""
    next_episode = pl.col("row").diff()
    if rows.select(((next_episode > 0) | ((next_episode == 0) & (pl.col("moment").diff() > 0))).all()).item():
        return rows
    written = rows.sort("row", "file", "line", maintain_order=True)
    resets = _reset_episodes(written.select("row", "moment"), layout)
    if len(resets):
        stride = pl.when(~IS_FIRST & pl.col("row").is_in(resets.to_list())).then(pl.col("moment").diff())
        written = written.with_columns(stride=stride).with_columns(
            reset=pl.when(pl.col("stride") < 0).then(-pl.col("stride"))
        )
        # The later rows go on after a pause that no one could take for an ordinary stride.
        pause = 2 * _PERIODS_ACROSS_A_RESET * pl.col("stride").abs().median().over("row") + (layout.max_gap or 0)
        shift = (pl.col("reset") + pause).fill_null(0).cum_sum().over("row")
        written = written.with_columns(pl.col("moment") + shift).drop("stride")
    return written.sort("row", "moment", maintain_order=True)
