"""A log's rows with each column in its role, as numbers, flags and names.

These typed rows have the columns:

- `file` and `line`, which say where a row was written.
- `moment`, which is its time in seconds or its step. Until a row has been placed, that is still `time` or `step`.
- `episode:N` for the Nth wanted column, if that is a part of the episode's name.
- `N:C` for channel C of the Nth wanted column, if that is a part of a signal. `with_vectors` joins these.
- `given_task` and `given_seed`, as the log numbers them, and every other role under its own name.
- `stale`, in a log with topics: the topic, if any, whose latest value is too old.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.logs.cells import CellReader
from situated.logs.clocks import Unwrapper
from situated.logs.columns import Request
from situated.logs.command_times import Commands
from situated.logs.formats import read_frames
from situated.logs.frames import LINE, ROWS_AT_ONCE, STALE, channel_keys
from situated.logs.interleaving.detection import TableColumns, find_topics
from situated.logs.interleaving.merging import TopicMerger
from situated.logs.joints import JointOrder
from situated.logs.layout import Layout
from situated.logs.losses import Losses, LostTrial
from situated.logs.roles import FILE, IDENTIFYING_ROLES, Wanted

_LARGEST_WHOLE = 2**53
"""Beyond this, a float cannot hold every whole number."""
_ROWS_THAT_SHOW_TOPICS = 5000
"""How many of a table's first rows show whether it has topics."""
_PLACED_NAMES = {"task": "given_task", "seed": "given_seed", "step": "moment", "time": "moment"}


class RowPlace(NamedTuple):
    """Where a row was written."""

    file: int
    line: int


def role_of(name: str) -> str:
    """Give the role of a column of the typed rows, other than a signal's channel."""
    return name.partition(":")[0]


def _check_filled(rows: pl.DataFrame, name: str) -> None:
    """Refuse a row that lacks this column, which says where it belongs."""
    cells = rows[name]
    role = role_of(name)
    needs = "a value in every row"
    if role in ("task", "seed", "step"):
        least = -_LARGEST_WHOLE if role == "step" else 0
        is_usable = cells.is_between(least, _LARGEST_WHOLE) & (cells == cells.floor())
        needs = "a whole number in every row"
    elif role == "time":
        is_usable = cells.is_finite()
    else:
        is_usable = cells.is_not_null()
    lines = rows["line"].filter(~is_usable.fill_null(False))
    if len(lines):
        raise InputError(f"line {lines[0]} has no usable {role}, which needs {needs}. Fill it in, or remove the row.")


