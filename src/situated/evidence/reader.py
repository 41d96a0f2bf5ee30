"""The one reader of evidence. It checks every file that it reads, and imports nothing that the evidence names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.evidence import older
from situated.evidence.format import (
    CLOSING,
    DRAWN_DELAY,
    FACTS,
    GAP,
    KEY_COLUMNS,
    LEDGER,
    LOG_STEP_COLUMNS,
    METRIC_FACTS,
    START_DIGEST,
    STEPS,
    TIME,
)
from situated.evidence.index import EpisodeIndex
from situated.evidence.ledger import files_in, part_of
from situated.evidence.lines import LedgerLine
from situated.evidence.public import public_rows
from situated.evidence.repeatability import Repeatability
from situated.evidence.store import Store
from situated.evidence.table_cache import TableCache

_ROWS_AT_ONCE = 250_000
"""The most episodes that are read at once."""
_BYTES_AT_ONCE = 128 * 2**20
"""Roughly the most memory that their rows may take."""
_SCALARS_IN_A_ROW = 16
_COPIES_OF_A_SIGNAL = 3
"""A row is estimated to hold `_SCALARS_IN_A_ROW` values, and this many for each channel of the world's signals."""

_DTYPES = {**FACTS, **STEPS, **LOG_STEP_COLUMNS}
_OPTIONAL_COLUMNS = {*METRIC_FACTS, GAP, START_DIGEST, DRAWN_DELAY}
"""The columns that a file may lack, for an episode or for its twin. They are read as null."""


