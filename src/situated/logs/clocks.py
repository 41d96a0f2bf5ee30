"""A table's clock that goes back: because it wrapped, because it was reset, or because rows are out of order.

A row's moment is its time or its step. A stride is the change in moment from one row to the next, and the period is the
usual stride.
"""

import numpy as np
import polars as pl

from situated.logs.gaps import IS_FIRST
from situated.logs.layout import Layout
from situated.logs.periods import period_of_column
from situated.logs.units import SECONDS_IN_A_DAY

PERIODS_OF_A_RESET = 5
"""A clock that jumps by more than this many periods may have been reset."""
SHARE_OF_FALLS_IN_NO_ORDER = 0.1
"""Rows whose times fall more often than this were not written in order, and tell nothing of their clock."""

_COUNTER_SPANS = (2**16, 2**24, 2**31, 2**32)
"""The counts at which a counter overflows."""
_TICKS_S = (1, 1e-3, 1e-6, 1e-9)
"""The times that one count of a clock may stand for."""
_PERIODS_ACROSS_A_WRAP = 3
"""The longest stride that may cross a wrap, in periods."""
_FEWEST_PERIODS_IN_A_SPAN = 100
"""A fall is not taken for the wrap of a counter that would overflow in fewer periods than this."""
_ROWS_THAT_TELL_THE_PERIOD = 1000


class Unwrapper:
    """Carries one file's clock on past each overflow of its counter, and a time of day past midnight."""

    def __init__(self, layout: Layout) -> None:
        self._spans = np.array(_COUNTER_SPANS, np.float64)
        """The amounts by which the clock may fall as it wraps: in seconds for times, and otherwise in steps."""
        if layout.time:
            self._spans = np.append(np.outer(self._spans, _TICKS_S), float(SECONDS_IN_A_DAY))
        self._last_moment: float | None = None
        self._offset = 0.0
        """The sum of the spans of all wraps so far."""
        self._period: float | None = None

    def unwrap(self, moments: pl.Series) -> pl.Series:
        """Give the file's next times or steps on a clock that does not wrap."""
        times = moments.to_numpy()
        previous = times[0] if self._last_moment is None else self._last_moment
        strides = np.diff(times, prepend=previous)
        self._last_moment = times[-1]
        if not self._period:
            self._period = period_of_column(moments.head(_ROWS_THAT_TELL_THE_PERIOD))
        falls = np.flatnonzero(strides < 0)
        if not self._period or not (len(falls) or self._offset):
            return moments

        # A wrap is a fall that one whole span turns into an ordinary stride. These arrays are (falls, spans).
        unwrapped = strides[falls, None] + self._spans
        fits = (unwrapped > 0) & (unwrapped <= _PERIODS_ACROSS_A_WRAP * self._period)
        fits &= self._spans > _FEWEST_PERIODS_IN_A_SPAN * self._period

        added = np.zeros(len(times))
        added[falls] = (fits * self._spans).max(axis=1, initial=0.0)
        offsets = self._offset + np.cumsum(added)
        self._offset = offsets[-1]
        return moments + offsets


def _find_reset_episodes(written: pl.DataFrame, layout: Layout) -> pl.Series:
    """Find the `row` of each episode whose clock was reset, and whose rows are not merely out of place.

    Sorting puts a late row back in its hole. After a reset, it shuffles two stretches together or leaves a gap.
    """
    sorted_stride = pl.col("moment").sort().diff()
    goes_back = pl.col("place").sort_by("moment", maintain_order=True).diff() < 0
    is_gap = sorted_stride > PERIODS_OF_A_RESET * sorted_stride.median()
    numbered = written.with_columns(place=pl.int_range(pl.len()))
    episodes = numbered.group_by("row").agg(
        count=pl.len(),
        falls=(pl.col("moment").diff() < 0).sum(),
        shuffles=goes_back.sum(),
        leaves_a_gap=(goes_back & is_gap).any(),
        repeats=(sorted_stride == 0).any(),
    )
    most_falls = (SHARE_OF_FALLS_IN_NO_ORDER * pl.col("count")).clip(lower_bound=1)
    was_in_order = pl.col("falls").is_between(1, most_falls)
    is_reset = was_in_order & ((pl.col("shuffles") > 2 * pl.col("falls")) | pl.col("leaves_a_gap"))
    if not layout.time:  # steps that come twice are refused later, with their lines
        is_reset &= ~pl.col("repeats")
    return episodes.filter(is_reset)["row"]


def _carry_on_past_resets(written: pl.DataFrame, reset_episodes: pl.Series, layout: Layout) -> pl.DataFrame:
    """Shift the moments after each reset, so that they follow those before it, and add `reset`."""
    is_inside = ~IS_FIRST & pl.col("row").is_in(reset_episodes.to_list())
    written = written.with_columns(stride=pl.when(is_inside).then(pl.col("moment").diff()))
    stride = pl.col("stride")
    written = written.with_columns(reset=pl.when(stride < 0).then(-stride))
    # The later rows go on after a pause that no one could take for an ordinary stride.
    pause = 2 * PERIODS_OF_A_RESET * stride.abs().median().over("row") + (layout.max_gap or 0)
    shift = (pl.col("reset") + pause).fill_null(0).cum_sum().over("row")
    return written.with_columns(pl.col("moment") + shift).drop("stride")


def sort_rows(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Sort rows by episode and moment.

    Where a clock was reset, the rows stay as they were written, and a new column `reset` holds how far it fell.
    """
    episode_change = pl.col("row").diff()
    goes_forward = (episode_change > 0) | ((episode_change == 0) & (pl.col("moment").diff() > 0))
    if rows.select(goes_forward.all()).item():
        return rows
    written = rows.sort("row", "file", "line", maintain_order=True)
    reset_episodes = _find_reset_episodes(written.select("row", "moment"), layout)
    if len(reset_episodes):
        written = _carry_on_past_resets(written, reset_episodes, layout)
    return written.sort("row", "moment", maintain_order=True)