def _place_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Check that every row says which episode it is of, and give the columns that place it their final names."""
    for name in rows.columns:
        if role_of(name) in IDENTIFYING_ROLES:
            _check_filled(rows, name)
    return rows.rename(_PLACED_NAMES, strict=False)


def _take_first_batches(batches: Iterator[pl.DataFrame]) -> list[pl.DataFrame]:
    """Take enough batches to tell whether their table has topics."""
    first_batches = []
    for rows in batches:
        first_batches.append(rows)
        if sum(map(len, first_batches)) >= _ROWS_THAT_SHOW_TOPICS:
            break
    return first_batches


class RowReader:
    """Reads a study's logs as typed rows, one log after another, and gathers what is amiss with them.

    Args:
        files: All of the logs' files. A file's number is its place among these.
        layout: The log's keys.
        wanted: The columns to read.
        blended: The columns that are interpolated between their own messages, and not held.
    """

    def __init__(
        self, files: Sequence[Path], layout: Layout, wanted: Sequence[Wanted], blended: Collection[str] = ()
    ) -> None:
        self._files = files
        self._layout = layout
        self._wanted = wanted
        self._blended = blended
        self._typed_columns: dict[str, Wanted] = {}
        """What each column of the typed rows is."""
        self._widths: dict[str, int] = {}
        """How many channels each column of a signal has."""

        stems = [path.stem for path in files]
        self.file_names = stems if len(set(stems)) == len(files) else list(map(format_path, files))
        """What `FILE` stands for in each file."""
        self.joints = JointOrder()
        self.interleaved_commands: dict[tuple[int, int], Commands] = {}
        """The commands of the tables with one topic a row, by file and stretch."""
        self.warnings: list[str] = []
        self.damaged_rows: dict[str, list[RowPlace]] = {"is_cut": [], "lacks_start": [], "lacks_end": []}
        """The rows beside which something is lost, by the flag that they are to get."""
        self.lost_sheets: dict[int, list[LostTrial]] = {}
        """By file, the sheets that stand for trials, and gave no rows."""
        self.shortfalls: list[str] = []
        """Descriptions of missing rows, where it is not known where they belonged."""

    @property
    def cells_in_a_row(self) -> int:
        """About how many cells a typed row has."""
        return len(self._wanted) + sum(self._widths.values())

    def read(self, file: int, parts: Sequence[Path]) -> Iterator[pl.DataFrame]:
        """Read one log's typed rows, in batches. `file` is the number of the first of its `parts`."""
        request = self._make_request()
        cells = CellReader(self._layout, request.warnings, request.units)
        batches = self._type_frames(read_frames(parts, request), cells, file)
        bounding_lines: list[int] = []
        for rows in self._merge_any_topics(batches, request, file):
            rows = _place_rows(rows)
            bounding_lines += [rows["line"][0], rows["line"][-1]]
            yield rows.with_columns(file=pl.lit(file, pl.Int32))
        cells.check_marks()
        self._note_losses(file, request.losses, bounding_lines)
        self.warnings += [f"{format_path(self._files[file])}: {text}" for text in dict.fromkeys(request.warnings)]

    def channel_names(self, role: str) -> list[str]:
        """List what a user would call each channel of a signal, such as `x` or `position[knee]`."""
        names = []
        for wanted in self._wanted:
            if wanted.role != role:
                continue
            width = self._widths.get(wanted.column, 0)
            if width == 1:
                names.append(wanted.column)
            else:
                names += [f"{wanted.column}[{label}]" for label in self.joints.entry_labels(wanted.column, width)]
        return names

    def with_vectors(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Put one list for each signal, under its role, in place of its channels. What is missing is NaN."""
        channels_of_role: dict[str, list[str]] = {}
        for place, wanted in enumerate(self._wanted):
            if wanted.kind == "vector":
                for channel in range(self._widths.get(wanted.column, 0)):
                    channels_of_role.setdefault(wanted.role, []).append(f"{place}:{channel}")
        channels = list(chain.from_iterable(channels_of_role.values()))
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in channels if name not in rows.columns)
        lists = {
            role: pl.concat_arr(pl.col(names).fill_null(float("nan"))).arr.to_list()
            for role, names in channels_of_role.items()
        }
        return rows.select(pl.exclude(channels), **lists)

    def _make_request(self) -> Request:
        columns = [wanted.column for wanted in self._wanted]
        columns_of_words = {wanted.column for wanted in self._wanted if wanted.kind in ("text", "flag")}
        optional = []
        if self._layout.end == "end":  # it is an export, whose CSV has no column for an empty signal
            optional = [wanted.column for wanted in self._wanted if wanted.kind == "vector"]
        return Request(
            columns=[column for column in dict.fromkeys(columns) if column != FILE],
            layout=self._layout,
            optional=optional,
            numbers=set(columns) - columns_of_words,
            blended=self._blended,
            joints=self.joints,
        )

    def _type_frames(self, frames: Iterator[pl.DataFrame], cells: CellReader, file: int) -> Iterator[pl.DataFrame]:
        """Turn a format's frames into typed rows, on a clock that does not wrap."""
        order = "time" if self._layout.time else "step"
        unwrapper = Unwrapper(self._layout)
        for frame in filter(len, frames):
            rows = self._type_frame(frame, cells, file)
            _check_filled(rows, order)
            yield rows.with_columns(unwrapper.unwrap(rows[order]))

    def _type_frame(self, frame: pl.DataFrame, cells: CellReader, file: int) -> pl.DataFrame:
        lines = frame[LINE]
        series = [lines.alias("line")]
        if STALE in frame.columns:
            series.append(frame[STALE].alias("stale"))
        for place, wanted in enumerate(self._wanted):
            if wanted.column == FILE:
                channels = [pl.Series([self.file_names[file]]).new_from_index(0, frame.height)]
            else:
                channels = [frame[key] for key in channel_keys(frame, wanted.column)]
            for name, channel in self._name_channels(place, wanted, channels, lines).items():
                series.append(cells.read(wanted.column, wanted.kind, channel, lines).alias(name))
                self._typed_columns[name] = wanted
        return pl.DataFrame(series)

    def _name_channels(
        self, place: int, wanted: Wanted, channels: Sequence[pl.Series], lines: pl.Series
    ) -> dict[str, pl.Series]:
        """Give a wanted column's channels by their names among the typed rows, and refuse a wrong number of them."""
        role, column, kind = wanted
        if kind == "vector":
            if channels and self._widths.setdefault(column, len(channels)) != len(channels):
                raise InputError(
                    f'"{column}" has {len(channels)} numbers from line {lines[0]} on, and '
                    f"{self._widths[column]} before. Give each row as many."
                )
            return {f"{place}:{number}": channel for number, channel in enumerate(channels)}
        if len(channels) > 1:
            raise InputError(f'"{column}" holds several values in a row, and {role} takes one. Name another column.')
        name = f"episode:{place}" if role == "episode" else role
        if not channels:
            return {name: pl.Series([None], dtype=pl.String).new_from_index(0, len(lines))}
        return {name: channels[0]}

    def _merge_any_topics(self, batches: Iterator[pl.DataFrame], request: Request, file: int) -> Iterator[pl.DataFrame]:
        """Read a table with one topic a row whole, as a recording is, and merge it. Pass any other on as it comes."""
        first_batches = _take_first_batches(batches)
        if not self._seems_to_have_topics(first_batches):
            yield from chain(first_batches, batches)
            return
        rows = pl.concat([*first_batches, *batches], how="diagonal_relaxed")
        columns = TableColumns(self._typed_columns, self._layout)
        if topics := find_topics(rows, columns):
            merger = TopicMerger(rows, columns, topics, request)
            for stretch, commands in merger.collect_commands().items():
                self.interleaved_commands[file, stretch] = commands
            rows = merger.merge()
        yield from rows.iter_slices(ROWS_AT_ONCE)

    def _seems_to_have_topics(self, first_batches: Sequence[pl.DataFrame]) -> bool:
        if not first_batches or not self._layout.time:
            return False
        if "stale" in first_batches[0].columns:  # it is a recording, whose topics are aligned already
            return False
        rows = pl.concat(first_batches, how="diagonal_relaxed")
        return find_topics(rows, TableColumns(self._typed_columns, self._layout)) is not None

    def _note_losses(self, file: int, losses: Losses, bounding_lines: Sequence[int]) -> None:
        """Keep one file's losses. `bounding_lines` begin with its first row's line, and end with its last row's."""
        self.damaged_rows["is_cut"] += [RowPlace(file, line) for line in losses.cut_lines]
        if bounding_lines and losses.lacks_start:
            self.damaged_rows["lacks_start"].append(RowPlace(file, bounding_lines[0]))
        if bounding_lines and losses.lacks_end:
            self.damaged_rows["lacks_end"].append(RowPlace(file, bounding_lines[-1]))
        self.damaged_rows["lacks_end"] += [RowPlace(file, line) for line in losses.early_ends]

        place = format_path(self._files[file])
        if losses.shortfall:
            self.shortfalls.append(f"{place}: {losses.shortfall}")
        for sheet in losses.sheets:
            name = f"{self.file_names[file]} / {sheet.name}" if len(self._files) > 1 else sheet.name
            trial = LostTrial(name, f"{sheet.place} of {place}", sheet.is_empty)
            self.lost_sheets.setdefault(file, []).append(trial)
