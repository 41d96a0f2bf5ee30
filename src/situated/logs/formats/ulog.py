"""PX4's ULog. A topic's second instance is TOPIC[1], and so on."""

import io
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.core.errors import InputError, located, needs_extra, unknown
from situated.core.text import brief
from situated.logs.columns import LINE
from situated.logs.topics.recording import RECEIVED, STAMP, Recording, Stream, Wishes


class _Watched(io.BufferedReader):
    """pyulog stops at half a message without a word."""

    is_cut = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size is not None and len(data) < size < 2**16:
            self.is_cut |= bool(data) or size != 3  # the size of a message's header
        return data


def _columns(data: dict[str, Any], column: str, field: str) -> list[pl.Series]:
    names = [field] if field in data else [name for name in data if re.fullmatch(rf"{re.escape(field)}\[\d+\]", name)]
    if not names:
        raise unknown("field", field, [name for name in data if not name.startswith("_padding")], most=24)
    return [pl.Series(f"{column}\0{channel}", data[name].astype(np.float64)) for channel, name in enumerate(names)]


class ULog(Recording):
    goes_by_stamps = False

    def __init__(self, path: Path) -> None:
        self._path, self.warnings = path, []
        self.topics = {name: name for name in self._load([], parse_header_only=True).message_formats}

    def _load(self, names: list[str] | None, **options: bool) -> Any:
        with needs_extra("logs", "pyulog"):
            import pyulog

        try:
            with _Watched(io.FileIO(self._path)) as file, redirect_stdout(sys.stderr):
                log = pyulog.ULog(file, names, **options)
        except Exception as error:  # a damaged file can raise anything there
            raise InputError(
                f"it cannot be read as a ULog ({brief(str(error))}). Copy it from the vehicle again."
            ) from None
        self.lacks_end = log.file_corruption or file.is_cut
        if log.file_corruption:
            self.warnings[:] = ["parts of it are damaged, and were passed over."]
        elif file.is_cut:
            self.warnings[:] = ["it ends in the middle of a message, so it was cut off. What it holds was read."]
        return log

    def parts_of(self, column: str) -> tuple[str, str]:
        instance = re.match(r"\w+(\[\d+\])\.", column)
        topic, field = super().parts_of(column.replace(instance[1], "", 1) if instance else column)
        return topic + (instance[1] if instance and instance[1] != "[0]" else ""), field

    def read(self, wishes: Wishes) -> list[Stream]:
        log, streams = self._load([topic.partition("[")[0] for topic in wishes]), []
        found = {own.name + (f"[{own.multi_id}]" if own.multi_id else ""): own.data for own in log.data_list}
        for topic in wishes if any(wishes.values()) else found:
            data, columns = found.get(topic), wishes.get(topic, {})
            if data is None:
                streams.append(Stream(topic, list(columns), pl.DataFrame(), {}))
                continue
            times = {RECEIVED: data["timestamp"], STAMP: data.get("timestamp_sample", 0 * data["timestamp"])}
            series = [pl.Series(name, 1000 * values.astype(np.int64)) for name, values in times.items()]
            with located(topic):
                series += [own for column, field in columns.items() for own in _columns(data, column, field)]
            example: dict[str, Any] = {}
            for name, values in data.items():
                if name.endswith("]"):
                    example.setdefault(name.rpartition("[")[0], []).append(values[0].item())
                else:
                    example[name] = values[0].item()
            rows = pl.DataFrame(series).with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))
            streams.append(
                Stream(topic, list(columns), rows, {k: v for k, v in example.items() if "_padding" not in k})
            )
        return streams
