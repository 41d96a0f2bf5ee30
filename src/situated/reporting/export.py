"""Rows and answers in formats that other programs read."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from pydantic_core import to_json

from situated.core.writing import scratch_folder, writing_scratch

FORMATS = ("jsonl", "csv", "parquet")

Pages = Callable[[], Iterator[pl.DataFrame]]


def strict_json(answer: Any) -> str:
    """A number that is not finite becomes null."""
    return to_json(answer, inf_nan_mode="null", ensure_ascii=True).decode()


def write_rows(pages: Pages, format: str, file: IO[bytes]) -> None:
    """Write a page at a time, so that memory does not grow with the evidence."""
    if format == "jsonl":
        for page in pages():
            file.write(page.write_ndjson().encode())
    elif format == "csv":
        widths = pl.concat(page.select(pl.col(pl.List(pl.Float64)).list.len().max()) for page in pages()).max()
        for place, page in enumerate(pages()):
            file.write(_flat(page, widths).write_csv(include_header=place == 0).encode())
    else:
        _write_parquet(pages, file)


class _Sink(io.RawIOBase):
    """Keeps the error of a write that failed, which Polars turns into one about the Parquet format."""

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
    with scratch_folder() as scratch:
        paths, sink = [], _Sink(file)
        for place, page in enumerate(pages()):
            paths.append(Path(scratch, f"{place}.parquet"))
            page.write_parquet(buffer := io.BytesIO(), compression="lz4")
            with writing_scratch():
                paths[-1].write_bytes(buffer.getbuffer())
        try:
            pl.scan_parquet(paths, glob=False).sink_parquet(cast(IO[bytes], sink))
        finally:
            if sink.error:
                raise sink.error from None


def _flat(page: pl.DataFrame, widths: pl.DataFrame) -> pl.DataFrame:
    """A column for each channel, and text that a spreadsheet will not take for a formula."""
    columns = []
    for name, dtype in page.schema.items():
        column = pl.col(name)
        if name in widths.columns:
            channels = range(widths[name].item() or 0)
            columns += [column.list.get(index, null_on_oob=True).alias(f"{name}_{index}") for index in channels]
        else:
            columns.append(column.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1") if dtype == pl.String else column)
    return page.select(columns)
