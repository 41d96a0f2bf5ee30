"""The usual time between a log's rows, and how long a silence may last.

A stride is the time from one row or message to the next. The period is the usual stride.
"""

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints

GAP_IN_PERIODS = 1.75
"""A longer stride is a gap. One lost row makes a stride of 2 periods."""
PERIODS_BRIDGED = 4
"""The longest gap in a state's messages, in periods, that is interpolated across."""
LONGEST_CLOSING_S = 1.0
"""The time by which one topic may outlast another as a robot's nodes shut down."""


def median_stride(strides: Floats | Ints) -> float:
    """Give the median of the strides that go forward, or 0 if none does."""
    forward = strides[strides > 0]
    if not len(forward):
        return 0.0
    return float(np.median(forward))


def period_of(times: Ints) -> float:
    """Give the usual stride between messages, in the unit of their times, or 0 if there is none."""
    return median_stride(np.diff(times))


def period_of_column(times: pl.Series) -> float | None:
    """Give the usual stride of a column that may have blanks, or None if it never rises."""
    strides = times.drop_nulls().diff()
    median = strides.filter(strides > 0).median()
    if isinstance(median, float):
        return median
    return None
