"""Topics at different rates as one table. Each gives its latest message at or before a row's time."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from situated.core.arrays import Ints, Mask
from situated.core.errors import InputError, listing, unknown
from situated.logs.cells import YES
from situated.logs.columns import LINE, Request
from situated.logs.layout import GAP_IN_PERIODS, PERIODS_BRIDGED, STALE, TIME, Layout
from situated.logs.topics.recording import RECEIVED, STAMP, Recording, Stream
from situated.logs.topics.stamps import period_of, timed

_LONGEST_CLOSING = 10**9
"""The nanoseconds by which one topic may outlast another as a robot's nodes shut down."""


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


def _blended(stream: Stream, times: Ints, columns: Collection[str]) -> Iterator[pl.Series]:
    """Its channels of these columns, interpolated. Held, they would seem to come later than they did."""
    given = stream.rows[TIME].to_numpy()
    after = np.searchsorted(given, times).clip(max=len(given) - 1)
    spans = given[after] - given[(after - 1).clip(0)]
    is_in_a_gap = (spans > PERIODS_BRIDGED * period_of(given)) & (given[after] != times)
    for name, cells in stream.rows.to_dict().items():
        if name.rpartition("\0")[0] in columns and cells.dtype.is_numeric():
            values = np.interp(times, given, cells.to_numpy(), right=np.nan)
            yield pl.Series(name, np.where(is_in_a_gap, np.nan, values))


def _goes_on_until(stream: Stream, latest: int, layout: Layout) -> int | None:
    """The time until which the topic shows that the trial of the last row went on. `latest` is its message there."""
    times = stream.rows[TIME]
    if not set(stream.columns) <= layout.naming_columns():
        return int(times[-1])
    marks = [f"{column}\0{0}" for column in stream.columns if column in (layout.split or {}).values()]
    if not marks or latest < 0:
        return None
    later = stream.rows[marks[0]].slice(latest)
    changes = later.ne_missing(later[0]).arg_true()
    return int(times[latest + changes[0]] if len(changes) else times[-1])


def _describes_it_all(stream: Stream, layout: Layout) -> bool:
    """Whether it gives one arm, controller or task to a recording whose trials are told apart by something else."""
    labels = {layout.arm, layout.controller, layout.task, layout.seed} - set(layout.episode or ())
    return set(stream.columns) <= labels and stream.rows.drop(LINE, RECEIVED, STAMP, TIME).n_unique() == 1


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
        if _describes_it_all(stream, layout):
            latest = latest.clip(0)
        values = stream.rows.drop(LINE, RECEIVED, STAMP, TIME)
        flags = {column: _raised(stream, column) for column in stream.columns if column in layout.event_columns()}
        chosen = {f"{column}\0{0}": _with_pulses(is_raised, latest) for column, is_raised in flags.items()}
        values = values.select(pl.col(name).gather(chosen.get(name, latest).clip(0)) for name in values.columns)
        values = values.with_columns(_blended(stream, times, request.blended))
        rows = rows.hstack(values.select(pl.when(pl.Series(latest >= 0)).then(pl.all()).name.keep()))
        is_naming = set(stream.columns) <= layout.naming_columns()
        oldest = max(longest_gap, GAP_IN_PERIODS * period_of(own))
        if len(own) > 1 and not is_naming and stream.topic not in latched:
            is_stale = pl.Series((latest >= 0) & (times - own[latest] > oldest))
            stale = pl.coalesce(stale, pl.when(is_stale).then(pl.lit(stream.topic)))
        until = None if first.topic in latched else _goes_on_until(stream, int(latest[-1]), layout)
        if until is not None and until - times[-1] > max(longest_gap if is_naming else oldest, _LONGEST_CLOSING):
            request.losses.lacks_end = True
            request.warnings.append(
                f"{first.topic} stops {(until - times[-1]) / 1e9:.3g} s before {stream.topic}, and so do the rows."
            )
        # Whatever is flagged after the last row happened in the trial, or cannot be told from it.
        is_flagged_later = any(raised[latest[-1] + 1 :].any() and not raised[latest[-1]] for raised in flags.values())
        if is_flagged_later and until is not None and until - times[-1] > max(oldest, _LONGEST_CLOSING):
            stale = pl.coalesce(stale, pl.when(pl.int_range(pl.len()) == pl.len() - 1).then(pl.lit(first.topic)))
        silent = int((latest < 0).sum())
        if silent == len(times) and not is_naming:
            raise InputError(
                f"{stream.topic} begins after {first.topic} has ended. Name topics that were recorded together."
            )
        is_identifying = bool(set(stream.columns) & layout.identifying_columns())
        if is_identifying and silent and own[0] > oldest:
            request.warnings.append(
                f"its first {own[0] / 1e9:.3g} s are of no trial, since {stream.topic} had not begun."
            )
        if is_identifying or (own[0] <= oldest and not is_naming):
            begin = max(begin, silent)  # topics never begin at quite the same time
    request.warnings.extend(recording.warnings)
    if recording.lost_files and layout.finds_trials_within_a_file:
        request.losses.shortfall = f"it lacks {listing(recording.lost_files, 4)}"
    request.losses.lacks_start |= recording.lacks_start
    request.losses.lacks_end |= recording.lacks_end
    seconds = (pl.col(TIME) / 1e9).alias(f"{TIME}\0{0}")
    return rows.with_columns(seconds, stale.alias(STALE)).drop(TIME).slice(begin)
