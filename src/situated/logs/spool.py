"""A log's rows, read once into scratch files and handed back as whole episodes, in bounded memory.

They come back a bucket at a time, which is as many episodes as fit in memory. `rows.py` lists the typed rows' columns.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.limits import MOST_ARMS, MOST_LOG_ROWS_IN_AN_EPISODE
from situated.core.paths import format_path
from situated.logs.buckets import Buckets
from situated.logs.clocks import sort_rows
from situated.logs.finding import Logs
from situated.logs.formats import format_of
from situated.logs.layout import Layout
from situated.logs.losses import LostTrial, NoMessages
from situated.logs.names import check_spellings, refuse_totals
from situated.logs.owners import IDENTITY, episode_name_parts, find_owners, name_owners, recording_keys
from situated.logs.roles import FILE, Wanted
from situated.logs.rows import RowReader
from situated.logs.splitting import Splitter
from situated.logs.trials import FEWEST_VALUES, ROWS_THAT_SHOW_VARIETY

_MOST_LINES = 2**40
"""More than any file has, so that a file and a line can be packed into one number."""
_READINGS = r"^(\d+:\d+|error|reward)$"
"""Selects the measured columns of the typed rows: each signal's channels, named N:C, the error and the reward."""


def _has_varied_readings(rows: pl.DataFrame) -> bool:
    """Whether the readings take too many values for another trial to have the same by chance."""
    readings = rows.select(pl.col(_READINGS))
    return any(column.head(ROWS_THAT_SHOW_VARIETY).n_unique() >= FEWEST_VALUES for column in readings)


