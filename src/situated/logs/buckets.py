"""A log's rows in scratch files: stored in batches as they are read, and read back in buckets of whole episodes.

A bucket is as many episodes as fit in memory together. An owner is one distinct set of the values that say which
episode a row is of, within one batch of rows.
"""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.writing import writing_scratch
from situated.logs.owners import IDENTITY

_CELLS_IN_A_BUCKET = 6_000_000
_CELLS_ADDED_TO_A_ROW = 16
"""An allowance for the columns that a row gains as it is scored."""
_MOST_BUCKETS_IN_A_BATCH = 2
"""A batch with rows of more buckets than this is cut up, since reading all of it for each bucket would not scale."""


def write_scratch_file(rows: pl.DataFrame, path: Path, *, is_compressed: bool = False) -> None:
    """Write a frame through memory, since Polars would not keep a full disk's errno."""
    buffer = io.BytesIO()
    if is_compressed:
        rows.write_ipc(buffer, compression="lz4")
    else:
        rows.write_ipc(buffer, compression="uncompressed")
    with writing_scratch():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(buffer.getbuffer())


class _Source(NamedTuple):
    """A scratch file that holds some of a bucket's rows."""

    path: Path
    episode_of_owner: pl.Series
    """The `number` of the episode of each owner in the file's batch."""


class Buckets:
    """The scratch files of one log, in a folder of their own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._batch_count = 0
        self._sources: dict[int, list[_Source]] = {}
        """By bucket."""

    def store_batch(self, rows: pl.DataFrame) -> int:
        """Store some rows that have their `owner`, and give the number of their batch."""
        batch = self._batch_count
        write_scratch_file(rows, self._path_of(batch))
        self._batch_count += 1
        return batch

    def deal(self, episodes: pl.DataFrame, owners: pl.DataFrame, cells_in_a_row: int) -> pl.DataFrame:
        """Deal the episodes into buckets that each fit in memory.

        Args:
            episodes: Each episode in order, with its `IDENTITY` and its number of `rows`.
            owners: Each owner of each `batch` in order, with its `IDENTITY`.
            cells_in_a_row: About how many cells a row has.

        Returns:
            The episodes, each with its `bucket` and its `number` from 0.
        """
        rows_in_a_bucket = max(1, _CELLS_IN_A_BUCKET // (cells_in_a_row + _CELLS_ADDED_TO_A_ROW))
        rows_before = pl.col("rows").cum_sum() - pl.col("rows")
        bucket_of_episode = (rows_before // rows_in_a_bucket).rank("dense").cast(pl.Int64) - 1
        episodes = episodes.with_columns(bucket=bucket_of_episode, number=pl.int_range(pl.len()))

        owners = owners.join(episodes.select(*IDENTITY, "bucket", "number"), on=IDENTITY, maintain_order="left")
        for (batch,), batch_owners in owners.group_by("batch", maintain_order=True):
            for bucket, path in self._divide_batch(batch, batch_owners["bucket"]).items():
                self._sources.setdefault(bucket, []).append(_Source(path, batch_owners["number"]))
        return episodes

    def read(self, episodes: pl.DataFrame, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Read the rows of one bucket, in no order, each with its episode's place in the bucket as `row`.

        Args:
            episodes: The bucket's episodes, as `deal` gave them.
            columns: The only columns to read, if not all.
        """
        stored_columns = None if columns is None else ["owner", *columns]
        frames = []
        for path, episode_of_owner in self._sources[episodes["bucket"][0]]:
            with path.open("rb") as file:
                rows = pl.read_ipc(file, columns=stored_columns)
            place_of_owner = episode_of_owner - episodes["number"][0]
            rows = rows.with_columns(row=place_of_owner.gather(rows["owner"])).drop("owner")
            if not place_of_owner.is_between(0, episodes.height - 1).all():
                rows = rows.filter(pl.col("row").is_between(0, episodes.height - 1))
            frames.append(rows)
        return pl.concat(frames, how="diagonal", rechunk=True)

    def _path_of(self, batch: int) -> Path:
        return self._folder / f"batch-{batch}"

    def _divide_batch(self, batch: int, bucket_of_owner: pl.Series) -> dict[int, Path]:
        """Give the file that holds a batch's rows of each bucket, after cutting up a batch that has many buckets."""
        path = self._path_of(batch)
        paths = dict.fromkeys(bucket_of_owner.unique().to_list(), path)
        if len(paths) <= _MOST_BUCKETS_IN_A_BATCH:
            return paths
        rows = pl.read_ipc(path.read_bytes())
        rows = rows.with_columns(bucket=bucket_of_owner.gather(rows["owner"]))
        for (bucket,), bucket_rows in rows.partition_by("bucket", as_dict=True, include_key=False).items():
            paths[bucket] = path.with_name(f"{path.name}-{bucket}")
            write_scratch_file(bucket_rows, paths[bucket])
        path.unlink()
        return paths
