"""PX4's ULog. A topic's second instance is TOPIC[1], and so on."""

import io
import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.core.errors import InputError, needs_extra, prefix_errors, unknown_name_error
from situated.core.text import truncate
from situated.logs.columns import MOST_CHOICES_LISTED
from situated.logs.frames import LINE, channel_key
from situated.logs.topics.recording import RECEIVED, STAMP, Example, Recording, Stream, WantedFields

_MESSAGE_HEADER_BYTES = 3
_MESSAGE_BYTES_LIMIT = 2**16
"""Every message is shorter, so a longer read is not that of one."""

_TopicData = Mapping[str, NDArray[Any]]
"""pyulog's array for each field of a topic. Each entry of a list is a field, such as `q[0]`."""


class _WatchedFile(io.BufferedReader):
    """A file that notices if it ends in the middle of a message, where pyulog stops without a word."""

    is_cut = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size is not None and len(data) < size < _MESSAGE_BYTES_LIMIT:
            ends_between_messages = not data and size == _MESSAGE_HEADER_BYTES
            if not ends_between_messages:
                self.is_cut = True
        return data


def _read_channels(data: _TopicData, column: str, field: str) -> list[pl.Series]:
    """Read one field, or all the entries of a list, as a column's channels."""
    names = [field]
    if field not in data:
        names = [name for name in data if re.fullmatch(rf"{re.escape(field)}\[\d+\]", name)]
    if not names:
        choices = [name for name in data if not name.startswith("_padding")]
        raise unknown_name_error("field", field, choices, most=MOST_CHOICES_LISTED)
    return [
        pl.Series(channel_key(column, channel), data[name].astype(np.float64)) for channel, name in enumerate(names)
    ]


def _read_first_message(data: _TopicData) -> Example:
    example: Example = {}
    for name, values in data.items():
        if name.endswith("]"):
            example.setdefault(name.rpartition("[")[0], []).append(values[0].item())
        else:
            example[name] = values[0].item()
    return {name: value for name, value in example.items() if "_padding" not in name}


def _make_stream(topic: str, data: _TopicData, fields: Mapping[str, str]) -> Stream:
    """Make a topic's stream, from the field of each wanted column."""
    published_us = data["timestamp"]
    sampled_us = data.get("timestamp_sample", np.zeros_like(published_us))
    series = [
        pl.Series(RECEIVED, 1000 * published_us.astype(np.int64)),
        pl.Series(STAMP, 1000 * sampled_us.astype(np.int64)),
    ]
    with prefix_errors(topic):
        for column, field in fields.items():
            series += _read_channels(data, column, field)
    rows = pl.DataFrame(series).with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))
    return Stream(topic, list(fields), rows, _read_first_message(data))


def _instance_name(name: str, instance: int) -> str:
    return f"{name}[{instance}]" if instance else name


class ULog(Recording):
    """A ULog file. A message's `timestamp` counts as its receipt, and its `timestamp_sample` as its stamp."""

    goes_by_stamps = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self.warnings = []
        header = self._load([], parse_header_only=True)
        self.topics = {name: name for name in header.message_formats}

    def _load(self, topics: list[str], *, parse_header_only: bool = False) -> Any:
        """Have pyulog read some topics, and note whether the file is damaged or cut off."""
        with needs_extra("logs", "pyulog"):
            import pyulog

        try:
            with _WatchedFile(io.FileIO(self._path)) as file, redirect_stdout(sys.stderr):
                log = pyulog.ULog(file, topics, parse_header_only=parse_header_only)
        except Exception as error:  # a damaged file can raise anything there
            raise InputError(
                f"it cannot be read as a ULog ({truncate(str(error))}). Copy it from the vehicle again."
            ) from None
        self.lacks_end = log.file_corruption or file.is_cut
        if log.file_corruption:
            self.warnings = ["parts of it are damaged, and were passed over."]
        elif file.is_cut:
            self.warnings = ["it ends in the middle of a message, so it was cut off. What it holds was read."]
        return log

    def split_column(self, column: str) -> tuple[str, str]:
        # A column such as `sensor_gyro[1].x` names an instance of its topic.
        match = re.match(r"\w+(\[\d+\])\.", column)
        if not match:
            return super().split_column(column)
        instance = match[1]
        topic, field = super().split_column(column.replace(instance, "", 1))
        if instance != "[0]":
            topic += instance
        return topic, field

    def read(self, wanted: WantedFields) -> list[Stream]:
        """Read the wanted topics. Where no column is wanted, it gives each instance of them that has messages."""
        log = self._load([topic.partition("[")[0] for topic in wanted])
        logged = {_instance_name(entry.name, entry.multi_id): entry.data for entry in log.data_list}
        topics = list(wanted) if any(wanted.values()) else list(logged)
        streams = []
        for topic in topics:
            fields = wanted.get(topic, {})
            if topic in logged:
                streams.append(_make_stream(topic, logged[topic], fields))
            else:
                streams.append(Stream(topic, list(fields), pl.DataFrame(), example={}))
        return streams
