"""When one column of a table has its values. The rows here are in order of `STRETCH` and `time`."""

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.logs.periods import GAP_IN_PERIODS, median_stride

STRETCH = "stretch"
"""Which stretch of its file's clock a row is in. A stretch is of one episode, and ends where the clock is reset."""
FEWEST_SAMPLES = 10
_FEWEST_BLANKS = 3
"""With fewer than `FEWEST_SAMPLES` values or this many blanks, a few lost values could pass for a slower rate."""


def has_value(rows: pl.DataFrame, name: str) -> Mask:
    return rows[name].is_not_null().to_numpy()


def _strides_of(rows: pl.DataFrame, name: str) -> Floats:
    """Give the time from each of a column's values to the next, and NaN from one stretch to another."""
    filled = rows.filter(pl.col(name).is_not_null())
    return filled.select(pl.col("time").diff().over(STRETCH)).to_series().to_numpy()[1:]


def measure_period(rows: pl.DataFrame, name: str) -> float:
    """Give the usual time between a column's values, or 0 if no stretch has two."""
    return median_stride(_strides_of(rows, name))


def is_on_schedule(rows: pl.DataFrame, name: str) -> Mask:
    """Whether each row lies between two of a column's values that have no gap between them."""
    strides = _strides_of(rows, name)
    is_ordinary = strides <= GAP_IN_PERIODS * median_stride(strides)
    # The rows before the first value and after the last lie between no two.
    by_values_so_far = np.concatenate([[False], is_ordinary, [False]])
    return np.asarray(by_values_so_far[np.cumsum(has_value(rows, name))])


def has_its_own_rate(rows: pl.DataFrame, name: str) -> bool:
    """Whether a column's blanks mostly fall where none of its values was due. Lost values would leave gaps."""
    is_filled = has_value(rows, name)
    places = np.flatnonzero(is_filled)
    if len(places) < FEWEST_SAMPLES:
        return False
    blanks = places[-1] - places[0] + 1 - len(places)
    blanks_on_schedule = (is_on_schedule(rows, name) & ~is_filled).sum()
    return bool(blanks_on_schedule >= _FEWEST_BLANKS and 2 * blanks_on_schedule > blanks)
