"""Topics at different rates as one table. Each gives its latest message at or before a row's time."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints, Mask
from situated.core.errors import InputError, unknown
from situated.logs.cells import YES
from situated.logs.columns import LINE, Request
from situated.logs.joints import JointOrder, reordered
from situated.logs.layout import GAP_IN_PERIODS, STALE, TIME, Layout
from situated.logs.recording import RECEIVED, STAMP, Recording, Stream

_OTHER_CLOCK = 10**9
"""A stamp that is so many nanoseconds from the time of receipt is taken to be of another clock."""
_BY_RECEIPT = 'To time every topic by its receipt, set log.clock = "receipt"'


def stamps_of(stream: Stream) -> Ints | None:
    """None where the publisher did not fill them in."""
    stamps = stream.rows[STAMP]
    is_unset = stamps.has_nulls() or (stamps == 0).sum() > (len(stamps) > 1) or stamps.n_unique() == 1 < len(stamps)
    return None if is_unset else stamps.to_numpy()


def period_of(times: Ints) -> float:
    """The usual time from one to the next, or 0 if there is none."""
    strides = np.diff(times)
    return float(np.median(strides[strides > 0])) if (strides > 0).any() else 0.0


def clock_reset(stream: Stream, times: Ints) -> str | None:
    in_order = times[np.argsort(stream.rows[RECEIVED].to_numpy(), kind="stable")]
    if (back := np.diff(in_order).min(initial=0)) >= -max(_OTHER_CLOCK / 2, 5 * period_of(np.sort(times))):
        return None
    return f"the stamps of {stream.topic} go back by {-back / 1e9:.3g} s, as if a clock was reset. {_BY_RECEIPT}."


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


def timed(recording: Recording, columns: Sequence[str], layout: Layout, joints: JointOrder) -> list[Stream]:
    """The first column's stream, and then the others, in order of `TIME`: nanoseconds from that one's first message."""
    streams = sorted(recording.streams(columns), key=lambda stream: columns[0] not in stream.columns)
    places = joints.places({column: own for stream in streams for column, own in stream.labels.items()}, layout)
    by_stamps = layout.clock == "stamp" or (layout.clock is None and recording.goes_by_stamps)
    stamps = [stamps_of(stream) if by_stamps else None for stream in streams]
    times = [
        stream.rows[RECEIVED].to_numpy() if own is None else own for stream, own in zip(streams, stamps, strict=True)
    ]
    if by_stamps:
        _check_clocks(streams, times)
    for stream, own in zip(streams, times, strict=True):
        rows = reordered(stream.rows, places).with_columns(pl.Series(TIME, own - times[0].min()))
        stream.rows, stream.lateness = rows.sort(TIME, RECEIVED, LINE), float(np.median(rows[RECEIVED] - own)) / 1e9
    return streams


def _rows(stream: Stream, warnings: list[str]) -> pl.DataFrame:
    """A message that came twice is one. Others of one time keep their order, a nanosecond apart."""
    rows, place = stream.rows.drop(RECEIVED, STAMP), pl.int_range(pl.len())
    if not (rows[TIME].diff() == 0).any():
        return rows
    rows = rows.unique(pl.exclude(LINE), keep="first", maintain_order=True)
    if count := int((rows[TIME].diff() == 0).sum()):
        warnings.append(
            f"{count:,} messages of {stream.topic} have the time of the one before. They were kept in order."
        )
    return rows.with_columns((pl.col(TIME) - place).cum_max() + place)


def _latched(recording: Recording, streams: Sequence[Stream], layout: Layout) -> Collection[str]:
    topics = {recording.parts_of(name)[0] for name in layout.latched or ()}
    if unused := topics - {stream.topic for stream in streams}:
        raise InputError(f"log.latched: {unknown('topic', min(unused), [stream.topic for stream in streams])}")
    return topics


def _raised(stream: Stream, column: str) -> Mask:
    cells = stream.rows.get_column(f"{column}\0{0}", default=pl.repeat(None, stream.rows.height, eager=True))
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(YES).fill_null(False).to_numpy()


def _with_pulses(is_raised: Mask, latest: Ints) -> Ints:
    """A flag that went up and down again between two rows is still shown, on the second."""
    last_raised = np.maximum.accumulate(np.where(is_raised, np.arange(len(is_raised)), -1))[latest]
    before = np.append(latest[0], latest[:-1])
    return np.where((last_raised > before) & (latest >= 0) & ~(is_raised[before] & (before >= 0)), last_raised, latest)


def aligned(recording: Recording, request: Request) -> pl.DataFrame:
    layout, columns = request.layout, [column for column in request.columns if column != TIME]
    leading = (layout.state or layout.next_state or [layout.error or columns[0]])[0]
    first, *others = streams = timed(recording, list(dict.fromkeys([leading, *columns])), layout, request.joints)
    rows, latched = _rows(first, request.warnings), _latched(recording, streams, layout)
    times = rows[TIME].to_numpy()
    longest_gap = 1e9 * (layout.max_gap or GAP_IN_PERIODS * (layout.dt or period_of(times) / 1e9))
    stale, begin = pl.lit(None, pl.String), 0
    for stream in others:
        own = stream.rows[TIME].to_numpy()
        latest = np.searchsorted(own, times, side="right") - 1
        values = stream.rows.drop(LINE, RECEIVED, STAMP, TIME)
        flags = {column: _raised(stream, column) for column in stream.columns if column in layout.event_columns()}
        chosen = {f"{column}\0{0}": _with_pulses(is_raised, latest) for column, is_raised in flags.items()}
        values = values.select(pl.col(name).gather(chosen.get(name, latest).clip(0)) for name in values.columns)
        rows = rows.hstack(values.select(pl.when(pl.Series(latest >= 0)).then(pl.all()).name.keep()))
        is_naming = set(stream.columns) <= layout.naming_columns()
        oldest = max(longest_gap, GAP_IN_PERIODS * period_of(own))
        if len(own) > 1 and not is_naming and stream.topic not in latched:
            is_stale = pl.Series((latest >= 0) & (times - own[latest] > oldest))
            stale = pl.coalesce(stale, pl.when(is_stale).then(pl.lit(stream.topic)))
        if not is_naming and first.topic not in latched and (after := own[-1] - times[-1]) > max(oldest, 1e9):
            request.warnings.append(
                f"{first.topic} stops {after / 1e9:.3g} s before {stream.topic}, and so do the rows."
            )
            if any(is_raised[latest[-1] + 1 :].any() and not is_raised[latest[-1]] for is_raised in flags.values()):
                stale = pl.coalesce(stale, pl.when(pl.int_range(pl.len()) == pl.len() - 1).then(pl.lit(first.topic)))
        silent = int((latest < 0).sum())
        if silent == len(times) and not is_naming:
            raise InputError(
                f"{stream.topic} begins after {first.topic} has ended. Name topics that were recorded together."
            )
        if set(stream.columns) & layout.identifying_columns() and own[0] > oldest:
            request.warnings.append(
                f"its first {own[0] / 1e9:.3g} s were left out, since {stream.topic} had not begun."
            )
        if set(stream.columns) & layout.identifying_columns() or (own[0] <= oldest and not is_naming):
            begin = max(begin, silent)  # topics never begin at quite the same time
    request.warnings.extend(recording.warnings)
    request.span.extend([*(first.rows[RECEIVED].to_numpy()[[0, -1]] / 1e9), longest_gap / 1e9])
    seconds = (pl.col(TIME) / 1e9).alias(f"{TIME}\0{0}")
    return rows.with_columns(seconds, stale.alias(STALE)).drop(TIME).slice(begin)
