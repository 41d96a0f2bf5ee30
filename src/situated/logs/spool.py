"""A log's rows, read once into scratch files and handed back as whole episodes, in bounded memory."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from situated.core.errors import InputError, located
from situated.core.limits import MOST_ARMS, MOST_LOG_ROWS_IN_AN_EPISODE
from situated.core.paths import shown
from situated.core.writing import writing_scratch
from situated.logs.cells import Cells
from situated.logs.formats import batches
from situated.logs.formats.columns import LINE
from situated.logs.layout import FILE, Layout, Wanted

IDENTITY = ("controller", "arm", "episode", "given_task", "given_seed")
_CELLS_IN_A_BUCKET = 2_000_000
_TOTALS = r"(?i)^((grand |sub-?)?totals?|summe?|mean|average)\s*:?$"
_LARGEST_WHOLE = 2**53


def _store(rows: pl.DataFrame, path: Path) -> None:
    rows.write_ipc(buffer := io.BytesIO(), compression="lz4")  # Polars would not keep a full disk's errno
    with writing_scratch():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(buffer.getbuffer())


class Spool:
    def __init__(self, files: Sequence[Path], layout: Layout, wanted: Sequence[Wanted], scratch: Path) -> None:
        self.files, self._layout, self._wanted, self._scratch = files, layout, wanted, scratch
        self._widths: dict[str, int] = {}
        """By column."""
        self._batches: list[Path] = []
        self._counts: list[pl.DataFrame] = []
        stems = [path.stem for path in files]
        self._names = stems if len(set(stems)) == len(files) else list(map(shown, files))
        for number, path in enumerate(files):
            with located(shown(path)):
                self._read(number, path)
        if not self._batches:
            raise InputError(f"{shown(files[0])} has no rows to score. Name a log with a header and some rows.")
        self.episodes = pl.concat(self._counts).group_by(IDENTITY).agg(pl.col("rows").sum())
        """A row for each, with how many `rows` of the log it has."""
        self._check_limits()
        self._check_spellings()

    def _read(self, number: int, path: Path) -> None:
        columns = list(dict.fromkeys(wanted.column for wanted in self._wanted if wanted.column != FILE))
        is_export = self._layout.end == "end"  # whose CSV has no column for an empty signal
        optional = [wanted.column for wanted in self._wanted if is_export and wanted.kind == "vector"]
        cells = Cells(self._layout)
        for raw in batches(path, columns, optional):
            if raw.height:
                rows = self._identified(self._typed(raw, cells, self._names[number])).with_columns(
                    file=pl.lit(number, pl.Int32)
                )
                self._counts.append(rows.group_by(IDENTITY).agg(rows=pl.len().cast(pl.Int64)))
                self._batches.append(self._scratch / f"batch-{len(self._batches)}")
                _store(rows, self._batches[-1])
        cells.check_marks()

    def _typed(self, raw: pl.DataFrame, cells: Cells, file: str) -> pl.DataFrame:
        series = [raw[LINE].alias("line")]
        for place, (role, column, kind) in enumerate(self._wanted):
            own = [raw[name] for name in raw.columns if name.rpartition("\0")[0] == column]
            own = [pl.Series([file]).new_from_index(0, raw.height)] if column == FILE else own
            if kind == "vector":
                if own and self._widths.setdefault(column, len(own)) != len(own):
                    raise InputError(
                        f'"{column}" has {len(own)} numbers from line {raw[LINE][0]} on, and '
                        f"{self._widths[column]} before. Give each row as many."
                    )
                series += [
                    cells.read(column, kind, cell, raw[LINE]).alias(f"{place}:{channel}")
                    for channel, cell in enumerate(own)
                ]
            elif len(own) > 1:
                raise InputError(
                    f'"{column}" holds several values in a row, and {role} takes one. Name another column.'
                )
            else:
                cell = own[0] if own else pl.Series([None], dtype=pl.String).new_from_index(0, raw.height)
                series.append(
                    cells.read(column, kind, cell, raw[LINE]).alias(f"episode:{place}" if role == "episode" else role)
                )
        return pl.DataFrame(series)

    def _identified(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the columns of `IDENTITY`, and the row's `moment`. None of those may be missing."""
        parts = [name for name in rows.columns if name.startswith("episode:")]
        for name in (
            *parts,
            *(role for role in ("controller", "arm", "task", "seed", "step", "time") if role in rows.columns),
        ):
            cells, role = rows[name], name.partition(":")[0]
            faulty, wanted = cells.is_null(), "a value in every row"
            if role in ("task", "seed", "step"):
                least = -_LARGEST_WHOLE if role == "step" else 0
                faulty, wanted = (
                    ~(cells.is_between(least, _LARGEST_WHOLE) & (cells % 1 == 0)).fill_null(False),
                    "a whole number in every row",
                )
            elif role == "time":
                faulty = ~cells.is_finite().fill_null(False)
            if faulty.any():
                raise InputError(
                    f"line {rows['line'].filter(faulty)[0]} has no usable {role}, which needs {wanted}. Fill it in, "
                    "or remove the row."
                )
        for name in parts[:1]:
            if (totals := rows.filter(pl.col(name).str.contains(_TOTALS))).height:
                raise InputError(
                    f'line {totals["line"][0]} is a "{totals[name][0]}" row, and no moment of an episode. Remove it.'
                )
        defaults = {
            "controller": pl.lit("controller"),
            "arm": pl.lit("reference"),
            "task": pl.lit(0),
            "seed": pl.lit(0),
        }
        rows = rows.with_columns(**{role: value for role, value in defaults.items() if role not in rows.columns})
        return rows.select(
            pl.exclude(*parts, "task", "seed", "step", "time"),
            episode=pl.concat_str(parts, separator=" / ") if parts else pl.lit(""),
            given_task=pl.col("task").cast(pl.Int64),
            given_seed=pl.col("seed").cast(pl.Int64),
            moment=pl.col("time" if self._layout.time else "step"),
        )

    def _check_limits(self) -> None:
        longest = self.episodes.top_k(1, by="rows").row(0, named=True)
        if longest["rows"] > MOST_LOG_ROWS_IN_AN_EPISODE:
            raise InputError(
                f'the episode "{longest["episode"]}" has {longest["rows"]:,} rows, and the limit is '
                f"{MOST_LOG_ROWS_IN_AN_EPISODE:,}. Check log.episode, or thin it out."
            )
        if (count := self.episodes["arm"].n_unique() * self.episodes["controller"].n_unique()) > MOST_ARMS:
            raise InputError(
                f"the log has {count:,} arms and controllers, and the limit is {MOST_ARMS:,}. Check log.arm."
            )

    def _check_spellings(self) -> None:
        if not self._layout.end:
            for role in ("arm", "controller"):
                names = self.episodes[role].unique().sort()
                if len(alike := names.filter(names.str.to_lowercase().is_duplicated())):
                    twin = alike.filter(alike.str.to_lowercase() == alike.str.to_lowercase()[0])
                    raise InputError(
                        f'the log has the {role}s "{twin[0]}" and "{twin[1]}". Spell them alike, or name them apart.'
                    )

    def _channels(self, role: str) -> list[str]:
        own = [(place, wanted.column) for place, wanted in enumerate(self._wanted) if wanted.role == role]
        return [f"{place}:{channel}" for place, column in own for channel in range(self._widths.get(column, 0))]

    def width(self, role: str) -> int:
        return len(self._channels(role))

    def sort(self, episodes: pl.DataFrame) -> None:
        """Deal the rows into buckets of whole `episodes`, which are `self.episodes` in order, with their keys."""
        cells = len(self._wanted) + sum(self._widths.values()) + 8
        size = max(1, _CELLS_IN_A_BUCKET // cells)
        bucket = ((pl.col("rows").cum_sum() - pl.col("rows")) // size).rank("dense").cast(pl.Int64) - 1
        self.episodes = episodes.with_columns(bucket=bucket, number=pl.int_range(pl.len()))
        lookup = self.episodes.select(*IDENTITY, "bucket", "number")
        for place, path in enumerate(self._batches):
            rows = pl.read_ipc(path.read_bytes()).join(lookup, on=IDENTITY).drop(IDENTITY)
            for (number,), own in rows.partition_by("bucket", as_dict=True, include_key=False).items():
                _store(own, self._scratch / f"bucket-{number}" / str(place))
            path.unlink()

    def buckets(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Some episodes, and their rows in order. A row has its episode's place among them as `row`."""
        vectors = {wanted.role: self._channels(wanted.role) for wanted in self._wanted if wanted.kind == "vector"}
        for (number,), episodes in self.episodes.group_by("bucket", maintain_order=True):
            pieces = [pl.read_ipc(path.read_bytes()) for path in (self._scratch / f"bucket-{number}").iterdir()]
            rows = pl.concat(pieces, how="diagonal").with_columns(row=pl.col("number") - episodes["number"][0])
            del pieces
            absent = [
                pl.lit(None, pl.Float64).alias(name)
                for names in vectors.values()
                for name in names
                if name not in rows.columns
            ]
            rows = rows.with_columns(absent).sort("row", "moment", "file", "line")
            lists = {
                role: pl.concat_arr(pl.col(names).fill_null(float("nan"))).arr.to_list()
                for role, names in vectors.items()
                if names
            }
            yield (
                episodes,
                rows.select(pl.exclude("number", *(name for names in vectors.values() for name in names)), **lists),
            )
