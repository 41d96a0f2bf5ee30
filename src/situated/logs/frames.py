"""The frame in which every format gives a batch of rows.

It has the column `LINE`, and a column for each channel of each wanted column, under its `channel_key`. A column that
holds a list of numbers in each row has a channel for each of those. Any other column has one channel.
"""

import polars as pl

from situated.core.errors import InputError

LINE = "$line"
"""The number of each row's line in its file, or of its message on its topic, from 1."""
STALE = "$stale"
"""Only in a recording's frame: the topic, if any, whose latest message is too old to stand for it on this row."""
ALL_CHANNELS = "^.*\0.*$"
"""Selects every channel of a frame."""

CELLS_AT_ONCE = 600_000
"""About how many cells a reader parses for one frame."""
ROWS_AT_ONCE = 500_000
"""The rows in each frame of a log that had to be read whole."""
USUAL_WIDTH = 16
"""The number of columns by which frames are sized when a file's columns are not known yet."""


def channel_key(column: str, channel: int = 0) -> str:
    """Give the name under which a frame holds one channel of a column."""
    return f"{column}\0{channel}"


def is_channel_key(key: str) -> bool:
    return "\0" in key


def column_of(key: str) -> str:
    """Give the column that a channel's key is of, or "" for any other key."""
    return key.rpartition("\0")[0]


def channel_keys(frame: pl.DataFrame, column: str) -> list[str]:
    """List the keys of the channels that a frame has for a column."""
    return [key for key in frame.columns if column_of(key) == column]


def split_channels(column: str, values: pl.Series, lines: pl.Series) -> list[pl.Series]:
    """Split a column of lists into its channels, each named by its key. A column of single values is one channel.

    Raises:
        InputError: If its cells are nested more deeply than a list, or its lists differ in length.
    """
    if not values.dtype.is_nested():
        return [values.alias(channel_key(column))]
    if isinstance(values.dtype, pl.Struct) or values.dtype.inner.is_nested():  # type: ignore[attr-defined]
        raise InputError(f'"{column}" holds more than a list of numbers. Name a part of it, as in "{column}[0]".')
    if isinstance(values.dtype, pl.Array):
        values = values.arr.to_list()

    lengths = values.list.len().replace(0, None)
    widths = lengths.drop_nulls().unique(maintain_order=True).to_list()
    if not widths:
        return []
    if len(widths) > 1:
        first, second = (lines.filter(lengths == width)[0] for width in widths[:2])
        raise InputError(
            f'"{column}" has {widths[0]} numbers in row {first}, and {widths[1]} in row {second}. Give each as many.'
        )
    return [
        values.list.get(channel, null_on_oob=True).alias(channel_key(column, channel)) for channel in range(widths[0])
    ]
