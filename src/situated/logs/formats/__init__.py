"""The formats that a log can have. To add one, write a function that reads it, or a `Recording`, and list it here."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError, listing
from situated.logs.columns import Request
from situated.logs.formats import lerobot
from situated.logs.formats.delimited import read_delimited
from situated.logs.formats.excel import read_excel
from situated.logs.formats.foreign import refuse_a_foreign_format
from situated.logs.formats.json_rows import BY_LINE, read_json
from situated.logs.formats.labview import X_VALUE, read_labview
from situated.logs.formats.mcap import Mcap
from situated.logs.formats.parquet import read_parquet
from situated.logs.formats.ros import METADATA, RosBag
from situated.logs.formats.ulog import ULog
from situated.logs.layout import TIME
from situated.logs.topics.alignment import aligned
from situated.logs.topics.joining import Joined
from situated.logs.topics.recording import Messages, Recording


class Format(NamedTuple):
    name: str
    endings: tuple[str, ...]
    """Those by which its files are picked out of a folder."""
    start: bytes
    """A pattern for how its files begin, which is what tells the format."""
    read: Callable[[Path, Request], Iterator[pl.DataFrame]] | None = None
    """Gives a table's frames, as `columns.py` describes them."""
    open: Callable[[Path], Recording] | None = None
    """In place of `read`, for a format with topics."""
    defaults: Mapping[str, str] = {}
    """The keys of `[log]` that it settles itself."""


def _ros2(path: Path) -> Recording:
    """Its files are read without the metadata where they can be. rosbags drops a topic on which the two disagree."""
    files, metadata = parts_of(path), (path / METADATA).read_text("utf-8", "replace")
    if re.search(r"(?i)compression_mode: *[\"']?(file|message)", metadata):
        return RosBag([path], is_ros1=False)
    recording = Mcap(files) if files[0].suffix == ".mcap" else RosBag(files, is_ros1=False)
    listed = re.findall(r"(?m)([^\s/\"']+\.(?:db3|mcap))[\"']?$", metadata)
    if lost := [name for name in dict.fromkeys(listed) if not any(file.name.endswith(name) for file in files)]:
        recording.lost_files = tuple(lost)
        recording.lacks_start = listed[0] in lost
        recording.lacks_end |= listed[-1] in lost
        recording.warnings.append(f"it lacks {listing(lost, 4)}, which its {METADATA} lists.")
    return recording


_TIMED = {"time": TIME}
FORMATS = (
    Format("ULog", (".ulg",), rb"ULog\x01\x12\x35", None, ULog, _TIMED),
    Format("MCAP", (".mcap",), rb"\x89MCAP", None, lambda path: Mcap([path]), _TIMED),
    Format("ROS 2 bag", (".db3",), rb"SQLite format 3", None, lambda path: RosBag([path], is_ros1=False), _TIMED),
    Format("ROS 1 bag", (".bag",), rb"#ROSBAG V", None, lambda path: RosBag([path], is_ros1=True), _TIMED),
    Format("spreadsheet", (".xlsx", ".xlsm", ".xls", ".ods"), rb"PK\x03\x04|\xd0\xcf\x11\xe0", read_excel),
    Format("Parquet", (".parquet",), rb"PAR1", read_parquet),
    Format("JSON", (*BY_LINE, ".json"), rb'[\s\x00\xef\xbb\xbf\xff\xfe]*[{[][\s\x00]*["{]', read_json),
    Format(
        "LabVIEW measurement",
        (".lvm",),
        rb"(\xef\xbb\xbf)?LabVIEW Measurement\b",
        read_labview,
        None,
        {"time": X_VALUE},
    ),
    Format("CSV", (".csv", ".tsv"), rb"", read_delimited),
)
FOLDERS = {
    METADATA: Format("ROS 2 bag", (".db3", ".mcap", ".zstd"), b"", None, _ros2, _TIMED),
    lerobot.INFO: Format(
        "LeRobot data set", (), b"", lerobot.read_lerobot, None, {"time": "timestamp", "episode": "episode_index"}
    ),
}
"""The formats whose log is a folder, each by the file that tells it."""
ENDINGS = tuple(ending for format in reversed(FORMATS) for ending in format.endings)


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None


def parts_of(path: Path) -> list[Path]:
    """The files that hold a log's rows. None for a folder that is not one log."""
    if not path.is_dir():
        return [path]
    if (path / lerobot.INFO).is_file():
        return lerobot.data_files(path)
    files = path.iterdir() if (path / METADATA).is_file() else ()
    return sorted(
        (file for file in files if file.suffix in FOLDERS[METADATA].endings), key=lambda file: (len(file.name), file)
    )


def format_of(path: Path) -> Format:
    if path.is_dir():
        return FOLDERS[lerobot.INFO if (path / lerobot.INFO).is_file() else METADATA]
    with reading(), path.open("rb") as file:
        start = file.read(4096)
    refuse_a_foreign_format(path, start)
    # Something may stand before the first object, and JSON's reader names that line.
    is_json = path.suffix.lower() in BY_LINE and b'{"' in start
    return next(format for format in FORMATS if re.match(format.start, start) or (is_json and format.read is read_json))


def open_recording(parts: Sequence[Path]) -> Recording | None:
    """From the files that one recording was split into, in order. None for a table."""
    recordings = [opening(path) for path in parts if (opening := format_of(path).open)]
    if len(recordings) > 1:
        return Joined([recording for recording in recordings if isinstance(recording, Messages)])
    return recordings[0] if recordings else None


def batches(parts: Sequence[Path], request: Request) -> Iterator[pl.DataFrame]:
    """The wanted columns of one log, a batch of rows at a time. Only a recording can have several parts."""
    with reading():
        if recording := open_recording(parts):
            yield from aligned(recording, request).iter_slices(500_000)
        elif read := format_of(parts[0]).read:
            yield from read(parts[0], request)
