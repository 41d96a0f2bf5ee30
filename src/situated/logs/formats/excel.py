"""Spreadsheets: Excel's and OpenDocument's. A `book` is fastexcel's reader of one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, format_list, needs_extra, prefix_errors, unknown_name_error
from situated.core.text import truncate
from situated.logs.columns import Request, locate, places_by_key
from situated.logs.formats.header import ROWS_BEFORE_THE_HEADER, Header, find_header
from situated.logs.frames import LINE, channel_key
from situated.logs.losses import LostTrial
from situated.logs.roles import SHEET


def _find_headers(book: Any, request: Request) -> dict[str, Header]:
    """Find the header of the sheet that `log.sheet` names, or else of every sheet. An empty sheet has none."""
    named_sheet = request.layout.sheet
    if named_sheet is not None and named_sheet not in book.sheet_names:
        raise unknown_name_error("sheet", named_sheet, book.sheet_names)
    sheets = [named_sheet] if named_sheet else book.sheet_names
    headers = {}
    for sheet in sheets:
        head = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=ROWS_BEFORE_THE_HEADER, dtypes="string")
        if not head.width:
            continue
        if rows := pl.DataFrame(head).fill_null("").rows():
            headers[sheet] = find_header(rows, request.columns)
    return headers


def _choose_sheets(headers: Mapping[str, Header], request: Request, *, reads_every_sheet: bool) -> list[str]:
    """Choose the sheets that have most of the wanted columns, or with none wanted, the one most like a table."""
    most_matches = max(header.fit.matches for header in headers.values())
    fitting = [sheet for sheet, header in headers.items() if header.fit.matches == most_matches]
    if not request.columns:
        likeliest = max(fitting, key=lambda sheet: headers[sheet].fit.shape_score)
        if len(fitting) > 1:
            request.warnings.append(f"it has the sheets {format_list(headers)}. This is {likeliest}.")
        return [likeliest]

    if len(fitting) > 1 and not reads_every_sheet and most_matches == len(request.columns):
        raise InputError(
            f'the sheets {format_list(fitting)} all have these columns. Pick one with log.sheet, or add "{SHEET}" to '
            "log.episode to read each."
        )
    others = [sheet for sheet in headers if sheet not in fitting]
    if reads_every_sheet and others:
        request.warnings.append(f"its sheets {format_list(others)} lack some of the columns, and were not read.")
        for sheet in others:
            if headers[sheet].fit.matches:
                request.losses.sheets.append(LostTrial(sheet, f"sheet {sheet}", is_empty=False))
    return fitting


def _read_sheet(book: Any, sheet: str, header: Header, request: Request) -> pl.DataFrame:
    """Read a sheet as one frame, without its blank rows, its comments and any repeats of its header."""
    cells = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=header.rows, schema_sample_rows=None))
    places = locate(request, header.names)
    request.note_units(places, header.units)
    if not cells.height:
        return pl.DataFrame()

    lines = (pl.int_range(pl.len()) + header.rows + 1).alias(LINE)
    channels = [pl.nth(place).alias(key) for key, place in places_by_key(places).items()]
    rows = cells.select(lines, *channels, pl.lit(sheet).alias(channel_key(SHEET)))

    opening = pl.first() if cells.dtypes[0] == pl.String else pl.lit(None, pl.String)
    is_skipped = pl.all_horizontal(pl.all().is_null()) | (opening == header.names[0]) | opening.str.starts_with("# ")
    return rows.filter(~cells.select(is_skipped.fill_null(False)).to_series())


def _read_book(book: Any, request: Request) -> Iterator[pl.DataFrame]:
    reads_every_sheet = SHEET in request.columns
    request = replace(request, columns=[column for column in request.columns if column != SHEET])
    headers = _find_headers(book, request)
    if not headers:
        return
    for sheet in _choose_sheets(headers, request, reads_every_sheet=reads_every_sheet):
        place = f"sheet {sheet}" if len(book.sheet_names) > 1 else None
        with prefix_errors(place):
            rows = _read_sheet(book, sheet, headers[sheet], request)
        if reads_every_sheet and not rows.height:
            request.losses.sheets.append(LostTrial(sheet, f"sheet {sheet}"))
        yield rows


def read_excel(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read a frame from the sheet that has the wanted columns, or from each that has them if `SHEET` is wanted."""
    with needs_extra("logs", "fastexcel"):
        import fastexcel

    try:
        yield from _read_book(fastexcel.read_excel(path.read_bytes()), request)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"it cannot be read as a spreadsheet ({truncate(str(error), 60)}). If it is an archive, unpack it."
        ) from None
