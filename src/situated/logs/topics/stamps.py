"""Which time each of a recording's messages has: its stamp or its receipt, on one clock for all topics.

A stamp is the time that the publisher wrote in a message, and its receipt is when the recorder got it. Times are in
nanoseconds, unless a name says otherwise.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.logs.frames import LINE, channel_key
from situated.logs.joints import JointOrder, reorder_channels
from situated.logs.layout import Layout
from situated.logs.periods import period_of
from situated.logs.roles import TIME
from situated.logs.topics.publishers import choose_publisher
from situated.logs.topics.recording import RECEIVED, SENDER, STAMP, Recording, Stream
from situated.logs.units import SECONDS_IN_A_DAY

SIMULATED_CLOCK = "/clock"
"""The topic on which a simulator publishes its time."""

_OTHER_CLOCK = 10**9
"""Two topics are taken to have different clocks if their delays from stamp to receipt differ by more."""
_LONGEST_OVERTAKING = _OTHER_CLOCK / 2
_PERIODS_OF_OVERTAKING = 5
"""Messages may overtake each other by this many periods, or `_LONGEST_OVERTAKING`. A greater fall is a reset."""
_OLDEST_LATCHED = SECONDS_IN_A_DAY * 10**9
"""A latched message may be old when it is received, but not older than this."""
_SAME_PACE = 0.02
"""Two clocks run alike if their rates differ by less than this share."""
_LEAST_DRIFT = 200_000_000
"""How far two clocks must part, so that a queue that fills is not taken for another rate."""
_FEWEST_STAMPS_FOR_A_PACE = 8
_STRETCHES_OF_A_PACE = 4
"""A rate is steady if it shows in each of this many stretches of a stream."""
_BY_RECEIPT = 'To time every topic by its receipt, set log.clock = "receipt"'


def receipts_of(stream: Stream) -> Ints:
    return stream.rows[RECEIVED].to_numpy()


def stamps_of(stream: Stream) -> Ints | None:
    """Give a stream's stamps, or None where its publisher did not fill them in."""
    stamps = stream.rows[STAMP]
    if stamps.has_nulls():
        return None
    zeros = (stamps == 0).sum()
    if len(stamps) == 1 and zeros:
        return None
    # One of several may well be 0, as a simulation's first is.
    if len(stamps) > 1 and (zeros > 1 or stamps.n_unique() == 1):
        return None
    return stamps.to_numpy()


def _measure_fall_s(times: Ints) -> float | None:
    """Give the seconds by which times go back, if that is more than messages overtake each other."""
    least_stride = np.diff(times).min(initial=0)
    overtaking = max(_LONGEST_OVERTAKING, _PERIODS_OF_OVERTAKING * period_of(np.sort(times)))
    if least_stride >= -overtaking:
        return None
    return float(-least_stride / 1e9)


def describe_reset(stream: Stream, times: Ints) -> str | None:
    """Say that the clock of a stream's `times` was reset, if they go back in the order of their receipt."""
    fall_s = _measure_fall_s(times[np.argsort(receipts_of(stream), kind="stable")])
    if fall_s is None:
        return None
    return f"the stamps of {stream.topic} go back by {fall_s:.3g} s, as if a clock was reset. {_BY_RECEIPT}."


def _measure_pace(stream: Stream) -> float | None:
    """Give how fast a stream's stamps run relative to its receipts. None unless the two rates differ steadily."""
    stamps = stamps_of(stream)
    if stamps is None or len(stamps) < _FEWEST_STAMPS_FOR_A_PACE or describe_reset(stream, stamps):
        return None
    bounds = np.linspace(0, len(stamps) - 1, _STRETCHES_OF_A_PACE + 1).astype(np.int64)
    by_stamps = np.diff(stamps[bounds])
    by_receipts = np.diff(receipts_of(stream)[bounds])
    if (by_receipts <= 0).any() or abs(by_stamps.sum() - by_receipts.sum()) < _LEAST_DRIFT:
        return None
    paces = by_stamps / by_receipts
    if (paces > 1 + _SAME_PACE).all() or (paces < 1 - _SAME_PACE).all():
        return float(by_stamps.sum() / by_receipts.sum())
    return None


