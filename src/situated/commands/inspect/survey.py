"""`inspect`: what a log holds, and a `[log]` table to start from."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from situated.commands.inspect.answer import Inspection
from situated.core.arrays import Floats
from situated.core.errors import InputError, located
from situated.core.notices import warn
from situated.core.paths import shown, user_path
from situated.logs.cells import Cells
from situated.logs.columns import LINE, Request
from situated.logs.finding import find_logs
from situated.logs.formats import Format, batches, format_of, reading
from situated.logs.layout import GAP_IN_PERIODS, SEGMENT, SHEET, Kind, Layout
from situated.logs.survey.guesses import for_a_table, for_topics
from situated.logs.topics.recording import RECEIVED, Recording, Stream
from situated.logs.topics.stamps import SIMULATED, clock_reset, receive_in_simulated_time, stamps_of
from situated.logs.units import names_a_time

_ROWS_LOOKED_AT = 1_000_000
_SHARE_OF_NUMBERS = 0.2


def timing(strides: Floats) -> dict[str, Any]:
    """From the seconds between rows."""
    if not (strides > 0).any():
        return {"rate_hz": None, "gaps": 0, "longest_gap_s": None}
    period = float(np.median(strides[strides > 0]))
    gaps = int((strides > GAP_IN_PERIODS * period).sum())
    return {"rate_hz": float(f"{1 / period:.4g}"), "gaps": gaps, "longest_gap_s": float(f"{strides.max():.6g}")}


def _field(name: str, value: Any) -> dict[str, Any]:
    first = value[0] if isinstance(value, list) else value
    kind = (
        "flag"
        if isinstance(first, bool | np.bool_)
        else "number"
        if isinstance(first, int | float | np.number)
        else "text"
    )
    return {"name": name, "kind": kind, "width": len(value) if isinstance(value, list) else 1}


def _topic(stream: Stream, recording: Recording) -> dict[str, Any]:
    stamps = stamps_of(stream) if stream.rows.height else None
    received = stream.rows[RECEIVED].to_numpy() if stream.rows.height else np.zeros(0)
    has_latency = stamps is not None and not any(_doubts(stream, recording))
    if stamps is not None and clock_reset(stream, stamps):
        stamps = None
    times = stamps if stamps is not None and recording.goes_by_stamps else received
    return {
        "name": stream.topic,
        "type": recording.topics.get(stream.topic.partition("[")[0], ""),
        "messages": stream.rows.height,
        **timing(np.diff(np.sort(times)) / 1e9),
        "latency_ms": None if stamps is None or not has_latency else float(f"{np.median(received - stamps) / 1e6:.4g}"),
        "columns": [_field(f"{stream.topic}.{name}", value) for name, value in stream.example.items()],
    }


def _doubts(stream: Stream, recording: Recording) -> Iterator[str]:
    if stream.rows.height and recording.goes_by_stamps and (stamps := stamps_of(stream)) is not None:
        if reset := clock_reset(stream, stamps):
            yield reset
        elif (early := np.median(stamps - stream.rows[RECEIVED].to_numpy()) / 1e6) > 2:
            yield f"{stream.topic} arrives {early:.3g} ms before its stamps, so its clock is not the recorder's."


def _time_as_score_does(recording: Recording, streams: Sequence[Stream]) -> None:
    """Beside a simulator, the messages without a stamp go by its clock."""
    unstamped = [stream for stream in streams if stream.rows.height and stamps_of(stream) is None]
    if unstamped and SIMULATED in recording.topics:
        with suppress(InputError):  # which leaves the recorder's own times
            receive_in_simulated_time(recording, unstamped)


def _flaw(name: str, rows: pl.DataFrame) -> str | None:
    """Why a column that holds numbers for a good part is listed as text."""
    cells = rows[f"{name}\0{0}"]
    if cells.dtype != pl.String or cells.cast(pl.Float64, strict=False).count() < _SHARE_OF_NUMBERS * len(cells):
        return None
    try:
        Cells(Layout(), []).read(name, "number", cells, rows[LINE])
    except InputError as error:
        return str(error)
    return None


def _read_as(kind: Kind, name: str, rows: pl.DataFrame) -> pl.Series | None:
    """Its first channel, if every cell is of that kind."""
    try:
        values = (cells := Cells(Layout(), [])).read(name, kind, rows[f"{name}\0{0}"], rows[LINE])
        cells.check_marks()
    except (InputError, pl.exceptions.PolarsError):
        return None
    return values if values.null_count() < len(values) else None


def _table(path: Path, format: Format, request: Request) -> dict[str, Any]:
    frames, count = list[pl.DataFrame](), 0
    for frame in filter(len, batches([path], request)):
        frames += [frame] if count < _ROWS_LOOKED_AT else []
        count += frame.height
    if not frames:
        raise InputError("it has no rows. Name a log that has.")
    rows, columns, values = pl.concat(frames, how="diagonal_relaxed"), [], dict[str, pl.Series]()
    names = [name.rpartition("\0")[0] for name in rows.columns if name not in (LINE, f"{SHEET}\0{0}")]
    if SEGMENT in names and rows[f"{SEGMENT}\0{0}"].n_unique() == 1:
        names.remove(SEGMENT)
    for name in dict.fromkeys(names):
        kinds: Mapping[Kind, Any] = {kind: _read_as(kind, name, rows) for kind in ("flag", "number")}
        is_flag = kinds["flag"] is not None and (kinds["number"] is None or rows[f"{name}\0{0}"].dtype == pl.Boolean)
        kind: Kind = "flag" if is_flag else "number" if kinds["number"] is not None else "time"
        if rows[f"{name}\0{0}"].dtype.is_temporal():
            kind = "time"
        own = _read_as(kind, name, rows)
        kind, own = (kind, own) if own is not None else ("text", _read_as("text", name, rows))
        if kind == "text" and (flaw := _flaw(name, rows)):
            request.warnings.append(flaw)
        if own is not None and kind != "text" and names_a_time(name) and own.has_nulls():
            request.warnings.append(
                f"line {rows[LINE].filter(own.is_null())[0]} has no {name}, so that cannot time the rows."
            )
        if own is not None:
            values[name] = own
            columns.append({"name": name, "kind": kind, "width": names.count(name)})
    guess = for_a_table(columns, values, format.defaults, request.units)
    strides = np.zeros(0) if math.isnan(guess.strides.sum()) else guess.strides
    return {"rows": count, "columns": columns, **timing(strides), "log": guess.keys}


def inspect(log: str | Path) -> Inspection:
    """List a log's topics, columns, rates and gaps, and suggest a `[log]` table. A folder gives its first log."""
    logs, request = find_logs([user_path(log)]), Request()
    with located(shown(path := logs.files[0])), reading():
        if (format := format_of(path)).open:
            recording = format.open(path)
            streams = recording.read({topic: {} for topic in sorted(recording.topics)})
            _time_as_score_does(recording, streams)
            topics = [_topic(stream, recording) for stream in streams]
            found = {"topics": topics, "log": for_topics(topics)}
            warnings = [*recording.warnings, *(text for stream in streams for text in _doubts(stream, recording))]
        else:
            found, warnings = _table(path, format, request), request.warnings
    warnings = [f"{shown(path)}: {text}" for text in warnings]
    warn(warnings)
    return Inspection(file=shown(path), format=format.name, other_files=len(logs.files) - 1, **found, warnings=warnings)
