"""A LeRobot data set: a folder whose Parquet files hold a row for each frame. Its videos are not read."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from situated.core.errors import InputError, located
from situated.logs.columns import LINE, Request
from situated.logs.formats.parquet import read_parquet

INFO = "meta/info.json"


def data_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("data/**/[!.]*.parquet"))


def read_lerobot(folder: Path, request: Request) -> Iterator[pl.DataFrame]:
    try:
        stated = json.loads((folder / INFO).read_bytes()).get("total_frames")
    except (ValueError, AttributeError):
        raise InputError(f"{INFO} is not a JSON object. Get the data set again.") from None
    count = 0
    for path in data_files(folder):
        before = count
        with located(path.relative_to(folder)):
            for rows in read_parquet(path, request):
                count += rows.height
                yield rows.with_columns(pl.col(LINE) + before)
    if stated not in (None, count):
        request.warnings.append(f"it holds {count:,} frames, and {INFO} says {stated}. Check that it is whole.")
