"""A LeRobot data set: a folder whose Parquet files hold a row for each frame. Its videos are not read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, located
from situated.logs.columns import LINE, Request
from situated.logs.formats.parquet import read_parquet
from situated.logs.joints import Names, reordered

INFO = "meta/info.json"


def data_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/**/[!.]*.parquet"))


def _names(feature: Any) -> Names:
    """They are a list, or a list under one key such as "motors"."""
    names = feature.get("names")
    names = next(iter(names.values())) if isinstance(names, dict) and len(names) == 1 else names
    return tuple(map(str, names)) if isinstance(names, list) and feature.get("shape") == [len(names)] else ()


def read_lerobot(folder: Path, request: Request) -> Iterator[pl.DataFrame]:
    try:
        info = json.loads((folder / INFO).read_bytes())
        stated, features = info.get("total_frames"), info.get("features", {})
        labels = {column: names for column in request.columns if (names := _names(features.get(column, {})))}
    except (ValueError, AttributeError):
        raise InputError(f"{INFO} is not a JSON object. Get the data set again.") from None
    # Its entries cannot be picked by name, so lists that only partly agree are paired by place.
    first = sorted(labels.get((request.layout.state or [""])[0], ()))
    labels = {column: names for column, names in labels.items() if sorted(names) == first}
    count, places = 0, request.joints.places(labels, request.layout)
    for path in data_files(folder):
        before = count
        with located(path.relative_to(folder)):
            for rows in read_parquet(path, request):
                count += rows.height
                yield reordered(rows, places).with_columns(pl.col(LINE) + before)
    if stated not in (None, count):
        mismatch = f"it holds {count:,} frames, and {INFO} says {stated}"
        request.warnings.append(f"{mismatch}.")
        if isinstance(stated, int) and count < stated:
            request.losses.shortfall = mismatch
