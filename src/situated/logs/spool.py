"""A log's rows, read once into scratch files and handed back as whole episodes, in bounded memory."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from situated.core.errors import InputError, listing, located
from situated.core.limits import MOST_ARMS, MOST_LOG_ROWS_IN_AN_EPISODE
from situated.core.paths import shown
from situated.core.writing import writing_scratch
from situated.logs.cells import begins_a_run
from situated.logs.layout import Layout, Wanted
from situated.logs.names import check_spellings, check_totals, unformatted
from situated.logs.rows import RowReader
from situated.logs.splitting import Splitter

IDENTITY = ("controller", "arm", "episode", "given_task", "given_seed")
_CELLS_IN_A_BUCKET = 6_000_000
_DEFAULTS = {"controller": "controller", "arm": "reference", "given_task": 0, "given_seed": 0}


def _store(rows: pl.DataFrame, path: Path) -> None:
    rows.write_ipc(buffer := io.BytesIO())  # Polars would not keep a full disk's errno
    with writing_scratch():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(buffer.getbuffer())


def _with_owners(rows: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The distinct values of the `keys`, and the rows with the number of theirs as `owner`."""
    is_new = begins_a_run(rows.select(keys))
    heads = rows.select(*keys, "line").filter(is_new)
    owners = heads.unique(keys, keep="first", maintain_order=True).with_row_index("owner")
    numbers = heads.join(owners, on=keys, nulls_equal=True, maintain_order="left")["owner"]
    return owners, rows.with_columns(owner=numbers.gather(is_new.cum_sum() - 1))


