"""A ROS 2 bag that is a folder: its metadata, and one or more files of SQLite or MCAP."""

import re
from pathlib import Path

from situated.core.errors import format_list
from situated.logs.formats.mcap import Mcap
from situated.logs.formats.ros import RosBag
from situated.logs.topics.recording import Recording

_METADATA = "metadata.yaml"
_DATA_ENDINGS = (".db3", ".mcap", ".zstd")
_COMPRESSED = re.compile(r"(?i)compression_mode: *[\"']?(file|message)")
"""Matches the metadata of a bag that is compressed, by file or by message."""
_LISTED_FILE = re.compile(r"(?m)([^\s/\"']+\.(?:db3|mcap))[\"']?$")
"""Finds the name of a data file, without its folder or quotes, at the end of a line of the metadata."""


def is_bag(folder: Path) -> bool:
    return (folder / _METADATA).is_file()


def data_files(folder: Path) -> list[Path]:
    """List a bag's files in the order of their numbers, so that 2 comes before 10."""
    files = [file for file in folder.iterdir() if file.suffix in _DATA_ENDINGS]
    return sorted(files, key=lambda file: (len(file.name), file))


def open_bag(folder: Path) -> Recording:
    """Open a bag, and note which of the files that its metadata lists are missing.

    Its files are read without the metadata where they can be, since rosbags drops a topic on which the two disagree.
    """
    files = data_files(folder)
    metadata = (folder / _METADATA).read_text("utf-8", "replace")
    if _COMPRESSED.search(metadata):
        return RosBag([folder], is_ros1=False)
    recording = Mcap(files) if files[0].suffix == ".mcap" else RosBag(files, is_ros1=False)

    listed = _LISTED_FILE.findall(metadata)
    lost = [name for name in dict.fromkeys(listed) if not any(file.name.endswith(name) for file in files)]
    if lost:
        recording.lost_files = tuple(lost)
        recording.lacks_start = listed[0] in lost
        recording.lacks_end |= listed[-1] in lost
        recording.warnings.append(f"it lacks {format_list(lost, 4)}, which its {_METADATA} lists.")
    return recording
