"""`split`: one recording cut into episodes, as its rows come."""

from collections.abc import Hashable
from typing import Any

import polars as pl

from situated.core.errors import InputError
from situated.core.times import seconds
from situated.logs.layout import Layout


class Splitter:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        ((self._way, given),) = (layout.split or {}).items()
        self._length = self._in_moments(given) if self._way == "every" else 0.0
        self._last: dict[Hashable, dict[str, Any]] = {}
        """For each recording, its latest row so far."""

    def _in_moments(self, length: float | str) -> float:
        layout = self._layout
        if layout.time and not isinstance(length, str):
            raise InputError(f'log.split.every = {length:g} has no unit. Write it like "10 s".')
        if not isinstance(length, str):
            return length * layout.every
        if not (layout.time or layout.dt):
            raise InputError("log.split.every is a time, and the log has none. Declare log.dt, or give steps instead.")
        return seconds(length) if layout.time or not layout.dt else seconds(length) / layout.dt * layout.every

    def pieces(self, rows: pl.DataFrame, recording: Hashable) -> pl.DataFrame:
        """One recording's rows, each with the number of its `piece`, from 1. Those that are in none are left out.

        Pieces of one length have known ends, so each row also gets the longest `rowless` time beside it in its piece.
        """
        last = self._last.get(recording, {"mark": None, "piece": 0, "moment": None, "origin": rows["moment"][0]})
        moment, mark = pl.col("moment"), pl.col("mark")
        if self._way == "every":
            piece = ((moment - last["origin"]) / self._length + 1e-7).floor().cast(pl.Int64) + 1
            into = moment - last["origin"] - (piece - 1) * self._length
            rest = pl.min_horizontal(self._length - into, (moment.shift(-1) - moment).fill_null(0))
            before = pl.min_horizontal(into, moment - moment.shift(fill_value=last["moment"] or moment.first()))
            rows = rows.with_columns(piece=piece, mark=None, rowless=pl.max_horizontal(before, rest))
            is_kept = pl.lit(True)
        else:
            before = pl.lit(last["mark"], rows["mark"].dtype)
            rows = rows.with_columns(mark.forward_fill().fill_null(before))  # a blank changes nothing
            is_kept = mark.fill_null(False) if self._way == "while" else mark.is_not_null()
            begins = is_kept & mark.ne_missing(mark.shift(fill_value=before))
            rows = rows.with_columns(piece=last["piece"] + begins.cast(pl.Int64).cum_sum())
        goes_back = moment < moment.shift(fill_value=pl.lit(last["moment"], pl.Float64))
        goes_on = pl.lit(self._way == "every") | (pl.col("piece") == pl.col("piece").shift(fill_value=last["piece"]))
        if (odd := rows.filter(goes_back & goes_on & is_kept)).height:
            raise InputError(
                f"line {odd['line'][0]} is earlier than the one before it. Sort the rows, so that split can cut them."
            )
        self._last[recording] = last | rows.select("mark", "piece", "moment").row(-1, named=True)
        label = mark.cast(pl.String) if self._way == "on" else pl.lit(None, pl.String)
        return rows.filter(is_kept).with_columns(mark=label)
