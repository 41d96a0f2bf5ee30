"""A log's commands and states, each at its own times, in stretches from which nothing is missing."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.errors import InputError, listing, located
from situated.core.paths import shown
from situated.core.writing import scratch_folder
from situated.evidence.derived import matrix
from situated.logs.finding import Logs
from situated.logs.formats import open_recording, reading
from situated.logs.gaps import IS_FIRST, with_gaps
from situated.logs.interleaving.merging import STRETCH, WRITTEN_TIME
from situated.logs.joints import JointOrder
from situated.logs.layout import PERIODS_BRIDGED, TIME, Layout
from situated.logs.spool import IDENTITY, Spool
from situated.logs.topics.recording import Stream
from situated.logs.topics.stamps import timed

MOST_ROWS, _FEWEST_ROWS = 100_000, 12
_LEAST_SKEW = 0.002
_NO_TIME = 1e-8
"""Messages of one stamp are set a nanosecond apart."""


class Segment(NamedTuple):
    name: str
    times: Floats
    states: Floats
    """A row for each time."""
    command_times: Floats
    """The first is at or before the first of `times`. Each command holds until the next."""
    commands: Floats
    skew: float = 0.0
    """The seconds that would be added to a delay by timing both topics at receipt, if their clocks are in doubt."""

    def change_times(self) -> Floats:
        """Those at which any command differs from the one before."""
        return np.asarray(self.command_times[1:][np.diff(self.commands, axis=0).any(axis=1)])


class Signals(NamedTuple):
    segments: list[Segment]
    states: list[str]
    """The names of their channels."""
    commands: list[str]
    warnings: list[str]

    @property
    def period(self) -> float:
        return float(np.median(np.concatenate([np.diff(segment.times) for segment in self.segments])))


def _skew(state: Stream, command: Stream) -> float:
    """Two stamps that each come before their receipt are trusted. One beside a time of receipt cannot be checked."""
    is_in_doubt = min(state.lateness, command.lateness) < -_LEAST_SKEW or not (state.lateness and command.lateness)
    skew = state.lateness - command.lateness
    return skew if is_in_doubt and abs(skew) > _LEAST_SKEW else 0.0


def _own_commands(parts: Sequence[Path], layout: Layout, joints: JointOrder) -> tuple[Floats, Floats, float] | None:
    """Those of a log with topics. Taken at the state's times, they would seem to come later than they did."""
    assert layout.state and layout.command
    with located(shown(parts[0])), reading():
        if layout.time != TIME or not (recording := open_recording(parts)):
            return None
        streams = timed(recording, list(dict.fromkeys([layout.state[0], *layout.command])), layout, joints)
    sources = [stream for stream in streams if set(stream.columns) & set(layout.command)]
    rows = pl.concat(own.rows.select(TIME) for own in sources).unique().sort(TIME)
    for own in sources:
        rows = rows.join_asof(own.rows.select(TIME, "^.*\0.*$"), on=TIME)
    names = [name for column in layout.command for name in rows.columns if name.rpartition("\0")[0] == column]
    commands = np.column_stack([rows[name].cast(pl.Float64, strict=False).to_numpy() for name in names])
    return rows[TIME].to_numpy() / 1e9, commands, max((_skew(streams[0], own) for own in sources), key=abs)


def _unbroken(
    name: str, times: Floats, states: Floats, command_times: Floats, commands: Floats, skew: float
) -> Iterator[Segment]:
    """A row without a state is left out, and a command that is not in force ends a segment."""
    is_known, latest = (
        np.asarray(np.isfinite(commands).all(axis=1)),
        np.searchsorted(command_times, times, side="right") - 1,
    )
    is_kept, spell = np.isfinite(states).all(axis=1) & (latest >= 0) & is_known[latest], np.cumsum(~is_known)
    for rows in np.split(np.flatnonzero(is_kept), np.flatnonzero(np.diff(spell[latest[is_kept]])) + 1):
        if len(rows) >= _FEWEST_ROWS:
            own, origin = slice(latest[rows[0]], latest[rows[-1]] + 1), times[rows[0]]
            yield Segment(name, times[rows] - origin, states[rows], command_times[own] - origin, commands[own], skew)


