"""A log's rows, read once into scratch files and handed back as whole episodes, in bounded memory."""

import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, listing, located
from situated.core.limits import MOST_ARMS, MOST_LOG_ROWS_IN_AN_EPISODE
from situated.core.paths import shown
from situated.core.writing import writing_scratch
from situated.logs.cells import begins_a_run
from situated.logs.clocks import in_order
from situated.logs.finding import Logs
from situated.logs.formats import format_of
from situated.logs.layout import FILE, Layout, Wanted
from situated.logs.losses import LostTrial, NoMessages
from situated.logs.names import check_spellings, check_totals, looks_commented, unformatted
from situated.logs.rows import RowReader
from situated.logs.splitting import Splitter
from situated.logs.trials import FEWEST_VALUES

IDENTITY = ("controller", "arm", "episode", "given_task", "given_seed")
_CELLS_IN_A_BUCKET = 6_000_000
_MOST_LINES = 2**40
_DEFAULTS = {"controller": "controller", "arm": "reference", "given_task": 0, "given_seed": 0}


def store(rows: pl.DataFrame, path: Path, *, is_packed: bool = False) -> None:
    """Write a scratch file. Polars would not keep a full disk's errno."""
    rows.write_ipc(buffer := io.BytesIO(), compression="lz4" if is_packed else "uncompressed")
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


def _keys(rows: pl.DataFrame) -> list[str]:
    """The columns that say which recording a row is of."""
    parts = [name for name in rows.columns if name.startswith("episode:")]
    return [*parts, *(name for name in _DEFAULTS if name in rows.columns)]


def _varies(rows: pl.DataFrame) -> bool:
    """Whether its readings take too many values for another trial to have the same by chance."""
    readings = rows.select(pl.col(r"^(\d+:\d+|error|reward)$"))
    return any(column.head(5000).n_unique() >= FEWEST_VALUES for column in readings)