class Spool:
    """All the rows of a study's logs, which it reads as it is made. Call `sort`, and then `read_buckets`.

    Args:
        logs: The logs to read.
        layout: Their keys.
        wanted: The columns to read.
        scratch: A folder for its files, which must outlast its use.
        blended: The columns that are interpolated between their own messages, and not held.
    """

    def __init__(
        self, logs: Logs, layout: Layout, wanted: Sequence[Wanted], scratch: Path, blended: Collection[str] = ()
    ) -> None:
        self.files = logs.files
        self.reader = RowReader(logs.files, layout, wanted, blended)
        self.warnings = self.reader.warnings
        self.parts: dict[int, Sequence[Path]] = {}
        """By the number of a log's first file, all of its files."""
        self.lost: list[LostTrial] = []
        """The files and sheets that stand for trials, and gave no rows."""

        self._layout = layout
        self._buckets = Buckets(scratch)
        self._splitter = Splitter(layout) if layout.split else None
        self._file_numbers = {path: number for number, path in enumerate(logs.files)}
        self._batch_owners: list[pl.DataFrame] = []
        """For each stored batch, whose rows it holds."""
        self._possible_copies: list[int] = []
        """The numbers of the files that repeat another, and were read since that may be by chance."""
        self._blank_row = pl.DataFrame()
        """One row of nulls, with the columns that are stored."""
        self._has_rows = False
        self._first_silence: NoMessages | None = None
        """The first recording's refusal that it has no messages, which stands if no log has rows."""

        self._read_all(logs)
        self._owners = name_owners(pl.concat(self._batch_owners), layout, self.warnings)
        self.episodes = self._count_episodes()
        """A row for each episode, with its `IDENTITY`, its number of `rows` and whether it `is_commented` out."""
        self._check_limits()
        if not layout.end:
            check_spellings(self.episodes["arm"], "arm")
            check_spellings(self.episodes["controller"], "controller")

    def width(self, role: str) -> int:
        """Count the channels of a signal."""
        return len(self.reader.channel_names(role))

    def count_in(self, trials: Sequence[LostTrial]) -> None:
        """Give each trial that has no rows an episode, with one blank row that `is_lost`."""
        if not trials:
            return
        owners = pl.DataFrame(
            {
                "controller": [self._only_value("controller", trial) for trial in trials],
                "arm": [self._only_value("arm", trial) for trial in trials],
                "given_task": [self._only_value("given_task", trial) for trial in trials],
                "episode": self._name_lost_trials(trials),
            }
        ).with_row_index("owner")
        rows = pl.concat([self._blank_row] * len(trials)).with_columns(
            owner=owners["owner"],
            moment=0.0,
            is_lost=True,
            is_unread=pl.Series([not trial.is_empty for trial in trials]),
        )
        batch = self._buckets.store_batch(rows)

        first_unused_seed = int(self.episodes["given_seed"].to_numpy().max()) + 1
        seeds = first_unused_seed + pl.int_range(pl.len()) if self._layout.seed else 0
        owners = owners.with_columns(given_seed=seeds, rows=1, is_commented=False, batch=batch)
        self._owners = pl.concat([self._owners, owners], how="diagonal_relaxed")
        self.episodes = self._count_episodes()

    def sort(self, episodes: pl.DataFrame) -> None:
        """Fix the order of the episodes. `episodes` is `self.episodes` in that order, with any further columns."""
        self.episodes = self._buckets.deal(episodes, self._owners, self.reader.cells_in_a_row)

    def read_buckets(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Give some episodes at a time, and their typed rows in order.

        A row has its episode's place among those episodes as `row`, and each signal as one list.
        """
        for _, episodes in self.episodes.group_by("bucket", maintain_order=True):
            rows = sort_rows(self._buckets.read(episodes), self._layout)
            rows = self.reader.with_vectors(self._flag_damage(rows, episodes))
            yield episodes, rows.set_sorted("row")

    def read_moments(self) -> Iterator[pl.DataFrame]:
        """Give the rows of each bucket as `read_buckets` does, but with only the columns that place them."""
        for _, episodes in self.episodes.group_by("bucket", maintain_order=True):
            rows = self._buckets.read(episodes, ["moment", "file", "line"])
            yield sort_rows(rows, self._layout).set_sorted("row")

    def _read_all(self, logs: Logs) -> None:
        original_of = {} if self._layout.repeats else logs.find_copies()
        distinctive: set[Path] = set()
        for parts in logs.group_parts(self._layout, copies=original_of):
            is_distinctive = self._read_log(parts)
            if is_distinctive:
                distinctive.update(parts)
        for copy, original in original_of.items():
            if original in distinctive:
                self.warnings.append(
                    f"{format_path(copy)} is a copy of {format_path(original)}, which was counted once."
                )
            else:
                self._possible_copies.append(self._file_numbers[copy])
                self._read_log([copy])
        if self._splitter and self._has_rows:
            self._store(self._splitter.flush())

        if self._batch_owners:
            return
        if self._first_silence:
            raise self._first_silence
        wanted_rows = "some rows that log.split keeps" if self._layout.split else "a header and some rows"
        raise InputError(f"{format_path(self.files[0])} has no rows to score. Name a log with {wanted_rows}.")

    def _read_log(self, parts: Sequence[Path]) -> bool:
        """Take in one log, and say whether it is so distinctive that no other trial could be the same by chance."""
        file = self._file_numbers[parts[0]]
        place = format_path(parts[0])
        self.parts[file] = parts
        if len(parts) > 1:
            self.warnings.append(
                f"{format_list(map(format_path, parts), 4)} were read as the parts of one recording. If each is a "
                "trial, set log.joined = false."
            )
        is_distinctive = False
        is_empty = True
        try:
            with prefix_errors(place):
                for rows in self.reader.read(file, parts):
                    is_empty = False
                    self._has_rows = True
                    if not is_distinctive:
                        is_distinctive = format_of(parts[0]).has_topics or _has_varied_readings(rows)
                    self._store(self._split(rows))
        except NoMessages as silence:
            if self._first_silence is None:
                self._first_silence = silence

        if lost_sheets := self.reader.lost_sheets.get(file):
            self.lost += lost_sheets
        elif is_empty:
            self.lost.append(LostTrial(self.reader.file_names[file], place))
        return is_distinctive

    def _split(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Cut each recording among these rows into its pieces, if the log is to be split."""
        if not self._splitter:
            return rows
        keys = recording_keys(rows)
        owners, rows = find_owners(rows, keys)
        by_recording = zip(owners.select(keys).rows(), rows.partition_by("owner", include_key=False), strict=True)
        pieces = [self._splitter.split(recording_rows, recording) for recording, recording_rows in by_recording]
        return pl.concat(pieces, how="diagonal_relaxed")

    def _store(self, rows: pl.DataFrame) -> None:
        keys = recording_keys(rows)
        if self._splitter:
            keys += ["piece", "mark"]
        owners, rows = find_owners(rows, keys)
        if name_parts := episode_name_parts(owners):
            refuse_totals(owners, name_parts[0])
        if not rows.height:
            return
        rows = rows.drop(keys)
        self._blank_row = rows.clear(1)
        batch = self._buckets.store_batch(rows)
        counts = rows["owner"].value_counts(name="rows").cast({"rows": pl.Int64})
        self._batch_owners.append(owners.join(counts, on="owner", maintain_order="left").with_columns(batch=batch))

    def _count_episodes(self) -> pl.DataFrame:
        return self._owners.group_by(IDENTITY).agg(pl.col("rows").sum(), pl.col("is_commented").any())

    def _check_limits(self) -> None:
        longest = self.episodes.top_k(1, by="rows").row(0, named=True)
        if longest["rows"] > MOST_LOG_ROWS_IN_AN_EPISODE:
            raise InputError(
                f'the episode "{longest["episode"]}" has {longest["rows"]:,} rows, and the limit is '
                f"{MOST_LOG_ROWS_IN_AN_EPISODE:,}. Check log.episode, or cut it with log.split."
            )
        count = self.episodes["arm"].n_unique() * self.episodes["controller"].n_unique()
        if count > MOST_ARMS:
            raise InputError(
                f"the log has {count:,} arms and controllers, and the limit is {MOST_ARMS:,}. Check log.arm."
            )

    def _only_value(self, column: str, trial: LostTrial) -> Any:
        """Give the arm, the controller or the task of a trial that has no row to name it, unless that is in doubt."""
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

    def _name_lost_trials(self, trials: Sequence[LostTrial]) -> list[str]:
        """Give each trial its own name, or its place if an episode has that name."""
        taken = set(self.episodes["episode"])
        names = []
        for trial in trials:
            name = trial.place if trial.name in taken else trial.name
            names.append(name)
        return names

    def _flag_damage(self, rows: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
        """Add a flag for each thing that is known to be amiss, if any is."""
        flags = {}
        packed_place = pl.col("file").cast(pl.Int64) * _MOST_LINES + pl.col("line")
        for flag, places in self.reader.damaged_rows.items():
            if places:
                flags[flag] = packed_place.is_in([file * _MOST_LINES + line for file, line in places])
        if self._possible_copies:
            flags["is_copy"] = pl.col("file").is_in(self._possible_copies)
        if episodes["is_commented"].any():
            flags["is_commented"] = pl.lit(episodes["is_commented"].gather(rows["row"]))
        return rows.with_columns(**flags)
