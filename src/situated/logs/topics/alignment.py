"""Topics at different rates as one table. Each gives its latest message at or before a row's time.

The rows are the messages of one stream, the leader, and every other stream follows it. Times are in nanoseconds.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints, Mask
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.logs.cells import YES
from situated.logs.columns import Request
from situated.logs.frames import LINE, STALE, channel_key, column_of
from situated.logs.layout import Layout
from situated.logs.periods import GAP_IN_PERIODS, LONGEST_CLOSING_S, PERIODS_BRIDGED, period_of
from situated.logs.roles import TIME
from situated.logs.topics.recording import RECEIVED, STAMP, Recording, Stream
from situated.logs.topics.stamps import read_timed_streams

_LONGEST_CLOSING = 1e9 * LONGEST_CLOSING_S


def _make_rows(leader: Stream, warnings: list[str]) -> pl.DataFrame:
    """Give each of the leader's messages a row with a time of its own.

    A message that came twice is one. Others of one time keep their order, a nanosecond apart.
    """
    rows = leader.rows.drop(RECEIVED, STAMP)
    if not (rows[TIME].diff() == 0).any():
        return rows
    rows = rows.unique(pl.exclude(LINE), keep="first", maintain_order=True)
    if count := int((rows[TIME].diff() == 0).sum()):
        warnings.append(
            f"{count:,} messages of {leader.topic} have the time of the one before. They were kept in order."
        )
    place = pl.int_range(pl.len())
    # This raises each time as little as is needed for it to exceed the one before.
    return rows.with_columns((pl.col(TIME) - place).cum_max() + place)


def _find_latched_topics(recording: Recording, streams: Sequence[Stream], layout: Layout) -> set[str]:
    """Give the topics that `log.latched` names, and refuse one that is not read."""
    latched = {recording.split_column(name)[0] for name in layout.latched or ()}
    topics = [stream.topic for stream in streams]
    if unused := latched.difference(topics):
        raise InputError(f"log.latched: {unknown_name_error('topic', min(unused), topics)}")
    return latched


def _is_raised(stream: Stream, column: str) -> Mask:
    """Whether a flag is set in each of a stream's messages."""
    blanks = pl.repeat(None, stream.rows.height, eager=True)
    cells = stream.rows.get_column(channel_key(column), default=blanks)
    words = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    return words.is_in(YES).fill_null(False).to_numpy()


def _show_pulses(is_raised: Mask, latest: Ints) -> Ints:
    """Choose each row's message, so that a flag that went up and down again between two rows shows on the second.

    Args:
        is_raised: Whether the flag is set in each message.
        latest: The latest message at each row, or -1 before the first.
    """
    raised_places = np.where(is_raised, np.arange(len(is_raised)), -1)
    last_raised = np.maximum.accumulate(raised_places)[latest]
    previous = np.append(latest[0], latest[:-1])
    was_already_up = is_raised[previous] & (previous >= 0)
    has_risen = (last_raised > previous) & (latest >= 0) & ~was_already_up
    return np.where(has_risen, last_raised, latest)


def _describes_whole_recording(stream: Stream, layout: Layout) -> bool:
    """Whether a stream gives one arm, controller or task to a recording whose trials something else tells apart."""
    labels = {layout.arm, layout.controller, layout.task, layout.seed} - set(layout.episode or ())
    return set(stream.columns) <= labels and stream.rows.drop(LINE, RECEIVED, STAMP, TIME).n_unique() == 1


