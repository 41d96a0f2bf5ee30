"""Where rows are missing from a log's episodes.

A stride is the time or the steps from one row to the next, and the period is the usual stride. In the rows here, `row`
is the number of a row's episode, and `moment` is its time or its step.
"""

import math

import polars as pl

from situated.logs.layout import Layout
from situated.logs.periods import GAP_IN_PERIODS

IS_FIRST = pl.col("row").ne_missing(pl.col("row").shift(1))
"""Whether a row is the first of its episode, among rows that are in order."""
IS_LAST = pl.col("row").ne_missing(pl.col("row").shift(-1))
"""Whether a row is the last of its episode, among rows that are in order."""
SAME_RATE = (0.6, 1.6)
"""The bounds on an episode's period, as a multiple of the log's, beyond which it has a rate of its own."""

_STRIDES_FOR_A_RATE = 5
"""An episode with fewer strides than this goes by the log's period, and not by its own."""
_ROUNDING = 1e-9
"""The fraction by which a silence may exceed the longest allowed, through rounding alone."""


def with_gaps(rows: pl.DataFrame, layout: Layout, dt: float) -> pl.DataFrame:
    """Add the `stride` that leads to each row, its episode's usual one as `period`, and whether it is a `gap`.

    Rows that `split` has cut also get `open_end`, which marks a gap across a cut.

    Args:
        rows: The rows of whole episodes, in order.
        layout: The log's keys. Strides are in seconds if it names a time, and otherwise in steps.
        dt: The log's period in seconds.
    """
    rows = rows.with_columns(stride=pl.when(~IS_FIRST).then(pl.col("moment").diff()))
    stride = pl.col("stride")
    if not layout.time:
        rows = rows.with_columns(period=pl.lit(float(layout.every)), gap=(stride != layout.every).fill_null(False))
        return _with_open_ends(rows, layout.every)

    episodes = rows.group_by("row", maintain_order=True).agg(period=stride.median(), count=pl.len() - 1)
    rows = rows.with_columns(period=episodes["period"].gather(rows["row"]))
    longest: pl.Expr | float
    if layout.max_gap:
        longest = layout.max_gap
    else:
        has_enough_strides = (episodes["count"] >= _STRIDES_FOR_A_RATE).gather(rows["row"])
        has_own_rate = pl.lit(has_enough_strides) & (layout.dt is None)
        longest = GAP_IN_PERIODS * pl.when(has_own_rate).then("period").otherwise(dt)
    rows = rows.with_columns(gap=(stride > longest).fill_null(False))
    return _with_open_ends(rows, longest)


def _with_open_ends(rows: pl.DataFrame, longest: pl.Expr | float) -> pl.DataFrame:
    """Mark the gaps across the cuts that `split` made, which lie between no two rows of one episode."""
    if "rowless" not in rows.columns:
        return rows
    is_long_silence = pl.col("rowless") > longest * (1 + _ROUNDING)
    is_beside_a_gap = pl.col("gap") | pl.col("gap").shift(-1, fill_value=False)
    return rows.with_columns(open_end=is_long_silence & ~is_beside_a_gap)


def suggest_max_gap(gap: float) -> str:
    """Write a `max_gap` of two significant digits that is just above this gap."""
    last_digit = 10.0 ** (math.floor(math.log10(gap)) - 1)
    # The small addition keeps a gap that is round but for rounding error from being its own limit.
    digits = math.floor(gap / last_digit + 1e-3)
    return f"{last_digit * (digits + 1):.6g}"
