"""Where rows are missing from a log's episodes."""

import math

import polars as pl

from situated.logs.layout import GAP_IN_PERIODS, Layout

IS_FIRST = pl.col("row").ne_missing(pl.col("row").shift(1))
IS_LAST = pl.col("row").ne_missing(pl.col("row").shift(-1))
"""Of its episode, among rows that are in order."""
SAME_RATE = (0.6, 1.6)
"""The bounds on an episode's period, as a multiple of the log's, beyond which it has a rate of its own."""
_STRIDES_FOR_A_RATE = 5


def with_gaps(rows: pl.DataFrame, layout: Layout, dt: float) -> pl.DataFrame:
    """With the `stride` that leads to each row, its episode's usual one as `period`, and whether it is a `gap`."""
    rows = rows.with_columns(stride=pl.when(~IS_FIRST).then(pl.col("moment").diff()))
    stride = pl.col("stride")
    if not layout.time:
        rows = rows.with_columns(period=pl.lit(float(layout.every)), gap=(stride != layout.every).fill_null(False))
        return _with_open_ends(rows, layout.every)
    own = rows.group_by("row", maintain_order=True).agg(period=stride.median(), count=pl.len() - 1)
    rows = rows.with_columns(period=own["period"].gather(rows["row"]))
    has_own_rate = pl.lit((own["count"] >= _STRIDES_FOR_A_RATE).gather(rows["row"])) & (layout.dt is None)
    longest = layout.max_gap or GAP_IN_PERIODS * pl.when(has_own_rate).then("period").otherwise(dt)
    return _with_open_ends(rows.with_columns(gap=(stride > longest).fill_null(False)), longest)


def _with_open_ends(rows: pl.DataFrame, longest: pl.Expr | float) -> pl.DataFrame:
    """A gap across a cut that `split` made lies between no two rows of one episode."""
    if "rowless" not in rows.columns:
        return rows
    is_beside_a_gap = pl.col("gap") | pl.col("gap").shift(-1, fill_value=False)
    return rows.with_columns(open_end=(pl.col("rowless") > longest * (1 + 1e-9)) & ~is_beside_a_gap)


def allowing(gap: float) -> str:
    """A short `max_gap` that is just above it."""
    scale = 10.0 ** (math.floor(math.log10(gap)) - 1)
    return f"{scale * (math.floor(gap / scale + 1e-3) + 1):.6g}"
