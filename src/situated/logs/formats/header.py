"""Finding the names of a table's columns among its first rows.

Titles may come before the names, and units after them. There may be no names at all.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from situated.logs.columns import distinct_names, letter_of, plain_name
from situated.logs.formats.shape import Row, TableShape, filled_cells, gives_a_time_its_unit
from situated.logs.units import is_unit

ROWS_BEFORE_THE_HEADER = 200
"""How far into a table its header is looked for."""
_OTHER_SEPARATOR = re.compile(r"[;\t|]")


class Sampling(NamedTuple):
    """The times of a table whose first column only counts its rows, in seconds."""

    start: float
    increment: float


class Fit(NamedTuple):
    """How likely one reading of a table's first rows is. Of two, the greater is the likelier."""

    matches: int
    """How many of the wanted columns it has."""
    shape_score: int
    """How much the rows look like a table of numbers. It is 0 if the wanted columns showed where the names are."""


class Header(NamedTuple):
    """What stands above a table's data."""

    fit: Fit
    rows: int
    """How many rows come before the data."""
    names: list[str]
    units: Row = ()
    """By place, as a row under the names gives them."""
    written: Sequence[Row] = ()
    """Its rows as the file has them, which come again where files were joined."""
    sampling: Sampling | None = None


def _uncommented(row: Row) -> list[str]:
    """Take off the "# " with which NumPy begins a header."""
    if not row:
        return []
    return [row[0].removeprefix("# "), *row[1:]]


def _find_line_of_names(shape: TableShape) -> int | None:
    """Find the nearest row above the data that could name it, unless it gives another's units. None if none could."""
    rows = shape.rows
    if not shape.numeric_places:
        return max(range(len(rows)), key=lambda line: len(filled_cells(rows[line])))
    candidates = [line for line in range(shape.find_first_data()) if shape.may_be_names(line)]
    if not candidates:
        return None
    nearest = candidates[-1]
    top_of_run = nearest
    while top_of_run - 1 in candidates:
        top_of_run -= 1
    for line in range(top_of_run, nearest):
        if shape.is_mostly_units(line + 1):
            return line
    return next(line for line in candidates if rows[line] == rows[nearest])


def _find_sampling(names: Row, units: Row) -> Sampling | None:
    """Read the times of a Rigol oscilloscope, which numbers its rows and writes them under Start and Increment."""
    if not units or plain_name(units[0]) != "sequence":
        return None
    settings = dict(zip(map(plain_name, names), units, strict=False))
    try:
        return Sampling(float(settings["start"]), float(settings["increment"]))
    except (KeyError, ValueError):
        return None


def _find_remarks_below(shape: TableShape, line: int) -> list[int]:
    """Find the rows of words, or of dashes, between this line and the data."""
    remarks = []
    for later in range(line + 1, len(shape.rows)):
        if shape.is_remark(later) or shape.has_only_dashes(later):
            remarks.append(later)
        elif not shape.is_blank(later):
            break
    return remarks


def _make_header(shape: TableShape, line: int, names: list[str], fit: Fit) -> Header:
    """Make the header whose names are on this line. Rows of words under them belong to it if one gives units."""
    rows = shape.rows
    if not shape.numeric_places and len(rows) == line + 2 and gives_a_time_its_unit(names, rows[-1]):
        return Header(fit, len(rows), names)  # its logger stopped before the first row
    remarks = _find_remarks_below(shape, line)
    unit_rows = [rows[remark] for remark in remarks if shape.gives_units(remark)]
    if not unit_rows:
        return Header(fit, line + 1, names, written=[rows[line]])

    units = max(unit_rows, key=lambda row: sum(map(is_unit, row)))
    written = [rows[line], *(rows[remark] for remark in remarks)]
    header = Header(fit, remarks[-1] + 1, names, units, written)
    sampling = _find_sampling(names, units)
    if sampling is None:
        return header
    # Start and Increment name no columns of the data.
    channels = names[: list(map(plain_name, names)).index("start")]
    width = max(len(row) for row in rows[header.rows :])
    padding = [""] * (width - len(channels))
    return header._replace(names=channels + padding, units=["s"], sampling=sampling)


def _find_header_by_shape(shape: TableShape) -> Header:
    """Find the header by how the rows look. Without a row of names, the columns have a spreadsheet's letters."""
    # Cut at its decimal commas, a file with another separator has many numbers too.
    unsplit_cells = sum(bool(_OTHER_SEPARATOR.search(cell)) for row in shape.rows for cell in row)
    fit = Fit(matches=0, shape_score=shape.value_count - unsplit_cells + max(map(len, shape.rows)))
    line = _find_line_of_names(shape)
    if line is not None:
        return _make_header(shape, line, _uncommented(shape.rows[line]), fit)
    first_data = shape.find_first_unnamed_data()
    width = max(map(len, shape.rows[first_data:]))
    return Header(fit, first_data, [letter_of(place) for place in range(width)])


def _rename_by_units(header: Header, wanted: set[str]) -> Header:
    """Name a column by its unit, if it is wanted so. Under `Source,CH1` and `Second,Volt`, Second is the times."""
    lacking = wanted.difference(map(plain_name, header.names))
    names = list(header.names)
    for place, unit in enumerate(header.units[: len(names)]):
        if plain_name(unit) in lacking and plain_name(names[place]) not in wanted:
            names[place] = unit
    return header._replace(names=names)


def _count_matches(row: Row, wanted: set[str]) -> int:
    """Count the wanted columns that a row names, by themselves or by their first numbered channels."""
    names = [plain_name(cell) for cell in (*row, *_uncommented(row)[:1])]
    unnumbered = [name.removesuffix("_0") for name in names]
    return len(wanted.intersection(names + unnumbered))


def find_header(rows: Sequence[Row], columns: Sequence[str]) -> Header:
    """Find the row in which most of the wanted columns appear, or else the one that looks like names.

    Args:
        rows: The cells of a table's first rows. There is at least one.
        columns: The wanted columns, if any are known.
    """
    wanted = set(map(plain_name, columns))
    shape = TableShape(rows)
    by_shape = _rename_by_units(_find_header_by_shape(shape), wanted)
    matches_by_shape = _count_matches(distinct_names(by_shape.names), wanted)

    line = max(range(len(rows)), key=lambda line: _count_matches(rows[line], wanted))
    matches = _count_matches(rows[line], wanted)
    if not matches or matches_by_shape > matches:
        return by_shape._replace(fit=Fit(matches_by_shape, by_shape.fit.shape_score))
    is_wanted_as_written = plain_name(rows[line][0]) in wanted
    names = list(rows[line]) if is_wanted_as_written else _uncommented(rows[line])
    return _make_header(shape, line, names, Fit(matches, shape_score=0))
