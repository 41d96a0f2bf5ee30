"""A log's commands and states, each at its own times, in stretches from which nothing is missing."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list
from situated.core.writing import scratch_folder
from situated.evidence.derived import to_matrix
from situated.logs.command_times import Commands, read_recorded_commands
from situated.logs.finding import Logs
from situated.logs.gaps import IS_FIRST, with_gaps
from situated.logs.interleaving.merging import WRITTEN_TIME
from situated.logs.interleaving.schedules import STRETCH
from situated.logs.layout import Layout
from situated.logs.owners import IDENTITY
from situated.logs.periods import PERIODS_BRIDGED
from situated.logs.roles import IDENTIFYING_ROLES, TIME
from situated.logs.spool import Spool

_MOST_ROWS = 100_000
"""How many of a log's first rows are used at most."""
_FEWEST_ROWS = 12
"""A segment with fewer rows than this is left out."""
_NO_TIME_S = 1e-8
"""Rows that are closer than this many seconds have the same time. Messages of one stamp are set a nanosecond apart."""
_ROWS_FOR_EACH_REPEAT = 10
"""At most one row in this many may have the time of the one before."""
_ROLES_READ = (*IDENTIFYING_ROLES, "step", "time", "state", "command", "mark")


class Segment(NamedTuple):
    """A stretch of one episode, in which every row has a state and a command. Times are seconds from its first row."""

    name: str
    """The episode's name."""
    times: Floats
    """With the shape (rows,)."""
    states: Floats
    """With the shape (rows, state channels)."""
    command_times: Floats
    """The first is at or before the first of `times`. Each command holds until the next."""
    commands: Floats
    """With the shape (command times, command channels)."""
    skew: float = 0.0
    """The seconds that would be added to a delay by timing both topics at receipt, if their clocks are in doubt."""

    def change_times(self) -> Floats:
        """Give the times at which any command differs from the one before."""
        has_changed = np.diff(self.commands, axis=0).any(axis=1)
        return np.asarray(self.command_times[1:][has_changed])


class Signals(NamedTuple):
    """All that identification uses of a log."""

    segments: list[Segment]
    states: list[str]
    """The names of the states' channels."""
    commands: list[str]
    """The names of the commands' channels."""
    warnings: list[str]

    @property
    def period(self) -> float:
        """The median seconds from one state to the next."""
        strides = np.concatenate([np.diff(segment.times) for segment in self.segments])
        return float(np.median(strides))


def _cut_where_uncommanded(name: str, times: Floats, states: Floats, commands: Commands) -> Iterator[Segment]:
    """Make segments of some rows. A row without a state is left out, and a command that is not in force ends one."""
    is_in_force = np.asarray(np.isfinite(commands.values).all(axis=1))
    latest = np.searchsorted(commands.times, times, side="right") - 1
    usable_rows = np.flatnonzero(np.isfinite(states).all(axis=1) & (latest >= 0) & is_in_force[latest])
    lapses_so_far = np.cumsum(~is_in_force)[latest[usable_rows]]
    cuts = np.flatnonzero(np.diff(lapses_so_far)) + 1
    for rows in np.split(usable_rows, cuts):
        if len(rows) < _FEWEST_ROWS:
            continue
        origin = times[rows[0]]
        in_force = slice(latest[rows[0]], latest[rows[-1]] + 1)
        yield Segment(
            name=name,
            times=times[rows] - origin,
            states=states[rows],
            command_times=commands.times[in_force] - origin,
            commands=commands.values[in_force],
            skew=commands.skew,
        )


def _cut_at_gaps(rows: pl.DataFrame, layout: Layout) -> list[pl.DataFrame]:
    """Cut a bucket's rows wherever an episode or a clock begins, or something is missing."""
    # Without a declared period, an episode that is too short to show its own has no gaps.
    rows = with_gaps(rows, layout, dt=layout.dt or np.inf)
    if (rows["stride"] < _NO_TIME_S).sum() > rows.height / _ROWS_FOR_EACH_REPEAT:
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
    is_too_long_to_bridge = pl.col("stride") > PERIODS_BRIDGED * pl.col("period")
    follows_a_loss = pl.col("gap") & (is_too_long_to_bridge | ~has_topics)
    is_new_stretch = pl.col(STRETCH).ne_missing(pl.col(STRETCH).shift())
    is_new_recording = has_topics & (pl.col("file").diff() != 0)
    begins_a_part = IS_FIRST | follows_a_loss | is_new_stretch | is_new_recording
    return rows.with_columns(part=begins_a_part.cum_sum()).partition_by("part")


