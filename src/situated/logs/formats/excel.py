"""Spreadsheets: Excel's and OpenDocument's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from situated.core.errors import InputError, listing, located, needs_extra, unknown
from situated.core.text import brief
from situated.logs.columns import LINE, Request, locate
from situated.logs.formats.header import ROWS_BEFORE_THE_HEADER, Header, find_header
from situated.logs.layout import SHEET
from situated.logs.losses import LostTrial


def _header(book: Any, sheet: str, request: Request) -> Header | None:
    head = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=ROWS_BEFORE_THE_HEADER, dtypes="string")
    rows = pl.DataFrame(head).fill_null("").rows() if head.width else []
    return find_header(rows, request.columns) if rows else None


def _rows(book: Any, sheet: str, header: Header, request: Request) -> pl.DataFrame:
    cells = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=header.rows, schema_sample_rows=None))
    columns = locate(request, header.names)
    request.note_units(columns, header.units)
    named = [
        pl.nth(place).alias(f"{column}\0{channel}")
        for column, places in columns.items()
        for channel, place in enumerate(places)
    ]
    if not cells.height:
        return pl.DataFrame()
    opening = pl.first() if cells.dtypes[0] == pl.String else pl.lit(None, pl.String)
    is_skipped = pl.all_horizontal(pl.all().is_null()) | (opening == header.names[0]) | opening.str.starts_with("# ")
    lines = (pl.int_range(pl.len()) + header.rows + 1).alias(LINE)
    return cells.select(lines, *named, pl.lit(sheet).alias(f"{SHEET}\0{0}")).filter(
        ~cells.select(is_skipped.fill_null(False)).to_series()
    )


def _chosen(headers: dict[str, Header], request: Request, *, every: bool) -> list[str]:
    best = max(header.fit[0] for header in headers.values())
    fitting = [sheet for sheet, header in headers.items() if header.fit[0] == best]
    if not request.columns:
        fitting.sort(key=lambda sheet: -headers[sheet].fit[1])
        request.warnings.extend([f"it has the sheets {listing(headers)}. This is {fitting[0]}."] if fitting[1:] else [])
        return fitting[:1]
    if fitting[1:] and not every and best == len(request.columns):
        raise InputError(
            f'the sheets {listing(fitting)} all have these columns. Pick one with log.sheet, or add "{SHEET}" to '
            "log.episode to read each."
        )
    if every and (others := [sheet for sheet in headers if sheet not in fitting]):
        request.warnings.append(f"its sheets {listing(others)} lack some of the columns, and were not read.")
        request.losses.sheets += [
            LostTrial(sheet, f"sheet {sheet}", False) for sheet in others if headers[sheet].fit[0]
        ]
    return fitting


def read_excel(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    with needs_extra("logs", "fastexcel"):
        import fastexcel

    every, wanted = SHEET in request.columns, request.layout.sheet
    request = replace(request, columns=[column for column in request.columns if column != SHEET])
    try:
        book = fastexcel.read_excel(path.read_bytes())
        if wanted not in (None, *book.sheet_names):
            raise unknown("sheet", wanted, book.sheet_names)
        sheets = [wanted] if wanted else book.sheet_names
        headers = {sheet: header for sheet in sheets if (header := _header(book, sheet, request))}
        for sheet in _chosen(headers, request, every=every) if headers else ():
            with located(f"sheet {sheet}" if book.sheet_names[1:] else None):
                rows = _rows(book, sheet, headers[sheet], request)
                if every and not rows.height:
                    request.losses.sheets.append(LostTrial(sheet, f"sheet {sheet}"))
                yield rows
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"it cannot be read as a spreadsheet ({brief(str(error), 60)}). If it is an archive, unpack it."
        ) from None
