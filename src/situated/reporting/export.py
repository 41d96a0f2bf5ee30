"""Rows and answers in formats that other programs read."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from pydantic_core import to_json

from situated.core.writing import scratch_folder, writing_scratch

FORMATS = ("jsonl", "csv", "parquet")

_START_OF_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
"""Matches the start of a text that a spreadsheet may run as a formula, unless an apostrophe comes first."""

Pages = Callable[[], Iterator[pl.DataFrame]]
"""A function that reads some rows from their start, a bounded number at a time."""


def format_strict_json(answer: Any) -> str:
    """Write a value as JSON in ASCII. A number that is not finite becomes null."""
    return to_json(answer, inf_nan_mode="null", ensure_ascii=True).decode()


def write_rows(pages: Pages, format: str, file: IO[bytes]) -> None:
    """Write rows in one of the `FORMATS`, a page at a time, so that memory does not grow with the evidence."""
    if format == "jsonl":
        for page in pages():
            file.write(page.write_ndjson().encode())
    elif format == "csv":
        _write_csv(pages, file)
    else:
        _write_parquet(pages, file)


def _write_csv(pages: Pages, file: IO[bytes]) -> None:
    """Write rows as CSV. They are read twice, since the header depends on the longest list of each column."""
    longest_lists = pl.col(pl.List(pl.Float64)).list.len().max()
    widths = pl.concat(page.select(longest_lists) for page in pages()).max()
    for place, page in enumerate(pages()):
        text = _flatten(page, widths).write_csv(include_header=place == 0)
        file.write(text.encode())


def _flatten(page: pl.DataFrame, widths: pl.DataFrame) -> pl.DataFrame:
    """Give each channel a column of its own, and keep a spreadsheet from taking text for a formula.

    Args:
        page: Some rows.
        widths: One row, with the number of channels of each column that holds lists.
    """
    columns = []
    for name, dtype in page.schema.items():
        column = pl.col(name)
        if name in widths.columns:
            width = widths[name].item() or 0
            for channel in range(width):
                columns.append(column.list.get(channel, null_on_oob=True).alias(f"{name}_{channel}"))
        elif dtype == pl.String:
            columns.append(column.str.replace(_START_OF_A_FORMULA, "'$1"))
        else:
            columns.append(column)
    return page.select(columns)


class _Sink(io.RawIOBase):
    """A file that keeps the error of a failed write, which Polars turns into one about the Parquet format."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            self._file.write(data)
        except OSError as error:
            self.error = error
            raise
        return len(data)


def _write_parquet(pages: Pages, file: IO[bytes]) -> None:
    """Write each page to a scratch file, and then stream those into one Parquet file."""
    with scratch_folder() as scratch:
        paths = []
        for place, page in enumerate(pages()):
            buffer = io.BytesIO()
            page.write_parquet(buffer, compression="lz4")
            path = Path(scratch, f"{place}.parquet")
            with writing_scratch():
                path.write_bytes(buffer.getbuffer())
            paths.append(path)

        sink = _Sink(file)
        try:
            pl.scan_parquet(paths, glob=False).sink_parquet(cast(IO[bytes], sink))
        finally:
            if sink.error:
                raise sink.error from None
