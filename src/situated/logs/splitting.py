"""`split`: one recording cut into episodes, as its rows come."""

from collections.abc import Hashable

import polars as pl

from situated.core.errors import InputError
from situated.core.times import seconds
from situated.logs.layout import Layout

_MOMENT, _MARK = pl.col("moment"), pl.col("mark")


class Splitter:
    """Gives each row the number of its `piece`, from 1, and leaves out those that are in none.

    A row also gets the longest `rowless` time beside it that may be of its piece, and whether it `is_followed`.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        ((self._way, given),) = (layout.split or {}).items()
        self._length = self._in_moments(given) if self._way == "every" else 0.0
        self._held: dict[Hashable, pl.DataFrame] = {}
        """For each recording, its latest row so far, which waits to see what follows it."""

    def _in_moments(self, length: float | str) -> float:
        layout = self._layout
        if layout.time and not isinstance(length, str):
            raise InputError(f'log.split.every = {length:g} has no unit. Write it like "10 s".')
        if not isinstance(length, str):
            return length * layout.every
        if not (layout.time or layout.dt):
            raise InputError("log.split.every is a time, and the log has none. Declare log.dt, or give steps instead.")
        return seconds(length) if layout.time or not layout.dt else seconds(length) / layout.dt * layout.every

    def _numbered(self, rows: pl.DataFrame, held: pl.DataFrame | None) -> pl.DataFrame:
        """With the `piece`, whether the row `is_kept`, and the time since the row `before`."""
        last = {"mark": None, "piece": 0, "moment": None, "origin": rows["moment"][0]}
        if held is not None:
            last = held.row(0, named=True)
        earlier = _MOMENT.shift(fill_value=pl.lit(last["moment"], pl.Float64))
        rows = rows.with_columns(before=_MOMENT - earlier, origin=last["origin"])
        if self._way == "every":
            piece = ((_MOMENT - last["origin"]) / self._length + 1e-7).floor().cast(pl.Int64) + 1
            rows = rows.with_columns(piece=piece, mark=None, is_kept=True)
        else:
            old_mark = pl.lit(last["mark"], rows["mark"].dtype)
            rows = rows.with_columns(_MARK.forward_fill().fill_null(old_mark))  # a blank changes nothing
            is_kept = _MARK.fill_null(False) if self._way == "while" else _MARK.is_not_null()
            begins = is_kept & _MARK.ne_missing(_MARK.shift(fill_value=old_mark))
            rows = rows.with_columns(piece=last["piece"] + begins.cast(pl.Int64).cum_sum(), is_kept=is_kept)
        goes_on = pl.lit(self._way == "every") | (pl.col("piece") == pl.col("piece").shift(fill_value=last["piece"]))
        if (odd := rows.filter((pl.col("before") < 0) & goes_on & pl.col("is_kept"))).height:
            raise InputError(
                f"line {odd['line'][0]} is earlier than the one before it, so split cannot cut the rows. If they are "
                "out of order, sort them. If the clock was reset, cut the file there."
            )
        return rows

    def _finished(self, rows: pl.DataFrame) -> pl.DataFrame:
        """From rows that have the time until the one `after` them."""
        before, after = pl.col("before"), pl.col("after")
        label = _MARK.cast(pl.String) if self._way == "on" else pl.lit(None, pl.String)
        if self._way == "every":  # its pieces have known ends
            into = _MOMENT - pl.col("origin") - (pl.col("piece") - 1) * self._length
            rowless = pl.max_horizontal(before.clip(upper_bound=into), after.clip(upper_bound=self._length - into))
        elif self._layout.complete:
            rowless = pl.lit(None, pl.Float64)
        else:
            rowless = pl.max_horizontal(before, after)
        rows = rows.filter("is_kept").with_columns(mark=label, rowless=rowless, is_followed=after.is_not_null())
        return rows.drop("before", "after", "origin", "is_kept")

    def pieces(self, rows: pl.DataFrame, recording: Hashable) -> pl.DataFrame:
        """From some more rows of one recording. The last of them comes with the next, or with the `rest`."""
        held = self._held.get(recording)
        rows = self._numbered(rows, held)
        if held is not None:
            rows = pl.concat([held, rows], how="diagonal_relaxed")
        self._held[recording] = rows[[rows.height - 1]]  # a copy, so that the batch can be freed
        return self._finished(rows.with_columns(after=pl.col("before").shift(-1)).head(-1))

    def rest(self) -> pl.DataFrame:
        """The last row of each recording."""
        rows = pl.concat(self._held.values(), how="diagonal_relaxed")
        return self._finished(rows.with_columns(after=pl.lit(None, pl.Float64)))
