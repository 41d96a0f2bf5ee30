"""A log's rows with each column in its role, as numbers, flags and names."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from situated.core.errors import InputError
from situated.core.paths import shown
from situated.logs.cells import Cells
from situated.logs.clocks import Unwrapper
from situated.logs.columns import LINE, Request
from situated.logs.formats import batches
from situated.logs.interleaving.merging import Commands, Interleaving, first_rows
from situated.logs.joints import JointOrder
from situated.logs.layout import FILE, STALE, Layout, Wanted
from situated.logs.losses import Losses, LostTrial

_LARGEST_WHOLE = 2**53
_ROWS_AT_ONCE = 500_000


def _check_filled(rows: pl.DataFrame, name: str) -> None:
    """Refuse a row that lacks this column, which says where it belongs."""
    cells, role = rows[name], name.partition(":")[0]
    needs = "a value in every row"
    if role in ("task", "seed", "step"):
        least = -_LARGEST_WHOLE if role == "step" else 0
        is_usable = cells.is_between(least, _LARGEST_WHOLE) & (cells == cells.floor())
        needs = "a whole number in every row"
    else:
        is_usable = cells.is_finite() if role == "time" else cells.is_not_null()
    if len(lines := rows["line"].filter(~is_usable.fill_null(False))):
        raise InputError(f"line {lines[0]} has no usable {role}, which needs {needs}. Fill it in, or remove the row.")


class RowReader:
    def __init__(
        self, files: Sequence[Path], layout: Layout, wanted: Sequence[Wanted], blended: Collection[str] = ()
    ) -> None:
        """`blended` is as in a `Request`."""
        self._files, self._layout, self._wanted = files, layout, wanted
        self._blended = blended
        self._columns: dict[str, Wanted] = {}
        """What each column of the typed rows is."""
        self.commands: dict[tuple[int, int], Commands] = {}
        """Those of the tables with one topic a row, by file and stretch."""
        self._widths: dict[str, int] = {}
        """By column."""
        self.warnings: list[str] = []
        self.joints = JointOrder()
        self.marks: dict[str, list[tuple[int, int]]] = {"is_cut": [], "lacks_start": [], "lacks_end": []}
        """The file and line of each row beside which something is lost."""
        self.lost: list[LostTrial] = []
        self.shortfalls: list[str] = []
        stems = [path.stem for path in files]
        self.names = stems if len(set(stems)) == len(files) else list(map(shown, files))

    def read(self, number: int, parts: Sequence[Path]) -> Iterator[pl.DataFrame]:
        """One log's, each with its `file`, `line` and `moment`. `number` is that of the first of its `parts`."""
        wanted, is_export = self._wanted, self._layout.end == "end"  # whose CSV has no column for an empty signal
        request = Request(
            list(dict.fromkeys(own.column for own in wanted if own.column != FILE)),
            self._layout,
            [own.column for own in wanted if is_export and own.kind == "vector"],
            {own.column for own in wanted} - {own.column for own in wanted if own.kind in ("text", "flag")},
            joints=self.joints,
            blended=self._blended,
        )
        cells = Cells(self._layout, request.warnings, request.units)
        lines: list[int] = []
        for rows in self._by_state(self._timed(batches(parts, request), cells, self.names[number]), request, number):
            rows = self._placed(rows)
            lines += [rows["line"][0], rows["line"][-1]]
            yield rows.with_columns(file=pl.lit(number, pl.Int32))
        cells.check_marks()
        self._note(number, request.losses, lines)
        self.warnings += [f"{shown(self._files[number])}: {text}" for text in dict.fromkeys(request.warnings)]

    def _timed(self, frames: Iterator[pl.DataFrame], cells: Cells, file: str) -> Iterator[pl.DataFrame]:
        """The typed rows, on a clock that does not wrap."""
        order = "time" if self._layout.time else "step"
        unwrap = Unwrapper(self._layout)
        for raw in filter(len, frames):
            rows = self._typed(raw, cells, file)
            _check_filled(rows, order)
            yield rows.with_columns(unwrap(rows[order]))

    def _by_state(self, frames: Iterator[pl.DataFrame], request: Request, number: int) -> Iterator[pl.DataFrame]:
        """A table with one topic a row is read whole, as a recording is. Any other is passed on as it comes."""
        first = first_rows(frames)
        if not first or not self._layout.time or "stale" in first[0].columns:
            yield from chain(first, frames)
            return
        rows = pl.concat(first, how="diagonal_relaxed")
        if not Interleaving(self._columns, request).has_topics(rows):
            yield from chain(first, frames)
            return
        rows = pl.concat([rows, *frames], how="diagonal_relaxed")
        topics = Interleaving(self._columns, request)
        if topics.has_topics(rows):
            rows = topics.merged(rows)
            self.commands |= {(number, stretch): commands for stretch, commands in topics.commands.items()}
        yield from rows.iter_slices(_ROWS_AT_ONCE)

    def _note(self, number: int, losses: Losses, lines: Sequence[int]) -> None:
        """`lines` begin with that of the file's first row, and end with that of its last."""
        place = shown(self._files[number])
        self.marks["is_cut"] += [(number, line) for line in losses.cut_lines]
        if lines and losses.lacks_start:
            self.marks["lacks_start"].append((number, lines[0]))
        if lines and losses.lacks_end:
            self.marks["lacks_end"].append((number, lines[-1]))
        self.marks["lacks_end"] += [(number, line) for line in losses.early_ends]
        if losses.shortfall:
            self.shortfalls.append(f"{place}: {losses.shortfall}")
        for sheet in losses.sheets:
            name = f"{self.names[number]} / {sheet.name}" if self._files[1:] else sheet.name
            self.lost.append(LostTrial(name, f"{sheet.place} of {place}", sheet.is_empty))

    def _typed(self, raw: pl.DataFrame, cells: Cells, file: str) -> pl.DataFrame:
        series = [raw[LINE].alias("line"), *([raw[STALE].alias("stale")] if STALE in raw.columns else [])]
        for place, wanted in enumerate(self._wanted):
            role, column, kind = wanted
            known = len(series)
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
            self._columns |= {typed.name: wanted for typed in series[known:]}
        return pl.DataFrame(series)

    def _placed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Nothing that says where a row belongs may be missing."""
        for name in rows.columns:
            if name.partition(":")[0] in ("episode", "controller", "arm", "task", "seed"):
                _check_filled(rows, name)
        return rows.rename(
            {"task": "given_task", "seed": "given_seed", "step": "moment", "time": "moment"}, strict=False
        )

    def _channels(self, role: str) -> list[str]:
        own = [(place, wanted.column) for place, wanted in enumerate(self._wanted) if wanted.role == role]
        return [f"{place}:{channel}" for place, column in own for channel in range(self._widths.get(column, 0))]

    def channel_names(self, role: str) -> list[str]:
        own = [(wanted.column, self._widths.get(wanted.column, 0)) for wanted in self._wanted if wanted.role == role]
        return [
            f"{column}[{channel}]" if width > 1 else column
            for column, width in own
            for channel in self.joints.entries(column, width)
        ]

    @property
    def cells(self) -> int:
        """About how many a row has."""
        return len(self._wanted) + sum(self._widths.values())

    def with_vectors(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With one list for each signal in place of its channels. What is missing is NaN."""
        vectors = {wanted.role: self._channels(wanted.role) for wanted in self._wanted if wanted.kind == "vector"}
        channels = [name for names in vectors.values() for name in names]
        rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in channels if name not in rows.columns)
        lists = {
            role: pl.concat_arr(pl.col(names).fill_null(float("nan"))).arr.to_list()
            for role, names in vectors.items()
            if names
        }
        return rows.select(pl.exclude(channels), **lists)