def _segments(spool: Spool, layout: Layout) -> Iterator[Segment]:
    own_commands: dict[int, tuple[Floats, Floats, float] | None] = {}
    for episodes, rows in spool.buckets():
        rows = with_gaps(rows, layout, layout.dt or np.inf)
        if (rows["stride"] < _NO_TIME).sum() > rows.height / 10:
            raise InputError(
                "many rows have the same time as the one before. If the times were rounded, name a log.step and "
                "declare log.dt instead. If these are several trials, name log.episode."
            )
        if "is_cut" in rows.columns:
            rows = rows.filter(~pl.col("is_cut"))
        if STRETCH not in rows.columns:
            rows = rows.with_columns(pl.lit(None, pl.Int64).alias(STRETCH))
        # Where commands have their own times, a few lost states hide none of them.
        has_topics = pl.col(STRETCH).is_not_null() | (layout.time == TIME)
        is_lost = pl.col("gap") & ((pl.col("stride") > PERIODS_BRIDGED * pl.col("period")) | ~has_topics)
        is_new_stretch = pl.col(STRETCH).ne_missing(pl.col(STRETCH).shift())
        is_new_stretch |= has_topics & (pl.col("file").diff() != 0)
        for part in rows.with_columns(part=(IS_FIRST | is_lost | is_new_stretch).cum_sum()).partition_by("part"):
            if (file := part["file"][0]) not in own_commands:
                own_commands[file] = _own_commands(spool.parts[file], layout, spool.joints)
            times = part["moment"].to_numpy() * (1 if layout.time else (layout.dt or 0) / layout.every)
            commands = own_commands[file] or (times, matrix(part["command"]), 0.0)
            if interleaved := spool.commands.get((file, part[STRETCH][0])):
                times = part[WRITTEN_TIME].to_numpy()
                commands = interleaved.times, interleaved.values, 0.0
            yield from _unbroken(episodes["episode"][part["row"][0]], times, matrix(part["state"]), *commands)


def read_signals(logs: Logs, layout: Layout, joints: Sequence[str] = ()) -> Signals:
    """`joints` are those of the robot that it is to be replayed through."""
    layout = logs.settled(layout)
    if not (layout.state and layout.command):
        raise InputError("log.state and log.command are needed, to set what the robot did against what it was told.")
    if not (layout.time or layout.dt):
        raise InputError("the log has no times. Name log.time, or declare log.dt, the seconds between its rows.")
    roles = ("episode", "arm", "controller", "task", "seed", "step", "time", "state", "command", "mark")
    with scratch_folder() as scratch:
        wanted = [column for column in layout.named() if column.role in roles]
        spool = Spool(logs, layout, wanted, Path(scratch), blended=layout.state)
        if set(named := spool.joints.order) & set(joints) and named != tuple(joints):
            raise InputError(
                f"log.state is of {listing(named, 4)}, and the world's joints are {listing(joints, 4)}. Give "
                "world.joints in the log's order, or pick each entry by its name, in the world's order."
            )
        spool.sort(spool.episodes.sort(pl.col("episode").str.len_chars(), *IDENTITY))
        segments, room, warnings = list[Segment](), MOST_ROWS, [*logs.warnings, *spool.warnings]
        for segment in _segments(spool, layout):
            if room >= _FEWEST_ROWS:
                segments.append(segment._replace(times=segment.times[:room], states=segment.states[:room]))
            if (room := room - len(segment.times)) < 0:
                warnings.append(f"Only the log's first {MOST_ROWS:,} rows were used.")
                break
    if not segments:
        raise InputError(
            f"the log has no {_FEWEST_ROWS} rows running that all have a state and a command. If its rows are uneven, "
            "set log.max_gap."
        )
    return Signals(segments, spool.channel_names("state"), spool.channel_names("command"), warnings)
