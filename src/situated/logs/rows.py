"""A log's rows with each column in its role, as numbers, flags and names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from situated.core.errors import InputError
from situated.core.paths import shown
from situated.logs.cells import Cells
from situated.logs.clocks import Unwrapper
from situated.logs.columns import LINE, Request
from situated.logs.formats import batches
from situated.logs.joints import JointOrder
from situated.logs.layout import FILE, STALE, Layout, Wanted
from situated.logs.losses import Losses, LostTrial

_LARGEST_WHOLE = 2**53


class RowReader:
    def __init__(self, files: Sequence[Path], layout: Layout, wanted: Sequence[Wanted]) -> None:
        self._files, self._layout, self._wanted = files, layout, wanted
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
        )
        cells = Cells(self._layout, request.warnings)
        unwrap = Unwrapper(self._layout)
        lines: list[int] = []
        for raw in batches(parts, request):
            if raw.height:
                rows = self._placed(self._typed(raw, cells, self.names[number]))
                lines += [rows["line"][0], rows["line"][-1]]
                yield rows.with_columns(unwrap(rows["moment"]), file=pl.lit(number, pl.Int32))
        cells.check_marks()
        self._note(number, request.losses, lines)
        self.warnings += [f"{shown(self._files[number])}: {text}" for text in dict.fromkeys(request.warnings)]

    def _note(self, number: int, losses: Losses, lines: Sequence[int]) -> None:
        """`lines` begin with that of the file's first row, and end with that of its last."""
        place = shown(self._files[number])
        self.marks["is_cut"] += [(number, line) for line in losses.cut_lines]
        if lines and losses.lacks_start:
            self.marks["lacks_start"].append((number, lines[0]))
        if lines and losses.lacks_end:
            self.marks["lacks_end"].append((number, lines[-1]))
        if losses.shortfall:
            self.shortfalls.append(f"{place}: {losses.shortfall}")
        for sheet in losses.sheets:
            name = f"{self.names[number]} / {sheet.name}" if self._files[1:] else sheet.name
            self.lost.append(LostTrial(name, f"{sheet.place} of {place}", sheet.is_empty))

    def _typed(self, raw: pl.DataFrame, cells: Cells, file: str) -> pl.DataFrame:
        series = [raw[LINE].alias("line"), *([raw[STALE].alias("stale")] if STALE in raw.columns else [])]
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

    def _placed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Nothing that says where a row belongs may be missing."""
        for name in rows.columns:
            cells, role, wanted = rows[name], name.partition(":")[0], "a value in every row"
            if role in ("task", "seed", "step"):
                is_whole = cells.is_between(-_LARGEST_WHOLE if role == "step" else 0, _LARGEST_WHOLE) & (
                    cells == cells.floor()
                )
                faulty, wanted = ~is_whole.fill_null(False), "a whole number in every row"
            elif role in ("episode", "controller", "arm", "time"):
                faulty = ~cells.is_finite().fill_null(False) if role == "time" else cells.is_null()
            else:
                continue
            if faulty.any():
                raise InputError(
                    f"line {rows['line'].filter(faulty)[0]} has no usable {role}, which needs {wanted}. Fill it in, "
                    "or remove the row."
                )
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
