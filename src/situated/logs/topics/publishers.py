"""A state's topic on which two nodes publish, so that its rows jump between two things."""

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask
from situated.core.errors import InputError
from situated.logs.frames import is_channel_key
from situated.logs.layout import Layout
from situated.logs.topics.recording import RECEIVED, SENDER, Stream

_FEWEST_TURNS = 4
"""The fewest changes of sender that show two nodes running at once. With fewer, one may have taken over."""
_TIMES_THE_USUAL_MOVE = 5
"""A value jumps if it moves by more than this multiple of its usual change."""
_NEARLY_ALL = 0.8
_PERIODS_AROUND_AN_EXTRA_MESSAGE = 1.5
"""An extra message's neighbours are one period apart, and a regular message's are two. This lies halfway."""
_EVEN_STRIDES = 0.9
"""Alternate strides are even if the shorter is at least this share of the longer."""
_ALIKE_IN_COUNT = 0.95
"""Neither publisher is the busier if one sends more than this share of what the other does."""


def _numeric_channels(rows: pl.DataFrame) -> list[pl.Series]:
    return [cells for cells in rows.get_columns() if is_channel_key(cells.name) and cells.dtype.is_numeric()]


def _is_spike(values: Floats) -> Mask:
    """Whether each value is far from two neighbours that agree. The first and the last are not."""
    moves = np.abs(np.diff(values))
    across = np.abs(values[2:] - values[:-2])
    return np.pad(np.minimum(moves[:-1], moves[1:]) > _TIMES_THE_USUAL_MOVE * across, 1)


def _find_intruders(values: Floats, received: Floats) -> Mask | None:
    """Find the messages of a second node, where only their values and times show it. None if nothing does.

    A sensor's glitch takes the place of a true message. Another node's message comes between two.
    """
    is_spike = _is_spike(values)
    if is_spike.sum() < _FEWEST_TURNS:
        return None
    strides = np.diff(received)
    if is_spike.mean() > _NEARLY_ALL:  # two nodes of one rate take turns, and seldom evenly
        shorter, longer = sorted([np.median(strides[0::2]), np.median(strides[1::2])])
        if shorter < _EVEN_STRIDES * longer:
            return np.asarray(np.arange(len(values)) % 2 == 1)
        return None

    is_calm = ~(is_spike[:-1] | is_spike[1:])
    if not is_calm.any():
        return None
    moves = np.abs(np.diff(values))
    is_spike[1:] &= moves > _TIMES_THE_USUAL_MOVE * moves[is_calm].mean()
    between_neighbours = np.pad(strides[:-1] + strides[1:], 1)
    is_extra = is_spike & (between_neighbours < _PERIODS_AROUND_AN_EXTRA_MESSAGE * np.median(strides[is_calm]))
    if is_extra.sum() >= max(_FEWEST_TURNS, _NEARLY_ALL * is_spike.sum()):
        return is_spike
    return None


def _with_inferred_senders(rows: pl.DataFrame) -> pl.DataFrame:
    """Tell two senders apart by their values and times, since a ROS 2 bag does not say who sent a message."""
    if rows[SENDER].n_unique() > 1 or rows.height <= 2 * _FEWEST_TURNS:
        return rows
    received = (rows[RECEIVED] - rows[RECEIVED][0]).cast(pl.Float64).to_numpy()
    for values in _numeric_channels(rows):
        if not values.is_finite().all():
            continue
        is_intruder = _find_intruders(values.to_numpy(), received)
        if is_intruder is not None:
            return rows.with_columns(pl.Series(SENDER, is_intruder, pl.Int64))
    return rows


def _senders_disagree(rows: pl.DataFrame, is_turn: pl.Series) -> bool:
    """Whether the values jump where the sender changes, beside how they move between one sender's messages."""
    for values in _numeric_channels(rows):
        jumps = values.diff().abs().filter(is_turn).fill_nan(None).drop_nulls()
        within_senders = rows.select(pl.col(values.name).diff().abs().over(SENDER)).to_series()
        moves = within_senders.fill_nan(None).drop_nulls()
        if not len(jumps) or not len(moves):
            continue
        if np.mean(jumps.to_numpy()) > _TIMES_THE_USUAL_MOVE * np.mean(moves.to_numpy()):
            return True
    return False


def choose_publisher(stream: Stream, layout: Layout) -> pl.DataFrame:
    """Give the stream's rows that count as the state, in the order of recording.

    Raises:
        InputError: If two publishers disagree, and `log.publisher` does not say which to read.
    """
    rows = stream.rows
    if SENDER not in rows.columns or layout.publisher == "all":
        return rows
    rows = _with_inferred_senders(rows)
    is_turn = (rows[SENDER].diff() != 0).fill_null(False)
    senders = rows[SENDER].value_counts(sort=True)
    counts = senders["count"]
    if layout.publisher == "busiest":
        is_tied = len(counts) > 1 and counts[1] > _ALIKE_IN_COUNT * counts[0]
        if is_tied and _senders_disagree(rows, is_turn):
            raise InputError(
                f"{stream.topic} has two publishers that disagree, and neither is the busier. Record each on a topic "
                "of its own."
            )
        return rows.filter(pl.col(SENDER) == senders[SENDER][0])
    if is_turn.sum() >= _FEWEST_TURNS and _senders_disagree(rows, is_turn):
        raise InputError(
            f"{stream.topic} seems to have a second publisher: {counts[1]:,} of its {rows.height:,} messages "
            'have another sender, shape or schedule than most, and other values. Set log.publisher = "busiest" to '
            'read only the commonest kind, or "all" if all are the state.'
        )
    return rows