class Spool:
    def __init__(self, files: Sequence[Path], layout: Layout, wanted: Sequence[Wanted], scratch: Path) -> None:
        self.files, self._layout, self._scratch = files, layout, scratch
        self._reader = RowReader(files, layout, wanted)
        self._splitter = Splitter(layout) if layout.split else None
        self.warnings, self.channel_names = self._reader.warnings, self._reader.channel_names
        self.joints = self._reader.joints
        self._batches: list[pl.DataFrame] = []
        """For each scratch file, whose rows it holds."""
        empty = []
        for number, path in enumerate(files):
            with located(shown(path)):
                if not sum(map(self._keep, self._reader.read(number))):
                    empty.append(shown(path))
        if not self._batches:
            wanted_rows = "some rows that log.split keeps" if layout.split else "a header and some rows"
            raise InputError(f"{shown(files[0])} has no rows to score. Name a log with {wanted_rows}.")
        if empty:
            self.warnings.append(
                f"There are no rows in {listing(empty, 8)}. If those are trials that crashed, the rates here flatter."
            )
        self._owners = self._named(pl.concat(self._batches))
        self.episodes = self._owners.group_by(IDENTITY).agg(pl.col("rows").sum())
        """A row for each, with how many `rows` of the log it has."""
        self._check_limits()
        for role in () if layout.end else ("arm", "controller"):
            check_spellings(self.episodes[role], role)

    def _keep(self, rows: pl.DataFrame) -> int:
        parts = [name for name in rows.columns if name.startswith("episode:")]
        keys = [*parts, *(name for name in _DEFAULTS if name in rows.columns)]
        owners, rows = _with_owners(rows, keys)
        for part in parts[:1]:
            check_totals(owners, part)
        if self._splitter:
            each = zip(rows.partition_by("owner"), owners.select(keys).rows(), strict=True)
            rows, keys = pl.concat(self._splitter.pieces(*own) for own in each), [*keys, "piece", "mark"]
            owners, rows = _with_owners(rows, keys)
        if rows.height:
            counts = rows["owner"].value_counts(name="rows").cast({"rows": pl.Int64})
            _store(rows.drop(keys), self._scratch / f"batch-{len(self._batches)}")
            self._batches.append(
                owners.join(counts, on="owner", maintain_order="left").with_columns(batch=len(self._batches))
            )
        return rows.height

    def _named(self, owners: pl.DataFrame) -> pl.DataFrame:
        parts = [name for name in owners.columns if name.startswith("episode:")]
        owners = owners.with_columns(
            *(
                unformatted(owners[name], name.partition(":")[0], self.warnings)
                for name in (*parts, "arm", "controller")
                if name in owners.columns
            ),
            **{name: pl.lit(value) for name, value in _DEFAULTS.items() if name not in owners.columns},
        ).cast({"given_task": pl.Int64, "given_seed": pl.Int64})
        names = list(map(pl.col, parts))
        if self._layout.split:
            piece, recording = pl.col("piece"), [*parts, *_DEFAULTS]
            if "every" in self._layout.split:  # a row on the very end of the last piece is no episode of its own
                is_lone = (piece == piece.max().over(recording)) & (pl.col("rows").sum().over(*recording, "piece") == 1)
                piece = pl.when(is_lone & (piece > 1)).then(piece - 1).otherwise(piece)
            names.append(pl.concat_str(piece, pl.format("({})", "mark"), separator=" ", ignore_nulls=True))
        return owners.with_columns(episode=pl.concat_str(names, separator=" / ") if names else pl.lit(""))

    def width(self, role: str) -> int:
        return len(self.channel_names(role))

    def _check_limits(self) -> None:
        longest = self.episodes.top_k(1, by="rows").row(0, named=True)
        if longest["rows"] > MOST_LOG_ROWS_IN_AN_EPISODE:
            raise InputError(
                f'the episode "{longest["episode"]}" has {longest["rows"]:,} rows, and the limit is '
                f"{MOST_LOG_ROWS_IN_AN_EPISODE:,}. Check log.episode, or cut it with log.split."
            )
        if (count := self.episodes["arm"].n_unique() * self.episodes["controller"].n_unique()) > MOST_ARMS:
            raise InputError(
                f"the log has {count:,} arms and controllers, and the limit is {MOST_ARMS:,}. Check log.arm."
            )

    def sort(self, episodes: pl.DataFrame) -> None:
        """Deal the rows into buckets of whole `episodes`, which are `self.episodes` in order, with their keys."""
        size = max(1, _CELLS_IN_A_BUCKET // (self._reader.cells + 16))
        bucket = ((pl.col("rows").cum_sum() - pl.col("rows")) // size).rank("dense").cast(pl.Int64) - 1
        self.episodes = episodes.with_columns(bucket=bucket, number=pl.int_range(pl.len()))
        lookup = self.episodes.select(*IDENTITY, "bucket", "number")
        placed = self._owners.join(lookup, on=IDENTITY, maintain_order="left")
        self._pieces: dict[int, list[tuple[Path, pl.Series]]] = {}
        """For each bucket, its files, each with the episode of every owner in it."""
        for (place,), owners in placed.group_by("batch", maintain_order=True):
            path, buckets = self._scratch / f"batch-{place}", owners["bucket"].unique().to_list()
            paths = dict.fromkeys(buckets, path)
            if len(buckets) > 2:  # its rows are in no order, and reading it for each bucket would not scale
                rows = pl.read_ipc(path.read_bytes())
                rows = rows.with_columns(bucket=owners["bucket"].gather(rows["owner"]))
                for (number,), own in rows.partition_by("bucket", as_dict=True, include_key=False).items():
                    paths[number] = path.with_name(f"{path.name}-{number}")
                    _store(own, paths[number])
                path.unlink()
            for number, file in paths.items():
                self._pieces.setdefault(number, []).append((file, owners["number"]))

    def buckets(self, *, moments_only: bool = False) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Some episodes, and their rows in order. A row has its episode's place as `row`."""
        for (number,), episodes in self.episodes.group_by("bucket", maintain_order=True):
            pieces = []
            for path, numbers in self._pieces[number]:
                with path.open("rb") as file:
                    rows = pl.read_ipc(file, columns=["owner", "moment"] if moments_only else None)
                places = numbers - episodes["number"][0]
                rows = rows.with_columns(row=places.gather(rows["owner"])).drop("owner")
                is_inside = places.is_between(0, episodes.height - 1).all()
                pieces.append(rows if is_inside else rows.filter(pl.col("row").is_between(0, episodes.height - 1)))
            rows, stride = pl.concat(pieces, how="diagonal", rechunk=True), pl.col("row").diff()
            if not rows.select(((stride > 0) | ((stride == 0) & (pl.col("moment").diff() > 0))).all()).item():
                rows = rows.sort("row", "moment", *(() if moments_only else ("file", "line")))
            yield episodes, (rows if moments_only else self._reader.with_vectors(rows)).set_sorted("row")
