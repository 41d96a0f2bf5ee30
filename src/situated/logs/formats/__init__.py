"""The file formats in which a user's log can be read, and how a file's format is detected.

A log is the data that a robot or a rig saved, as one file or one folder. It is either a table of rows and columns, such
as a CSV file, or a recording of messages on topics, such as a ROS bag. A recorder may split one recording into several
files, which are its parts.

To add a format, write a function that reads its table, or a subclass of `Recording`, and list it in `FORMATS`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.logs.columns import Request
from situated.logs.formats import lerobot, ros2_folder
from situated.logs.formats.delimited import read_delimited
from situated.logs.formats.excel import read_excel
from situated.logs.formats.foreign import refuse_a_foreign_format
from situated.logs.formats.json_rows import JSON_LINES_ENDINGS, read_json
from situated.logs.formats.labview import read_labview
from situated.logs.formats.labview_headers import X_VALUE
from situated.logs.formats.mcap import Mcap
from situated.logs.formats.parquet import read_parquet
from situated.logs.formats.ros import RosBag
from situated.logs.formats.ulog import ULog
from situated.logs.frames import ROWS_AT_ONCE
from situated.logs.roles import TIME
from situated.logs.topics.alignment import align_topics
from situated.logs.topics.joining import JoinedRecording
from situated.logs.topics.messages import MessageRecording
from situated.logs.topics.recording import Recording

_BYTES_THAT_TELL_THE_FORMAT = 4096


class Format(NamedTuple):
    """A format that can be read. A format of tables has `read`, and a format of recordings has `open`."""

    name: str
    endings: tuple[str, ...] = ()
    """The file extensions by which its files are picked out of a folder."""
    magic: bytes = b""
    """A regular expression for its files' first bytes, by which the format is detected. An empty one matches all."""
    read: Callable[[Path, Request], Iterator[pl.DataFrame]] | None = None
    """Reads a table some rows at a time. Each data frame has their line numbers and the wanted columns' channels."""
    open: Callable[[Path], Recording] | None = None
    """Opens a recording."""
    defaults: Mapping[str, str] = {}
    """Default values that the format implies for the study's `[log]` table, such as which column is the time."""

    @property
    def has_topics(self) -> bool:
        return self.open is not None


_TIMED_BY_MESSAGES = {"time": TIME}
_JSON = Format(
    name="JSON",
    endings=(*JSON_LINES_ENDINGS, ".json"),
    # After any white space or byte order mark, { or [ and then " or {. The zero bytes allow for UTF-16.
    magic=rb'[\s\x00\xef\xbb\xbf\xff\xfe]*[{[][\s\x00]*["{]',
    read=read_json,
)
_CSV = Format(name="CSV", endings=(".csv", ".tsv"), read=read_delimited)
FORMATS = (
    Format(name="ULog", endings=(".ulg",), magic=rb"ULog\x01\x12\x35", open=ULog, defaults=_TIMED_BY_MESSAGES),
    Format(
        name="MCAP",
        endings=(".mcap",),
        magic=rb"\x89MCAP",
        open=lambda path: Mcap([path]),
        defaults=_TIMED_BY_MESSAGES,
    ),
    Format(
        name="ROS 2 bag",
        endings=(".db3",),
        magic=rb"SQLite format 3",
        open=lambda path: RosBag([path], is_ros1=False),
        defaults=_TIMED_BY_MESSAGES,
    ),
    Format(
        name="ROS 1 bag",
        endings=(".bag",),
        magic=rb"#ROSBAG V",
        open=lambda path: RosBag([path], is_ros1=True),
        defaults=_TIMED_BY_MESSAGES,
    ),
    Format(
        name="spreadsheet",
        endings=(".xlsx", ".xlsm", ".xls", ".ods"),
        # A zip archive (.xlsx, .xlsm or .ods), or the OLE container of an .xls file.
        magic=rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        read=read_excel,
    ),
    Format(name="Parquet", endings=(".parquet",), magic=rb"PAR1", read=read_parquet),
    _JSON,
    Format(
        name="LabVIEW measurement",
        endings=(".lvm",),
        magic=rb"(\xef\xbb\xbf)?LabVIEW Measurement\b",
        read=read_labview,
        defaults={"time": X_VALUE},
    ),
    _CSV,
)
"""The formats whose log is one file, in the order in which they are tried. CSV matches any file, so it is last."""
ENDINGS = tuple(ending for log_format in reversed(FORMATS) for ending in log_format.endings)
"""The extensions of logs. `FORMATS` is reversed so that a message which lists them begins with CSV's."""

_ROS2_FOLDER = Format(name="ROS 2 bag", open=ros2_folder.open_bag, defaults=_TIMED_BY_MESSAGES)
_LEROBOT_FOLDER = Format(
    name="LeRobot data set", read=lerobot.read_lerobot, defaults={"time": "timestamp", "episode": "episode_index"}
)


@contextmanager
def refusing_os_errors() -> Iterator[None]:
    """Turn a failure to read a file into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None


def files_of(log: Path) -> list[Path]:
    """List the files that hold a log's rows. A folder that is not one log has none."""
    if not log.is_dir():
        return [log]
    if lerobot.is_data_set(log):
        return lerobot.data_files(log)
    if ros2_folder.is_bag(log):
        return ros2_folder.data_files(log)
    return []


def format_of(log: Path) -> Format:
    """Detect a log's format from its contents.

    A folder must be one log, for which `files_of` is not empty. Unless it is a LeRobot data set, it is taken for a
    ROS 2 bag without a check.

    Raises:
        InputError: If it cannot be opened, or is in a known format that cannot be read.
    """
    if log.is_dir():
        if lerobot.is_data_set(log):
            return _LEROBOT_FOLDER
        return _ROS2_FOLDER
    with refusing_os_errors(), log.open("rb") as file:
        first_bytes = file.read(_BYTES_THAT_TELL_THE_FORMAT)
    refuse_a_foreign_format(log, first_bytes)
    for log_format in FORMATS:
        if re.match(log_format.magic, first_bytes):
            return log_format
        # A JSON Lines file may begin with a stray line. It still goes to the JSON reader, whose error gives that line.
        if log_format is _JSON and log.suffix.lower() in JSON_LINES_ENDINGS and b'{"' in first_bytes:
            return log_format
    return _CSV  # This is never reached, since CSV's empty pattern has matched in the loop.


def open_recording(parts: Sequence[Path]) -> Recording | None:
    """Open a recording from its parts, which are in order of time. Give None if the log is a table.

    Several parts must all be `MessageRecording`s, or the others would be dropped. `Logs.group_parts` ensures that: it
    groups only files that have a `span`, which neither a table nor a ULog has.
    """
    recordings = []
    for path in parts:
        if open_part := format_of(path).open:
            recordings.append(open_part(path))
    if not recordings:
        return None
    if len(recordings) == 1:
        return recordings[0]
    return JoinedRecording([recording for recording in recordings if isinstance(recording, MessageRecording)])


def read_frames(parts: Sequence[Path], request: Request) -> Iterator[pl.DataFrame]:
    """Read the wanted columns of one log, a frame at a time. Only a recording can have several parts."""
    with refusing_os_errors():
        if recording := open_recording(parts):
            yield from align_topics(recording, request).iter_slices(ROWS_AT_ONCE)
        elif read := format_of(parts[0]).read:
            yield from read(parts[0], request)
