"""Which time each of a recording's messages has: its stamp or its receipt, on one clock for all topics."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.logs.columns import LINE
from situated.logs.joints import JointOrder, reordered
from situated.logs.layout import TIME, Layout
from situated.logs.topics.publishers import from_one_publisher
from situated.logs.topics.recording import RECEIVED, SENDER, STAMP, Recording, Stream

_OTHER_CLOCK = 10**9
"""A stamp that is so many nanoseconds from the time of receipt is taken to be of another clock."""
_BY_RECEIPT = 'To time every topic by its receipt, set log.clock = "receipt"'
SIMULATED = "/clock"
_SAME_PACE = 0.02
"""Two clocks run alike if their rates differ by less than this share."""
_LEAST_DRIFT = 200_000_000
"""The nanoseconds by which they must part, so that a queue that fills is not taken for another rate."""


def stamps_of(stream: Stream) -> Ints | None:
    """None where the publisher did not fill them in."""
    stamps = stream.rows[STAMP]
    is_unset = stamps.has_nulls() or (stamps == 0).sum() > (len(stamps) > 1) or stamps.n_unique() == 1 < len(stamps)
    return None if is_unset else stamps.to_numpy()


def period_of(times: Ints) -> float:
    """The usual time from one to the next, or 0 if there is none."""
    strides = np.diff(times)
    return float(np.median(strides[strides > 0])) if (strides > 0).any() else 0.0


def _fall(times: Ints) -> float | None:
    """The seconds by which they go back, if that is more than messages overtake each other."""
    back = np.diff(times).min(initial=0)
    if back >= -max(_OTHER_CLOCK / 2, 5 * period_of(np.sort(times))):
        return None
    return float(-back / 1e9)


def clock_reset(stream: Stream, times: Ints) -> str | None:
    fall = _fall(times[np.argsort(stream.rows[RECEIVED].to_numpy(), kind="stable")])
    if fall is None:
        return None
    return f"the stamps of {stream.topic} go back by {fall:.3g} s, as if a clock was reset. {_BY_RECEIPT}."


def _pace(stream: Stream) -> float | None:
    """How fast its stamps run beside its receipts, if that is steadily another rate."""
    stamps = stamps_of(stream)
    if stamps is None or len(stamps) < 8 or clock_reset(stream, stamps):
        return None
    received = stream.rows[RECEIVED].to_numpy()
    marks = np.linspace(0, len(stamps) - 1, 5).astype(np.int64)
    stamped, passed = np.diff(stamps[marks]), np.diff(received[marks])
    if (passed <= 0).any() or abs(stamped.sum() - passed.sum()) < _LEAST_DRIFT:
        return None
    paces = stamped / passed
    if (paces > 1 + _SAME_PACE).all() or (paces < 1 - _SAME_PACE).all():
        return float(stamped.sum() / passed.sum())
    return None


def receive_in_simulated_time(recording: Recording, streams: Sequence[Stream]) -> None:
    """A simulator's /clock tells what its time was at each receipt."""
    (clock,) = recording.read({SIMULATED: {"whole": "clock.sec", "rest": "clock.nanosec"}})
    if clock.rows.height < 2:
        return
    ticks = clock.rows.sort(RECEIVED)
    wall = ticks[RECEIVED].to_numpy()
    simulated = (ticks[f"whole\0{0}"].cast(pl.Int64) * 10**9 + ticks[f"rest\0{0}"].cast(pl.Int64)).to_numpy()
    if wall[-1] == wall[0] or np.abs(simulated - wall).max() < _LEAST_DRIFT:
        return  # it was recorded in simulated time
    stamps = stamps_of(streams[0])
    if stamps is not None and abs(np.median(stamps - streams[0].rows[RECEIVED].to_numpy())) < _LEAST_DRIFT:
        return  # the state is not the simulator's
    if fall := _fall(simulated):
        raise InputError(
            f"{SIMULATED} goes back by {fall:.3g} s, as if the simulation was reset. To go by the recorder's own "
            'time, set log.clock = "wall".'
        )
    pace = (simulated[-1] - simulated[0]) / (wall[-1] - wall[0])
    for stream in streams:
        since = stream.rows[RECEIVED].to_numpy() - wall[0]
        beyond = since - since.clip(0, wall[-1] - wall[0])
        elapsed = np.interp(since, wall - wall[0], simulated - simulated[0]) + pace * beyond
        stream.rows = stream.rows.with_columns(pl.Series(RECEIVED, simulated[0] + elapsed.round().astype(np.int64)))


def _check_paces(streams: Sequence[Stream]) -> None:
    for stream in streams:
        if (pace := _pace(stream)) is not None:
            raise InputError(
                f"the stamps of {stream.topic} run {pace:.3g} times as fast as the recorder's clock, as simulated "
                f"time does, so the two cannot be mixed. Record {SIMULATED} too, or stamp every topic. If the "
                'recorder\'s time is the true one, set log.clock = "wall".'
            )


def _check_clocks(streams: Sequence[Stream], times: Sequence[Ints]) -> None:
    offsets = {}
    for stream, own in zip(streams, times, strict=True):
        received = stream.rows[RECEIVED].to_numpy()
        if reset := clock_reset(stream, own):
            raise InputError(reset)
        if len(own) > 2 or np.abs(received - own).max() > 86400 * _OTHER_CLOCK:  # a latched message may be old
            offsets[stream.topic] = float(np.median(received - own))
    for topic, offset in offsets.items():
        first, usual = next(iter(offsets.items()))
        if abs(offset - usual) > _OTHER_CLOCK:
            raise InputError(
                f"{first} and {topic} are timed by different clocks, {abs(offset - usual) / 1e9:.6g} s apart. "
                f"{_BY_RECEIPT}."
            )


def _check_receipts(stream: Stream) -> None:
    """A recorder that takes its time from a simulator starts again when that does."""
    received = stream.rows[RECEIVED].to_numpy()
    if (fall := _fall(received)) is not None:
        raise InputError(
            f"the recorder's clock goes back by {fall:.3g} s among the messages of {stream.topic}, as if it was reset. "
            "Cut the recording there, and name each part as a log."
        )


def timed(recording: Recording, columns: Sequence[str], layout: Layout, joints: JointOrder) -> list[Stream]:
    """The first column's stream, and then the others, in order of `TIME`: nanoseconds from that one's first message."""
    streams = sorted(recording.streams(columns), key=lambda stream: columns[0] not in stream.columns)
    places = joints.places({column: own for stream in streams for column, own in stream.labels.items()}, layout)
    streams[0].rows = from_one_publisher(streams[0], layout)
    _check_receipts(streams[0])
    by_stamps = layout.clock == "stamp" or (layout.clock is None and recording.goes_by_stamps)
    stamps = [stamps_of(stream) if by_stamps else None for stream in streams]
    if layout.clock != "wall" and any(stamped is None for stamped in stamps):
        if SIMULATED in recording.topics:
            receive_in_simulated_time(recording, streams)
        _check_paces(streams)
    times = [
        stream.rows[RECEIVED].to_numpy() if own is None else own for stream, own in zip(streams, stamps, strict=True)
    ]
    if by_stamps:
        _check_clocks(streams, times)
    for stream, own in zip(streams, times, strict=True):
        rows = reordered(stream.rows, places).with_columns(pl.Series(TIME, own - times[0].min()))
        stream.lateness = float(np.median(rows[RECEIVED] - own)) / 1e9
        stream.rows = rows.sort(TIME, RECEIVED, LINE).drop(SENDER, strict=False)
    return streams
