"""A LeRobot data set: a folder whose Parquet files hold a row for each frame. Its videos are not read."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, prefix_errors
from situated.logs.columns import Request
from situated.logs.formats.parquet import read_parquet
from situated.logs.frames import LINE
from situated.logs.joints import Names, reorder_channels

_INFO = "meta/info.json"


def is_data_set(folder: Path) -> bool:
    return (folder / _INFO).is_file()


def data_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/**/[!.]*.parquet"))


def _entry_names(feature: Any) -> Names:
    """Give the names of a feature's entries, which are a list, or a list under one key such as "motors"."""
    names = feature.get("names")
    if isinstance(names, dict) and len(names) == 1:
        (names,) = names.values()
    if isinstance(names, list) and feature.get("shape") == [len(names)]:
        return tuple(map(str, names))
    return ()


def _read_info(folder: Path, columns: Sequence[str]) -> tuple[Any, dict[str, Names]]:
    """Read the number of frames that a data set says it has, and by column, the names of its entries."""
    labels = {}
    try:
        info = json.loads((folder / _INFO).read_bytes())
        features = info.get("features", {})
        for column in columns:
            if names := _entry_names(features.get(column, {})):
                labels[column] = names
    except (ValueError, AttributeError):
        raise InputError(f"{_INFO} is not a JSON object. Get the data set again.") from None
    return info.get("total_frames"), labels


def _labels_like_the_states(labels: Mapping[str, Names], state: Sequence[str] | None) -> dict[str, Names]:
    """Keep the labels of the columns that have exactly the state's names.

    Entries cannot be picked by name here, so lists that only partly agree are paired by place.
    """
    if not state:
        return {}
    state_names = sorted(labels.get(state[0], ()))
    return {column: names for column, names in labels.items() if sorted(names) == state_names}


def read_lerobot(folder: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read the frames of all of a data set's files, whose rows are numbered on from one file to the next."""
    stated_count, labels = _read_info(folder, request.columns)
    moves = request.joints.find_moves(_labels_like_the_states(labels, request.layout.state), request.layout)
    count = 0
    for path in data_files(folder):
        rows_before = count
        with prefix_errors(path.relative_to(folder)):
            for rows in read_parquet(path, request):
                count += rows.height
                yield reorder_channels(rows, moves).with_columns(pl.col(LINE) + rows_before)

    if stated_count not in (None, count):
        mismatch = f"it holds {count:,} frames, and {_INFO} says {stated_count}"
        request.warnings.append(f"{mismatch}.")
        if isinstance(stated_count, int) and count < stated_count:
            request.losses.shortfall = mismatch
