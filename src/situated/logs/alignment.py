"""Topics at different rates as one table. Each gives its latest message at or before a row's time."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.core.errors import InputError, listing, unknown
from situated.logs.columns import LINE, Request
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


def _check_clocks(streams: Sequence[Stream], times: Sequence[Ints]) -> None:
    offsets = {}
    for stream, own in zip(streams, times, strict=True):
        received = stream.rows[RECEIVED].to_numpy()
        in_order = own[np.argsort(received, kind="stable")]
        if (back := np.diff(in_order).min(initial=0)) < -max(_OTHER_CLOCK / 2, 5 * period_of(np.sort(own))):
            raise InputError(
                f"the stamps of {stream.topic} go back by {-back / 1e9:.3g} s, as if a clock was reset. {_BY_RECEIPT}."
            )
        if len(own) > 2 or np.abs(received - own).max() > 86400 * _OTHER_CLOCK:  # a latched message may be old
            offsets[stream.topic] = float(np.median(received - own))
    for topic, offset in offsets.items():
        first, usual = next(iter(offsets.items()))
        if abs(offset - usual) > _OTHER_CLOCK:
            raise InputError(
                f"{first} and {topic} are timed by different clocks, {abs(offset - usual) / 1e9:.6g} s apart. "
                f"{_BY_RECEIPT}."
            )


def _match_names(streams: Sequence[Stream], leading: str) -> None:
    """Two topics may list the same joints in different orders. Each list takes that of the `leading` column."""
    if not (order := streams[0].labels.get(leading)):
        return
    for stream in streams:
        for column, own in stream.labels.items():
            if own != order and len(own) == len(order) and set(own) & set(order):
                if sorted(own) != sorted(set(order)):
                    raise InputError(
                        f"{leading} is of {listing(order, 4)}, and {column} of {listing(own, 4)}. Pick each entry by "
                        f"its name, as in {leading}[{order[0]}]."
                    )
                stream.rows = stream.rows.with_columns(
                    pl.col(f"{column}\0{own.index(name)}").alias(f"{column}\0{place}")
                    for place, name in enumerate(order)
                )


def timed(recording: Recording, columns: Sequence[str], layout: Layout) -> list[Stream]:
    """The first column's stream, and then the others, in order of `TIME`: nanoseconds from that one's first message."""
    streams = sorted(recording.streams(columns), key=lambda stream: columns[0] not in stream.columns)
    _match_names(streams, columns[0])
    by_stamps = layout.clock == "stamp" or (layout.clock is None and recording.goes_by_stamps)
    stamps = [stamps_of(stream) if by_stamps else None for stream in streams]
    times = [
        stream.rows[RECEIVED].to_numpy() if own is None else own for stream, own in zip(streams, stamps, strict=True)
    ]
    if by_stamps:
        _check_clocks(streams, times)
    for stream, own in zip(streams, times, strict=True):
        stream.rows = stream.rows.with_columns(pl.Series(TIME, own - times[0].min())).sort(TIME, RECEIVED, LINE)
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


def aligned(recording: Recording, request: Request) -> pl.DataFrame:
    layout, columns = request.layout, [column for column in request.columns if column != TIME]
    leading = (layout.state or layout.next_state or [layout.error or columns[0]])[0]
    first, *others = streams = timed(recording, list(dict.fromkeys([leading, *columns])), layout)
    rows, latched = _rows(first, request.warnings), _latched(recording, streams, layout)
    times = rows[TIME].to_numpy()
    longest_gap = 1e9 * (layout.max_gap or GAP_IN_PERIODS * (layout.dt or period_of(times) / 1e9))
    stale, begin = pl.lit(None, pl.String), 0
    for stream in others:
        own = stream.rows[TIME].to_numpy()
        latest = np.searchsorted(own, times, side="right") - 1
        values = stream.rows.drop(LINE, RECEIVED, STAMP, TIME)
        rows = rows.hstack(
            values.select(pl.when(pl.Series(latest >= 0)).then(pl.all().gather(latest.clip(0))).name.keep())
        )
        is_naming = set(stream.columns) <= layout.naming_columns()
        oldest = max(longest_gap, GAP_IN_PERIODS * period_of(own))
        if len(own) > 1 and not is_naming and stream.topic not in latched:
            is_stale = pl.Series((latest >= 0) & (times - own[latest] > oldest))
            stale = pl.coalesce(stale, pl.when(is_stale).then(pl.lit(stream.topic)))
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
    seconds = (pl.col(TIME) / 1e9).alias(f"{TIME}\0{0}")
    return rows.with_columns(seconds, stale.alias(STALE)).drop(TIME).slice(begin)
