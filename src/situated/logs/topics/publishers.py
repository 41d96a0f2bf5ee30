"""A state's topic on which two nodes publish, so that its rows jump between two things."""

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.logs.layout import Layout
from situated.logs.topics.recording import RECEIVED, SENDER, Stream

_FEWEST_TURNS = 4
"""One node may take over from another. Two that run at once take turns again and again."""
_TIMES_THE_USUAL_MOVE = 5
_NEARLY_ALL = 0.8
_PERIODS_AROUND_AN_EXTRA_MESSAGE = 1.5
"""Its neighbours are one period apart. Those of a message that has a place in the schedule are two."""
_EVEN_STRIDES = 0.9
_ALIKE_IN_COUNT = 0.95


def _is_spike(values: Floats) -> Mask:
    """For each value but the first and the last, whether it is far from two neighbours that agree."""
    moves = np.abs(np.diff(values))
    across = np.abs(values[2:] - values[:-2])
    return np.asarray(np.minimum(moves[:-1], moves[1:]) > _TIMES_THE_USUAL_MOVE * across)


def _is_intruder(values: Floats, received: Floats) -> Mask | None:
    """Which messages are of a second node, where only their values and times show it. None if nothing does.

    A sensor's glitch takes the place of a true message. Another node's message comes between two.
    """
    is_spike = np.pad(_is_spike(values), 1)
    strides, moves = np.diff(received), np.abs(np.diff(values))
    if is_spike.sum() < _FEWEST_TURNS:
        return None
    if is_spike.mean() > _NEARLY_ALL:  # two nodes of one rate take turns, and seldom evenly
        shorter, longer = sorted(np.median(strides[first::2]) for first in (0, 1))
        return np.arange(len(values)) % 2 == 1 if shorter < _EVEN_STRIDES * longer else None
    is_calm = ~(is_spike[:-1] | is_spike[1:])
    if not is_calm.any():
        return None
    is_spike[1:] &= moves > _TIMES_THE_USUAL_MOVE * moves[is_calm].mean()
    around = np.pad(strides[:-1] + strides[1:], 1)
    is_extra = is_spike & (around < _PERIODS_AROUND_AN_EXTRA_MESSAGE * np.median(strides[is_calm]))
    return is_spike if is_extra.sum() >= max(_FEWEST_TURNS, _NEARLY_ALL * is_spike.sum()) else None


def _with_unmarked_senders(rows: pl.DataFrame) -> pl.DataFrame:
    """A ROS 2 bag does not say who sent a message."""
    if rows[SENDER].n_unique() > 1 or rows.height <= 2 * _FEWEST_TURNS:
        return rows
    received = (rows[RECEIVED] - rows[RECEIVED][0]).cast(pl.Float64).to_numpy()
    for name, cells in rows.to_dict().items():
        is_number = "\0" in name and cells.dtype.is_numeric() and cells.is_finite().all()
        if is_number and (is_intruder := _is_intruder(cells.to_numpy(), received)) is not None:
            return rows.with_columns(pl.Series(SENDER, is_intruder, pl.Int64))
    return rows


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
    rows = _with_unmarked_senders(rows)
    is_turn = (rows[SENDER].diff() != 0).fill_null(False)
    counts = rows[SENDER].value_counts(sort=True)
    if layout.publisher == "busiest":
        if len(counts) > 1 and counts["count"][1] > _ALIKE_IN_COUNT * counts["count"][0] and _disagree(rows, is_turn):
            raise InputError(
                f"{stream.topic} has two publishers that disagree, and neither is the busier. Record each on a topic "
                "of its own."
            )
        return rows.filter(pl.col(SENDER) == counts[SENDER][0])
    if is_turn.sum() >= _FEWEST_TURNS and _disagree(rows, is_turn):
        raise InputError(
            f"{stream.topic} seems to have a second publisher: {counts['count'][1]:,} of its {rows.height:,} messages "
            'have another sender, shape or schedule than most, and other values. Set log.publisher = "busiest" to '
            'read only the commonest kind, or "all" if all are the state.'
        )
    return rows