class Evidence(EpisodeIndex):
    """A folder of evidence, opened for reading.

    `Store` gives it the manifest and the ledger, and `EpisodeIndex` the planned episodes and their positions. This
    class reads the tables, and says what the evidence as a whole is good for.

    Args:
        folder: The folder.
        earlier: An earlier reading of it, which saves parsing a large manifest again if that has not changed.
        in_rounds: Whether it is of an experiment that is still going. Its evidence counts as complete before the
            last checks, which come after the last round.
        tables: The tables of a grown run that are in memory already.
    """

    def __init__(
        self, folder: Path, earlier: Store | None = None, *, in_rounds: bool = False, tables: TableCache | None = None
    ) -> None:
        super().__init__(folder, earlier)
        self._in_rounds = in_rounds
        self._tables = TableCache() if tables is None else tables
        self._is_narrowed = False
        self._completes_facts = older.lacks_ending_facts(self.manifest)
        self._extents_by_file: dict[str, tuple[Ints, Ints]] = {}

    def as_first_judged(self) -> "Evidence":
        """Give a view that adds no facts to those stored, so that its outcomes are the ones that were stored."""
        if not self._completes_facts:
            return self
        unchanged = copy(self)
        unchanged._completes_facts = False
        return unchanged

    def narrow_to(self, seeds_by_arm: Mapping[str, Collection[int]]) -> "Evidence":
        """Give a view of a grown run that plans only these of its episodes, and whose whole tables have no others."""
        narrowed = copy(self)
        vars(narrowed).pop("grown_positions", None)
        narrowed._grown_seeds = {arm: np.array(sorted(seeds_by_arm.get(arm, ())), np.int64) for arm in self.arms}
        narrowed.sizes = [self.tasks * len(seeds) for seeds in narrowed._grown_seeds.values()] * len(self.controllers)
        narrowed.planned_episodes = sum(narrowed.sizes)
        narrowed.recorded_episodes = narrowed.planned_episodes
        narrowed._is_narrowed = True
        return narrowed

    # The evidence as a whole.

    @property
    def origin(self) -> Literal["run", "log", "rescored"]:
        """How it was made. A log stays a log however often it is scored."""
        if self.log:
            return "log"
        if self.manifest.rescored:
            return "rescored"
        return "run"

    @property
    def is_complete(self) -> bool:
        """Whether it has every episode, and the last checks, which may yet find that its records cannot be trusted."""
        return self.recorded_episodes >= self.planned_episodes and (self.is_closed or self._in_rounds)

    @property
    def is_paired(self) -> bool:
        """Whether arms can be compared seed by seed. A log's may lack the same seeds, and a world may ignore them."""
        if self.log:
            return self.log.paired
        return not any(repeatability.unseeded for repeatability in self.repeatability.values())

    @property
    def has_steps(self) -> bool:
        """Whether the steps of any episode are stored."""
        return bool(self.list_files("steps"))

    @property
    def gives_errors(self) -> bool:
        """Whether it is of a log that gave each error itself, in place of a state and a target."""
        return self.log is not None and self.log.gives_errors

    @property
    def input_hashes(self) -> set[str]:
        """The hashes of the logs, code and data from which it was made."""
        hashes: set[str] = set()
        if self.log:
            hashes.update(digest for _, digest in self.log.files)
        for fingerprint in self.manifest.fingerprints().values():
            hashes.update(fingerprint.values())
        return hashes

    @property
    def warnings(self) -> list[str]:
        """What the run itself noticed, as it was planned and in its last checks."""
        closing_warnings = self.parts.get(CLOSING, {}).get("warnings", ())
        return list(dict.fromkeys([*self.manifest.warnings, *closing_warnings]))

    @property
    def repeatability(self) -> dict[str, Repeatability]:
        """What was known of each controller by the end of the run, or at its start if it has not ended."""
        at_start = {name: record.stored() for name, record in self.manifest.controllers.items()}
        latest = self.parts.get(CLOSING, {}).get("habits", at_start)
        return {name: Repeatability.from_stored(stored) for name, stored in latest.items()}

    # One file.

    def read(self, name: str, columns: Sequence[str]) -> pl.DataFrame:
        """Read some columns of one committed file, by its name in the ledger.

        Raises:
            DamagedEvidence: If the file is not what was committed, or not a table of this format.
        """
        rows, absent_columns = self._read_stored_columns(name, columns)
        self._check_rows(name, rows)
        if self.privacy:
            rows = public_rows(rows, self.privacy)
        if not absent_columns:
            return rows
        rows = rows.with_columns(pl.lit(None, _DTYPES[column]).alias(column) for column in absent_columns)
        if self._completes_facts:
            facts = older.derive_ending_facts(absent_columns, self.manifest)
            if facts and not self.keeps_its_old_answer:
                rows = rows.with_columns(self.read(name, older.ENDING_SOURCES).select(facts))
        return rows.select(columns)

    def _read_stored_columns(self, name: str, columns: Sequence[str]) -> tuple[pl.DataFrame, set[str]]:
        """Read the `columns` that a file has, and name the optional ones that it lacks."""
        data = self.read_checked(name)
        absent = {column for column in columns if column.removeprefix("twin_") in _OPTIONAL_COLUMNS}
        try:
            whole_table = self._recall_table(name, data)
            if whole_table is not None:
                absent.difference_update(whole_table.columns)
                return whole_table[[column for column in columns if column not in absent]], absent
            if absent:
                absent.difference_update(pl.read_parquet_schema(data))
            rows = pl.read_parquet(data, columns=[column for column in columns if column not in absent])
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise self.damage_error(f"{name} is not a table of this format") from None
        return rows, absent

    def _recall_table(self, name: str, data: bytes) -> pl.DataFrame | None:
        """Give all of a file of a grown run's episodes, which is parsed only once while there is room to keep it."""
        if not self.is_grown or not name.startswith("episodes/"):
            return None
        table = self._tables.get(self.checksums[name])
        if table is None and self._tables.has_room:
            table = pl.read_parquet(data)
            self._tables.add(self.checksums[name], table)
        return table

    def _check_rows(self, name: str, rows: pl.DataFrame) -> None:
        """Check a file's types against the format, and its number of episodes against the ledger."""
        dtypes = zip(rows.columns, rows.dtypes, strict=True)
        if any(dtype != _DTYPES.get(column, dtype) for column, dtype in dtypes):
            raise self.damage_error(f"{name} has a column of the wrong type")
        if name.startswith("episodes/"):
            count = self._line_of(name)["episodes"]
            if rows.height != count:
                raise self.damage_error(f"{name} has {rows.height:,} episodes, and {LEDGER} says {count:,}")

    def _line_of(self, file: str) -> LedgerLine:
        line: LedgerLine = self.parts[part_of(file)]
        return line

    def read_part(self, name: str, table: str) -> pl.DataFrame:
        """Read the rows that one part has in "episodes" or "steps", in their stored order. There may be none."""
        schema = _schema_of(table)
        files = files_in(self.parts[name], table) if name in self.parts else []
        if not files:
            return pl.DataFrame(schema=schema)
        columns = list(schema)
        if table == "steps" and self.log:
            if self.log.timed:
                columns.append(TIME)
            columns.append(GAP)
        return self.read(files[0], columns)

    # A whole table, which is "episodes" or "steps".

    def read_files(
        self, table: str, columns: Sequence[str], spans: Sequence[range] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield an empty frame with the `columns`, and then each file of a table as it is stored.

        With `spans`, a file that can have no row in them is skipped. Any other comes whole.
        """
        yield pl.DataFrame(schema={name: _DTYPES[name] for name in columns})
        bounds = sorted((span.start, span.stop) for span in spans or [self.span()])
        starts, stops = np.array(bounds).T
        for name in self.list_files(table):
            if spans is None or self._may_overlap(name, starts, stops):
                yield self._read_planned(name, columns)

    def _read_planned(self, name: str, columns: Sequence[str]) -> pl.DataFrame:
        """Read a file, without any rows that a narrowed view leaves out."""
        rows = self.read(name, columns)
        if not self._is_narrowed:
            return rows
        positions = self.read(name, tuple(KEY_COLUMNS)).select(self.position()).to_series().to_numpy()
        return rows.filter(np.isin(positions, self.grown_positions))

    def _may_overlap(self, file: str, starts: Ints, stops: Ints) -> bool:
        """Whether a file may have rows in the spans with these sorted `starts` and `stops`."""
        if file not in self._extents_by_file:
            self._extents_by_file[file] = self._find_extents(file)
        firsts, lasts = self._extents_by_file[file]
        begun_by_last = np.searchsorted(starts, lasts, side="right")
        ended_by_first = np.searchsorted(stops, firsts, side="right")
        return bool((begun_by_last > ended_by_first).any())

    def _find_extents(self, file: str) -> tuple[Ints, Ints]:
        """Find the first and the last position of each run of episodes that a file may hold."""
        if self.seal:  # Without a seal, what the ledger says may have been edited.
            holds = self._line_of(file).get("holds")
            if holds:
                return self.extents_of(holds)
        if self.log:  # A log's episodes are far quicker to read than its steps.
            file = next(iter(files_in(self._line_of(file), "episodes")), file)
        keys = self.read(file, tuple(KEY_COLUMNS))
        positions = keys.select(self.position().unique()).to_series().to_numpy()
        return positions, positions

    def stream_episodes(
        self, columns: Sequence[str] = tuple(FACTS), spans: Sequence[range] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield episodes' facts, a bounded number at a time and in no stated order. There is at least one frame.

        `spans` only skips files, as in `read_files`, so rows outside them may come too.
        """
        pending: list[pl.DataFrame] = []
        for rows in self.read_files("episodes", columns, spans):
            if sum(map(len, pending)) >= self._episodes_at_once("episodes"):
                yield pl.concat(pending)
                pending = []
            pending.append(rows)
        yield pl.concat(pending, rechunk=self.is_grown)  # Its many small files would slow every later step.

    def read_pages(self, table: str, span: range | None = None, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield a table's rows in the order of results, a bounded number at a time. The first page is empty.

        Args:
            table: "episodes" or "steps".
            span: The positions to read. By default it is all of them.
            columns: The columns to read, which must include those that it sorts by. By default it is all of them.
        """
        schema = _schema_of(table)
        if columns:
            schema = pl.Schema({name: schema[name] for name in columns})
        order = ["position"] if table == "episodes" else ["position", "step"]
        if span is None:
            span = self.span()
        position = self.position()
        yield pl.DataFrame(schema=schema)
        for page in self.cut_into_pages(span, self._episodes_at_once(table)):
            is_in_page = pl.col("position").is_between(page[0], page[-1])
            files = self.read_files(table, tuple(schema), [page])
            rows = pl.concat(file.with_columns(position=position).filter(is_in_page) for file in files)
            if rows.height:
                yield rows.sort(order).drop("position")

    def read_rows(self, table: str, span: range | None = None) -> pl.DataFrame:
        """Read a table's rows into one frame, in the order of results. Nothing bounds its size but the `span`."""
        return pl.concat(self.read_pages(table, span))

    def _episodes_at_once(self, table: str) -> int:
        channels = sum(signal.width for signal in self.world.signals.values())
        row_bytes = 8 * (_SCALARS_IN_A_ROW + _COPIES_OF_A_SIGNAL * channels)
        rows_per_episode = self.world.horizon if table == "steps" else 1
        episodes_that_fit = _BYTES_AT_ONCE // (row_bytes * rows_per_episode)
        return max(1, min(_ROWS_AT_ONCE, episodes_that_fit))


def _schema_of(table: str) -> pl.Schema:
    return FACTS if table == "episodes" else STEPS