def _seconds_of_rows(rows: pl.DataFrame, layout: Layout) -> Floats:
    moments: Floats = rows["moment"].to_numpy()
    if layout.time:
        return moments
    assert layout.dt
    return moments * (layout.dt / layout.every)


def _read_segments(spool: Spool, layout: Layout) -> Iterator[Segment]:
    recorded_commands: dict[int, Commands | None] = {}
    for episodes, rows in spool.read_buckets():
        for part in _cut_at_gaps(rows, layout):
            file = part["file"][0]
            if file not in recorded_commands:
                recorded_commands[file] = read_recorded_commands(spool.parts[file], layout, spool.reader.joints)

            commands = spool.reader.interleaved_commands.get((file, part[STRETCH][0]))
            if commands is not None:
                times = part[WRITTEN_TIME].to_numpy()
            else:
                times = _seconds_of_rows(part, layout)
                commands = recorded_commands[file]
            if commands is None:  # each row has its own
                commands = Commands(times, to_matrix(part["command"]))
            name = episodes["episode"][part["row"][0]]
            yield from _cut_where_uncommanded(name, times, to_matrix(part["state"]), commands)


def _keep_first_rows(segments: Iterable[Segment], warnings: list[str]) -> list[Segment]:
    """Take segments until they have `_MOST_ROWS` among them, and warn if there are more."""
    first_segments = []
    room = _MOST_ROWS
    for segment in segments:
        if room >= _FEWEST_ROWS:
            first_segments.append(segment._replace(times=segment.times[:room], states=segment.states[:room]))
        room -= len(segment.times)
        if room < 0:
            warnings.append(f"Only the log's first {_MOST_ROWS:,} rows were used.")
            break
    return first_segments


def _check_joint_order(of_log: tuple[str, ...], of_world: Sequence[str]) -> None:
    if set(of_log) & set(of_world) and of_log != tuple(of_world):
        raise InputError(
            f"log.state is of {format_list(of_log, 4)}, and the world's joints are {format_list(of_world, 4)}. Give "
            "world.joints in the log's order, or pick each entry by its name, in the world's order."
        )


def read_signals(logs: Logs, layout: Layout, joints: Sequence[str] = ()) -> Signals:
    """Read the commands and states of some logs.

    Args:
        logs: The logs.
        layout: Their keys, which must name a state and a command, and give times.
        joints: The joints of the robot through which they are to be replayed, in its order.

    Raises:
        InputError: If the keys fall short, the joints are in another order, or no segment is long enough.
    """
    layout = logs.complete_layout(layout)
    if not (layout.state and layout.command):
        raise InputError("log.state and log.command are needed, to set what the robot did against what it was told.")
    if not (layout.time or layout.dt):
        raise InputError("the log has no times. Name log.time, or declare log.dt, the seconds between its rows.")
    wanted = [column for column in layout.named_columns() if column.role in _ROLES_READ]
    with scratch_folder() as scratch:
        spool = Spool(logs, layout, wanted, Path(scratch), blended=layout.state)
        _check_joint_order(spool.reader.joints.order, joints)
        spool.sort(spool.episodes.sort(pl.col("episode").str.len_chars(), *IDENTITY))
        warnings = [*logs.warnings, *spool.warnings]
        segments = _keep_first_rows(_read_segments(spool, layout), warnings)
    if not segments:
        raise InputError(
            f"the log has no {_FEWEST_ROWS} rows running that all have a state and a command. If its rows are uneven, "
            "set log.max_gap."
        )
    return Signals(
        segments=segments,
        states=spool.reader.channel_names("state"),
        commands=spool.reader.channel_names("command"),
        warnings=warnings,
    )