class Spool:
    def __init__(
        self, logs: Logs, layout: Layout, wanted: Sequence[Wanted], scratch: Path, blended: Collection[str] = ()
    ) -> None:
        """`blended` is as in a `Request`."""
        self.files, self._layout, self._scratch = logs.files, layout, scratch
        self._reader = RowReader(logs.files, layout, wanted, blended)
        self.commands = self._reader.commands
        self._splitter = Splitter(layout) if layout.split else None
        self.warnings, self.channel_names = self._reader.warnings, self._reader.channel_names
        self.joints, self.lost, self.shortfalls = self._reader.joints, self._reader.lost, self._reader.shortfalls
        self.parts: dict[int, Sequence[Path]] = {}
        """By the number of a log's first file, all of its files."""
        self._numbers = {path: number for number, path in enumerate(logs.files)}
        self._batches: list[pl.DataFrame] = []
        """For each scratch file, whose rows it holds."""
        self._copies: list[int] = []
        """The numbers of the files that may be copies."""
        self._read_all(logs)
        self._owners = self._named(pl.concat(self._batches))
        self._count_episodes()
        self._check_limits()
        for role in () if layout.end else ("arm", "controller"):
            check_spellings(self.episodes[role], role)

    def _count_episodes(self) -> None:
        self.episodes = self._owners.group_by(IDENTITY).agg(pl.col("rows").sum(), pl.col("is_commented").any())
        """A row for each, with how many `rows` of the log it has."""

    def _read_all(self, logs: Logs) -> None:
        originals = {} if self._layout.repeats else logs.originals()
        self._refusal: InputError | None = None
        self._has_rows = False
        unique = {path for parts in logs.recordings(self._layout, originals) if self._read(parts) for path in parts}
        for copy, original in originals.items():
            if original in unique:
                self.warnings.append(f"{shown(copy)} is a copy of {shown(original)}, which was counted once.")
            else:
                self._copies.append(self._numbers[copy])
                self._read([copy])
        if self._splitter and self._has_rows:
            self._store_batch(self._splitter.rest())
        if not self._batches:
            wanted_rows = "some rows that log.split keeps" if self._layout.split else "a header and some rows"
            raise self._refusal or InputError(
                f"{shown(self.files[0])} has no rows to score. Name a log with {wanted_rows}."
            )

    def _read(self, parts: Sequence[Path]) -> bool:
        """Take in one log. Returns whether no other trial could be the same as it."""
        number, place = self._numbers[parts[0]], shown(parts[0])
        self.parts[number] = parts
        if len(parts) > 1:
            self.warnings.append(
                f"{listing(map(shown, parts), 4)} were read as the parts of one recording. If each is a trial, set "
                "log.joined = false."
            )
        is_unique, is_empty = False, True
        try:
            with located(place):
                for rows in self._reader.read(number, parts):
                    is_unique = is_unique or bool(format_of(parts[0]).open) or _varies(rows)
                    is_empty = False
                    self._keep(rows)
        except NoMessages as refusal:
            self._refusal = self._refusal or refusal
        if is_empty and not any(trial.place.endswith(f" of {place}") for trial in self.lost):
            self.lost.append(LostTrial(self._reader.names[number], place))
        return is_unique

    def _keep(self, rows: pl.DataFrame) -> None:
        self._has_rows = True
        if self._splitter:
            keys = _keys(rows)
            owners, rows = _with_owners(rows, keys)
            recordings = zip(rows.partition_by("owner", include_key=False), owners.select(keys).rows(), strict=True)
            pieces = [self._splitter.pieces(*recording) for recording in recordings]
            rows = pl.concat(pieces, how="diagonal_relaxed")
        self._store_batch(rows)

    def _store_batch(self, rows: pl.DataFrame) -> None:
        keys = [*_keys(rows), *(("piece", "mark") if self._splitter else ())]
        owners, rows = _with_owners(rows, keys)
        if keys[0].startswith("episode:"):
            check_totals(owners, keys[0])
        if rows.height:
            self._blank_row = rows.drop(keys).clear(1)
            counts = rows["owner"].value_counts(name="rows").cast({"rows": pl.Int64})
            store(rows.drop(keys), self._scratch / f"batch-{len(self._batches)}")
            self._batches.append(
                owners.join(counts, on="owner", maintain_order="left").with_columns(batch=len(self._batches))
            )

    def _only(self, column: str, trial: LostTrial) -> Any:
        """The arm, the controller or the task of a trial that has no row to name it."""
        role = column.removeprefix("given_")
        if role != "task" and getattr(self._layout, role) == FILE:
            return trial.name
        if self.episodes[column].n_unique() > 1:
            fault = "has no rows" if trial.is_empty else "looks like a trial, and was not read"
            raise InputError(
                f"{trial.place} {fault}, so it cannot be counted under its {role}. Name it with at least one row "
                f"that gives log.{role}, or remove it if it is no trial."
            )
        return self.episodes[column][0]

    def count_in(self, trials: Sequence[LostTrial]) -> None:
        """Give each trial that has no rows an episode, with one blank row."""
        if not trials:
            return
        taken = set(self.episodes["episode"])
        owners = pl.DataFrame(
            {
                "controller": [self._only("controller", trial) for trial in trials],
                "arm": [self._only("arm", trial) for trial in trials],
                "given_task": [self._only("given_task", trial) for trial in trials],
                "episode": [trial.place if trial.name in taken else trial.name for trial in trials],
            }
        ).with_row_index("owner")
        rows = pl.concat([self._blank_row] * len(trials)).with_columns(
            owner=owners["owner"],
            moment=0.0,
            is_lost=True,
            is_unread=pl.Series([not trial.is_empty for trial in trials]),
        )
        store(rows, self._scratch / f"batch-{len(self._batches)}")
        unused_seeds = int(self.episodes["given_seed"].to_numpy().max()) + 1 + pl.int_range(pl.len())
        owners = owners.with_columns(
            given_seed=unused_seeds if self._layout.seed else 0, rows=1, is_commented=False, batch=len(self._batches)
        )
        self._owners = pl.concat([self._owners, owners], how="diagonal_relaxed")
        self._count_episodes()

    def _named(self, owners: pl.DataFrame) -> pl.DataFrame:
        parts = [name for name in owners.columns if name.startswith("episode:")]
        labels = [name for name in (*parts, "arm", "controller") if name in owners.columns]
        owners = owners.with_columns(
            *(unformatted(owners[name], name.partition(":")[0], self.warnings) for name in labels),
            is_commented=pl.any_horizontal(False, *(looks_commented(owners[name]) for name in labels)),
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
                    store(own, paths[number])
                path.unlink()
            for number, file in paths.items():
                self._pieces.setdefault(number, []).append((file, owners["number"]))

    def buckets(self, *, moments_only: bool = False) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Some episodes, and their rows in order. A row has its episode's place as `row`."""
        for (number,), episodes in self.episodes.group_by("bucket", maintain_order=True):
            pieces = []
            for path, numbers in self._pieces[number]:
                with path.open("rb") as file:
                    rows = pl.read_ipc(file, columns=["owner", "moment", "file", "line"] if moments_only else None)
                places = numbers - episodes["number"][0]
                rows = rows.with_columns(row=places.gather(rows["owner"])).drop("owner")
                is_inside = places.is_between(0, episodes.height - 1).all()
                pieces.append(rows if is_inside else rows.filter(pl.col("row").is_between(0, episodes.height - 1)))
            rows = in_order(pl.concat(pieces, how="diagonal", rechunk=True), self._layout)
            if not moments_only:
                rows = self._reader.with_vectors(self._marked(rows, episodes))
            yield episodes, rows.set_sorted("row")

    def _marked(self, rows: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
        """With a flag for each thing that is known to be amiss, if any is."""
        place = pl.col("file").cast(pl.Int64) * _MOST_LINES + pl.col("line")
        flags = {
            name: place.is_in([file * _MOST_LINES + line for file, line in places])
            for name, places in self._reader.marks.items()
            if places
        }
        if self._copies:
            flags["is_copy"] = pl.col("file").is_in(self._copies)
        if episodes["is_commented"].any():
            flags["is_commented"] = pl.lit(episodes["is_commented"].gather(rows["row"]))
        return rows.with_columns(**flags)
