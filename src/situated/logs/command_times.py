"""A log's commands at the times at which they were given. At the state's times, they would seem to come later."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from situated.core.arrays import Floats
from situated.core.errors import prefix_errors
from situated.core.paths import format_path
from situated.logs.formats import open_recording, refusing_os_errors
from situated.logs.frames import ALL_CHANNELS, channel_keys
from situated.logs.joints import JointOrder
from situated.logs.layout import Layout
from situated.logs.roles import TIME
from situated.logs.topics.recording import Stream
from situated.logs.topics.stamps import read_timed_streams

_LEAST_SKEW_S = 0.002
"""A smaller difference between two clocks is ignored."""


class Commands(NamedTuple):
    """Commands, each of which holds until the next."""

    times: Floats
    """In seconds, with the shape (commands,)."""
    values: Floats
    """With the shape (commands, channels). NaN means that none is in force."""
    skew: float = 0.0
    """The seconds that would be added to a delay by timing both topics at receipt, if their clocks are in doubt."""


def _measure_skew(state: Stream, command: Stream) -> float:
    """Give the skew between two topics' clocks in seconds, or 0 if they are trusted.

    Two stamps that each come before their receipt are trusted. A stamp cannot be checked against a topic with none.
    """
    is_stamped_after_receipt = min(state.lateness, command.lateness) < -_LEAST_SKEW_S
    is_timed_by_receipt = state.lateness == 0 or command.lateness == 0
    skew = state.lateness - command.lateness
    if (is_stamped_after_receipt or is_timed_by_receipt) and abs(skew) > _LEAST_SKEW_S:
        return skew
    return 0.0


def read_recorded_commands(parts: Sequence[Path], layout: Layout, joints: JointOrder) -> Commands | None:
    """Read the commands of one recording, at each time that any of their topics has a message.

    Returns:
        The commands, on the clock of the recording's rows. None unless the log is timed by its messages.
    """
    assert layout.state
    assert layout.command
    if layout.time != TIME:
        return None
    with prefix_errors(format_path(parts[0])), refusing_os_errors():
        recording = open_recording(parts)
        if recording is None:
            return None
        columns = list(dict.fromkeys([layout.state[0], *layout.command]))
        streams = read_timed_streams(recording, columns, layout, joints)

    command_streams = [stream for stream in streams if set(stream.columns) & set(layout.command)]
    rows = pl.concat(stream.rows.select(TIME) for stream in command_streams).unique().sort(TIME)
    for stream in command_streams:
        rows = rows.join_asof(stream.rows.select(TIME, ALL_CHANNELS), on=TIME)
    keys = [key for column in layout.command for key in channel_keys(rows, column)]
    values = np.column_stack([rows[key].cast(pl.Float64, strict=False).to_numpy() for key in keys])
    skews = [_measure_skew(streams[0], stream) for stream in command_streams]
    return Commands(times=rows[TIME].to_numpy() / 1e9, values=values, skew=max(skews, key=abs))
