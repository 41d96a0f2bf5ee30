"""`split`: one recording cut into episodes, as its rows come.

A piece is one of those episodes. A row's mark is its value in the column by which the recording is cut, and its moment
is its time or its step.
"""

from collections.abc import Hashable
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.core.times import parse_seconds
from situated.logs.layout import Layout

_MOMENT = pl.col("moment")
_MARK = pl.col("mark")
_ROUNDING = 1e-7
"""The share of a piece by which a row may fall short of the next piece, and still begin it."""


class _Progress(NamedTuple):
    """Where a recording stood after its latest row."""

    origin: float
    """The moment of its first row."""
    moment: float | None = None
    piece: int = 0
    mark: str | bool | None = None


def _length_in_moments(length: float | str, layout: Layout) -> float:
    """Turn `split.every` into seconds for a log with times, and otherwise into the growth of its step."""
    if not isinstance(length, str):
        if layout.time:
            raise InputError(f'log.split.every = {length:g} has no unit. Write it like "10 s".')
        return length * layout.every
    if layout.time:
        return parse_seconds(length)
    if not layout.dt:
        raise InputError("log.split.every is a time, and the log has none. Declare log.dt, or give steps instead.")
    return parse_seconds(length) / layout.dt * layout.every


class Splitter:
    """Gives each typed row the number of its `piece`, from 1, and leaves out the rows that are in none.

    A row also gets the longest `rowless` time beside it that may be of its piece, and whether it `is_followed` by
    another of its recording. Its `mark` becomes the label of its piece, where that has one.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        ((way, value),) = (layout.split or {}).items()
        self._way: str = way
        """The key of `log.split`: "on", "while" or "every"."""
        self._length = _length_in_moments(value, layout) if way == "every" else 0.0
        self._waiting: dict[Hashable, pl.DataFrame] = {}
        """For each recording, its latest row so far, which waits to see what follows it."""

    def split(self, rows: pl.DataFrame, recording: Hashable) -> pl.DataFrame:
        """Cut some more rows of one recording. The last of them comes with its next rows, or from `flush`."""
        waiting = self._waiting.get(recording)
        if waiting is None:
            rows = self._number_pieces(rows, _Progress(origin=rows["moment"][0]))
        else:
            progress = _Progress(*waiting.select(_Progress._fields).row(0))
            rows = pl.concat([waiting, self._number_pieces(rows, progress)], how="diagonal_relaxed")
        self._waiting[recording] = rows[[rows.height - 1]]  # a copy, so that the batch can be freed
        rows = rows.with_columns(after=pl.col("before").shift(-1))
        return self._finish(rows.head(-1))

    def flush(self) -> pl.DataFrame:
        """Give the last row of each recording."""
        rows = pl.concat(self._waiting.values(), how="diagonal_relaxed")
        return self._finish(rows.with_columns(after=pl.lit(None, pl.Float64)))

    def _number_pieces(self, rows: pl.DataFrame, progress: _Progress) -> pl.DataFrame:
        """Add each row's `piece`, whether it `is_kept`, the time since the row `before`, and the `origin`."""
        earlier = _MOMENT.shift(fill_value=pl.lit(progress.moment, pl.Float64))
        rows = rows.with_columns(before=_MOMENT - earlier, origin=progress.origin)
        if self._way == "every":
            pieces_passed = ((_MOMENT - progress.origin) / self._length + _ROUNDING).floor().cast(pl.Int64)
            rows = rows.with_columns(piece=pieces_passed + 1, mark=None, is_kept=True)
            must_go_forward = pl.lit(True)
        else:
            rows = self._number_by_marks(rows, progress)
            must_go_forward = pl.col("piece") == pl.col("piece").shift(fill_value=progress.piece)

        backward = rows.filter((pl.col("before") < 0) & must_go_forward & pl.col("is_kept"))
        if backward.height:
            raise InputError(
                f"line {backward['line'][0]} is earlier than the one before it, so split cannot cut the rows. If they "
                "are out of order, sort them. If the clock was reset, cut the file there."
            )
        return rows

    def _number_by_marks(self, rows: pl.DataFrame, progress: _Progress) -> pl.DataFrame:
        last_mark = pl.lit(progress.mark, rows["mark"].dtype)
        rows = rows.with_columns(_MARK.forward_fill().fill_null(last_mark))  # a blank changes nothing
        is_kept = _MARK.fill_null(False) if self._way == "while" else _MARK.is_not_null()
        begins = is_kept & _MARK.ne_missing(_MARK.shift(fill_value=last_mark))
        return rows.with_columns(piece=progress.piece + begins.cast(pl.Int64).cum_sum(), is_kept=is_kept)

    def _finish(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give the rows that are kept their final columns, once each has the time until the one `after` it."""
        before = pl.col("before")
        after = pl.col("after")
        if self._way == "every":  # its pieces have known ends
            into_piece = _MOMENT - pl.col("origin") - (pl.col("piece") - 1) * self._length
            rowless = pl.max_horizontal(
                before.clip(upper_bound=into_piece), after.clip(upper_bound=self._length - into_piece)
            )
        elif self._layout.complete:
            rowless = pl.lit(None, pl.Float64)
        else:
            rowless = pl.max_horizontal(before, after)
        label = _MARK.cast(pl.String) if self._way == "on" else pl.lit(None, pl.String)
        rows = rows.filter("is_kept").with_columns(mark=label, rowless=rowless, is_followed=after.is_not_null())
        return rows.drop("before", "after", "origin", "is_kept")
