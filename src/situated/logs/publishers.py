"""A state's topic on which two nodes publish, so that its rows jump between two things."""

import numpy as np
import polars as pl

from situated.core.errors import InputError
from situated.logs.layout import Layout
from situated.logs.recording import SENDER, Stream

_FEWEST_TURNS = 4
"""One node may take over from another. Two that run at once take turns again and again."""
_TIMES_THE_USUAL_MOVE = 5


def _disagree(rows: pl.DataFrame, is_turn: pl.Series) -> bool:
    """Whether the values jump where the sender changes, beside how they move between one sender's messages."""
    for name in rows.columns:
        if "\0" in name and rows[name].dtype.is_numeric():
            jumps = rows[name].diff().abs().filter(is_turn).fill_nan(None).drop_nulls()
            moves = rows.select(pl.col(name).diff().abs().over(SENDER)).to_series().fill_nan(None).drop_nulls()
            if (
                len(jumps)
                and len(moves)
                and np.mean(jumps.to_numpy()) > _TIMES_THE_USUAL_MOVE * np.mean(moves.to_numpy())
            ):
                return True
    return False


def from_one_publisher(stream: Stream, layout: Layout) -> pl.DataFrame:
    """The stream's rows, as they were recorded."""
    rows = stream.rows
    if SENDER not in rows.columns or layout.publisher == "all":
        return rows
    is_turn = (rows[SENDER].diff() != 0).fill_null(False)
    counts = rows[SENDER].value_counts(sort=True)
    if layout.publisher == "busiest":
        return rows.filter(pl.col(SENDER) == counts[SENDER][0])
    if is_turn.sum() >= _FEWEST_TURNS and _disagree(rows, is_turn):
        raise InputError(
            f"{stream.topic} seems to have a second publisher: {counts['count'][1]:,} of its {rows.height:,} messages "
            'have another sender or shape than most, and other values. Set log.publisher = "busiest" to read only '
            'the commonest kind, or "all" if all are the state.'
        )
    return rows