def receive_in_simulated_time(recording: Recording, streams: Sequence[Stream]) -> None:
    """Replace the streams' times of receipt with the simulator's time at each, which its /clock tells.

    They stay as they are if they were recorded in simulated time, or the first stream is not the simulator's.

    Raises:
        InputError: If the simulation was reset.
    """
    (clock,) = recording.read({SIMULATED_CLOCK: {"seconds": "clock.sec", "nanoseconds": "clock.nanosec"}})
    if clock.rows.height < 2:
        return
    ticks = clock.rows.sort(RECEIVED)
    wall = ticks[RECEIVED].to_numpy()
    seconds = ticks[channel_key("seconds")].cast(pl.Int64)
    nanoseconds = ticks[channel_key("nanoseconds")].cast(pl.Int64)
    simulated = (seconds * 10**9 + nanoseconds).to_numpy()
    if wall[-1] == wall[0] or np.abs(simulated - wall).max() < _LEAST_DRIFT:
        return  # it was recorded in simulated time
    stamps = stamps_of(streams[0])
    if stamps is not None and abs(np.median(stamps - receipts_of(streams[0]))) < _LEAST_DRIFT:
        return  # the state is not the simulator's
    if fall_s := _measure_fall_s(simulated):
        raise InputError(
            f"{SIMULATED_CLOCK} goes back by {fall_s:.3g} s, as if the simulation was reset. To go by the recorder's "
            'own time, set log.clock = "wall".'
        )

    mean_pace = (simulated[-1] - simulated[0]) / (wall[-1] - wall[0])
    for stream in streams:
        since_first_tick = receipts_of(stream) - wall[0]
        beyond_the_ticks = since_first_tick - since_first_tick.clip(0, wall[-1] - wall[0])
        elapsed = np.interp(since_first_tick, wall - wall[0], simulated - simulated[0]) + mean_pace * beyond_the_ticks
        stream.rows = stream.rows.with_columns(pl.Series(RECEIVED, simulated[0] + elapsed.round().astype(np.int64)))


def _check_paces(streams: Sequence[Stream]) -> None:
    """Refuse stamps that run at another rate than the recorder's clock, by which some other topic is timed."""
    for stream in streams:
        pace = _measure_pace(stream)
        if pace is not None:
            raise InputError(
                f"the stamps of {stream.topic} run {pace:.3g} times as fast as the recorder's clock, as simulated "
                f"time does, so the two cannot be mixed. Record {SIMULATED_CLOCK} too, or stamp every topic. If the "
                'recorder\'s time is the true one, set log.clock = "wall".'
            )


def _check_one_clock(streams: Sequence[Stream], stream_times: Sequence[Ints]) -> None:
    """Refuse streams whose times go back, or are of different clocks."""
    offsets = {}
    for stream, times in zip(streams, stream_times, strict=True):
        if reset := describe_reset(stream, times):
            raise InputError(reset)
        delays = receipts_of(stream) - times
        may_be_latched = len(times) <= 2 and np.abs(delays).max() <= _OLDEST_LATCHED
        if not may_be_latched:
            offsets[stream.topic] = float(np.median(delays))
    if not offsets:
        return
    first_topic = next(iter(offsets))
    for topic, offset in offsets.items():
        apart = abs(offset - offsets[first_topic])
        if apart > _OTHER_CLOCK:
            raise InputError(
                f"{first_topic} and {topic} are timed by different clocks, {apart / 1e9:.6g} s apart. {_BY_RECEIPT}."
            )


def _check_receipts(stream: Stream) -> None:
    """Refuse receipts that go back. A recorder that takes its time from a simulator starts again when that does."""
    fall_s = _measure_fall_s(receipts_of(stream))
    if fall_s is not None:
        raise InputError(
            f"the recorder's clock goes back by {fall_s:.3g} s among the messages of {stream.topic}, as if it was "
            "reset. Cut the recording there, and name each part as a log."
        )


def _choose_times(recording: Recording, streams: Sequence[Stream], layout: Layout) -> list[Ints]:
    """Give the times of each stream's messages: their stamps where those count, and otherwise their receipts."""
    by_stamps = layout.clock == "stamp" or (layout.clock is None and recording.goes_by_stamps)
    stream_stamps: list[Ints | None] = [None] * len(streams)
    if by_stamps:
        stream_stamps = [stamps_of(stream) for stream in streams]
    if layout.clock != "wall" and any(stamps is None for stamps in stream_stamps):
        if SIMULATED_CLOCK in recording.topics:
            receive_in_simulated_time(recording, streams)
        _check_paces(streams)

    stream_times = []
    for stream, stamps in zip(streams, stream_stamps, strict=True):
        times = receipts_of(stream) if stamps is None else stamps
        stream_times.append(times)
    if by_stamps:
        _check_one_clock(streams, stream_times)
    return stream_times


def read_timed_streams(
    recording: Recording, columns: Sequence[str], layout: Layout, joints: JointOrder
) -> list[Stream]:
    """Read the streams of some columns onto one clock, with their joints in one order.

    Returns:
        The first column's stream, and then the others. The rows of each are in order of a new column `TIME`, which
        holds the nanoseconds since the first stream's first message.
    """
    streams = sorted(recording.read_columns(columns), key=lambda stream: columns[0] not in stream.columns)
    labels = {column: names for stream in streams for column, names in stream.labels.items()}
    moves = joints.find_moves(labels, layout)
    leader = streams[0]
    leader.rows = choose_publisher(leader, layout)
    _check_receipts(leader)

    stream_times = _choose_times(recording, streams, layout)
    start = stream_times[0].min()
    for stream, times in zip(streams, stream_times, strict=True):
        rows = reorder_channels(stream.rows, moves).with_columns(pl.Series(TIME, times - start))
        stream.lateness = float(np.median(rows[RECEIVED] - times)) / 1e9
        stream.rows = rows.sort(TIME, RECEIVED, LINE).drop(SENDER, strict=False)
    return streams