class _Follower:
    """A stream other than the leader, aligned with the rows' times.

    Args:
        stream: Its messages, in order of time.
        row_times: The times of the rows.
        layout: The log's keys.
        longest_gap: The longest time between two rows that is no gap.
    """

    def __init__(self, stream: Stream, row_times: Ints, layout: Layout, longest_gap: float) -> None:
        self.topic = stream.topic
        self._stream = stream
        self._row_times = row_times
        self._layout = layout
        self._longest_gap = longest_gap
        self._times: Ints = stream.rows[TIME].to_numpy()
        self._latest = np.searchsorted(self._times, row_times, side="right") - 1
        """The latest message at each row, or -1 before the first."""
        if _describes_whole_recording(stream, layout):
            self._latest = self._latest.clip(0)
        events = layout.event_columns()
        self._flags = {column: _is_raised(stream, column) for column in stream.columns if column in events}
        self._is_naming = set(stream.columns) <= layout.naming_columns()
        """Whether it only says things of whole episodes, and so need not come regularly."""
        self._greatest_age = max(longest_gap, GAP_IN_PERIODS * period_of(self._times))
        """The age beyond which one of its messages is stale."""

    def sample(self, blended: Collection[str]) -> pl.DataFrame:
        """Give its channels at each row, or nulls before its first message. `blended` columns are interpolated."""
        channels = self._stream.rows.drop(LINE, RECEIVED, STAMP, TIME)
        messages = dict.fromkeys(channels.columns, self._latest)
        for column, is_raised in self._flags.items():
            messages[channel_key(column)] = _show_pulses(is_raised, self._latest)
        values = channels.select(pl.col(key).gather(messages[key].clip(0)) for key in channels.columns)
        values = values.with_columns(self._interpolate(blended))
        has_begun = pl.Series(self._latest >= 0)
        return values.select(pl.when(has_begun).then(pl.all()).name.keep())

    def _interpolate(self, columns: Collection[str]) -> Iterator[pl.Series]:
        """Give its channels of these columns, interpolated. A zero-order hold would add a delay."""
        times = self._times
        following = np.searchsorted(times, self._row_times).clip(max=len(times) - 1)
        strides = times[following] - times[(following - 1).clip(0)]
        is_in_a_gap = (strides > PERIODS_BRIDGED * period_of(times)) & (times[following] != self._row_times)
        for key, cells in self._stream.rows.to_dict().items():
            if column_of(key) in columns and cells.dtype.is_numeric():
                values = np.interp(self._row_times, times, cells.to_numpy(), right=np.nan)
                yield pl.Series(key, np.where(is_in_a_gap, np.nan, values))

    @property
    def can_go_stale(self) -> bool:
        return len(self._times) > 1 and not self._is_naming

    def is_stale(self) -> pl.Series:
        """Whether its latest message is too old at each row."""
        ages = self._row_times - self._times[self._latest]
        return pl.Series((self._latest >= 0) & (ages > self._greatest_age))

    def _find_last_sign_of_the_trial(self) -> int | None:
        """Find the time until which it shows that the trial of the last row went on, if it shows that at all."""
        if not self._is_naming:
            return int(self._times[-1])
        mark = self._layout.split_mark
        latest = int(self._latest[-1])
        if mark is None or mark.column not in self._stream.columns or latest < 0:
            return None
        later_marks = self._stream.rows[channel_key(mark.column)].slice(latest)
        changes = later_marks.ne_missing(later_marks[0]).arg_true()
        if len(changes):
            return int(self._times[latest + changes[0]])
        return int(self._times[-1])

    def measure_overrun(self) -> int:
        """Give the time for which it shows that the last trial went on after the last row, or 0."""
        until = self._find_last_sign_of_the_trial()
        if until is None:
            return 0
        return max(0, until - int(self._row_times[-1]))

    def shows_a_lost_end(self, overrun: int) -> bool:
        """Whether it outlasts the rows by more than a gap or a shutdown would explain."""
        allowed = self._longest_gap if self._is_naming else self._greatest_age
        return overrun > max(allowed, _LONGEST_CLOSING)

    def flags_a_lost_event(self, overrun: int) -> bool:
        """Whether it outlasts the rows, and raises a flag after the last of them."""
        last = self._latest[-1]
        is_flagged_later = any(
            is_raised[last + 1 :].any() and not is_raised[last] for is_raised in self._flags.values()
        )
        return is_flagged_later and overrun > max(self._greatest_age, _LONGEST_CLOSING)

    def count_early_rows(self, leader: Stream, warnings: list[str]) -> int:
        """Count the first rows that are dropped, because they come before its first message.

        Raises:
            InputError: If it was needed, and has not begun by the last row.
        """
        early_rows = int((self._latest < 0).sum())
        if early_rows == len(self._row_times) and not self._is_naming:
            raise InputError(
                f"{self.topic} begins after {leader.topic} has ended. Name topics that were recorded together."
            )
        begins_late = self._times[0] > self._greatest_age
        if set(self._stream.columns) & self._layout.identifying_columns():
            if early_rows and begins_late:
                warnings.append(
                    f"its first {self._times[0] / 1e9:.3g} s are of no trial, since {self.topic} had not begun."
                )
            return early_rows
        if begins_late or self._is_naming:
            return 0
        return early_rows  # topics never begin at quite the same time


def _choose_leading_column(layout: Layout, columns: Sequence[str]) -> str:
    if layout.state_columns:
        return layout.state_columns[0]
    return layout.error or columns[0]


def _note_losses(recording: Recording, request: Request) -> None:
    """Pass on what the recording has found to be amiss with itself."""
    request.warnings.extend(recording.warnings)
    if recording.lost_files and request.layout.finds_trials_within_a_file:
        request.losses.shortfall = f"it lacks {format_list(recording.lost_files, 4)}"
    request.losses.lacks_start |= recording.lacks_start
    request.losses.lacks_end |= recording.lacks_end


def align_topics(recording: Recording, request: Request) -> pl.DataFrame:
    """Read a recording's wanted columns as one frame, with `STALE`, and with the column `TIME` in seconds."""
    layout = request.layout
    columns = [column for column in request.columns if column != TIME]
    columns = list(dict.fromkeys([_choose_leading_column(layout, columns), *columns]))
    streams = read_timed_streams(recording, columns, layout, request.joints)
    leader = streams[0]
    rows = _make_rows(leader, request.warnings)
    latched = _find_latched_topics(recording, streams, layout)
    row_times = rows[TIME].to_numpy()
    longest_gap = 1e9 * layout.longest_gap(period_of(row_times) / 1e9)

    stale_topic = pl.lit(None, pl.String)
    first_row = 0
    for stream in streams[1:]:
        follower = _Follower(stream, row_times, layout, longest_gap)
        rows = rows.hstack(follower.sample(request.blended))
        if follower.can_go_stale and follower.topic not in latched:
            stale_topic = pl.coalesce(stale_topic, pl.when(follower.is_stale()).then(pl.lit(follower.topic)))

        overrun = 0 if leader.topic in latched else follower.measure_overrun()
        if follower.shows_a_lost_end(overrun):
            request.losses.lacks_end = True
            request.warnings.append(
                f"{leader.topic} stops {overrun / 1e9:.3g} s before {follower.topic}, and so do the rows."
            )
        # Whatever is flagged after the last row happened in the trial, or cannot be told from it.
        if follower.flags_a_lost_event(overrun):
            is_last_row = pl.int_range(pl.len()) == pl.len() - 1
            stale_topic = pl.coalesce(stale_topic, pl.when(is_last_row).then(pl.lit(leader.topic)))
        first_row = max(first_row, follower.count_early_rows(leader, request.warnings))

    _note_losses(recording, request)
    seconds = (pl.col(TIME) / 1e9).alias(channel_key(TIME))
    return rows.with_columns(seconds, stale_topic.alias(STALE)).drop(TIME).slice(first_row)
