"""LabVIEW's measurement files: a header, and then segments, each of which may have a header of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.core.text import truncate
from situated.logs.columns import Request, locate, places_by_key
from situated.logs.formats.labview_headers import (
    FIRST_CHANNEL,
    X_VALUE,
    ChannelClock,
    Pace,
    Settings,
    choose_clock,
    find_time_unit,
)
from situated.logs.formats.ragged import RaggedRows
from situated.logs.frames import CELLS_AT_ONCE, LINE, USUAL_WIDTH, channel_key, column_of
from situated.logs.roles import SEGMENT
from situated.logs.text import lines_of, read_blocks

_COMMENT = "Comment"
_SETTING = re.compile(r"(?!(?i:nan|inf)$)[A-Za-z*]")
"""Matches a header line's first cell: a letter or *, but not NaN or Inf. A data row begins with a number or a blank."""
_ESCAPE = re.compile(r"\\(09|0A|0D|2C|5C)")
"""A separator or a line break in a name is written as a backslash and two hexadecimal digits."""
_MOST_ROUNDING = 0.005
"""The largest relative rounding error that is assumed of Delta_X. A written 0.01 is not taken to be out by 0.005."""


class _Row(NamedTuple):
    line: int
    segment: int
    time: float
    cells: Sequence[str | None]
    """One for each wanted channel, and None for those that have another time."""


@dataclass(kw_only=True)
class _Segment:
    """The rows under one header."""

    number: int
    names: list[str]
    settings: Settings
    places: dict[str, int]
    """The place of each wanted channel, by its key."""
    clocks: list[ChannelClock]
    """One for each wanted channel."""
    goes_by_first_column: bool
    """Whether the first column has the times of all the wanted channels."""
    stamp: float | None
    """Its date and time, in seconds."""
    first_time: float | None = None
    """Its first row's time, as it is written."""
    offset: float = 0.0
    """What is added to its times to put them on the file's clock."""
    lines_read: int = 0


def _unescape(name: str) -> str:
    return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), name)


def _cell_at(cells: Sequence[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def _find_offset(segment: _Segment, first_time: float, earlier: _Segment | None) -> float:
    """Place a segment on the file's clock. Its times go on from the `earlier` one's, or count from its own stamp."""
    if earlier is None or earlier.first_time is None:
        return 0.0
    offset = earlier.offset
    if first_time <= earlier.first_time and segment.stamp is not None and earlier.stamp is not None:
        offset += segment.stamp - earlier.stamp
    pace = next(iter(earlier.clocks), None)
    if isinstance(pace, Pace):  # a rounded Delta_X would leave a gap, or an overlap, between two segments
        due = earlier.offset + earlier.first_time + earlier.lines_read * pace.delta
        tolerance = earlier.lines_read * min(pace.rounding, _MOST_ROUNDING * pace.delta)
        if abs(first_time + offset - due) <= tolerance:
            return due - first_time
    return offset


class _Reader:
    """Goes through a file line by line, and keeps the headers that are in force."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._file_settings = Settings()
        self._settings = Settings()
        """The settings of the present segment, or of the next once its header has begun."""
        self._segment: _Segment | None = None
        self._earlier: _Segment | None = None
        """The last segment before the present one that had rows."""
        self._ragged: RaggedRows | None = None
        self.channel_keys: list[str] = []
        self.time_columns: list[str] = []
        """The wanted columns that stand for the time."""
        self.segment_columns: list[str] = []
        """The wanted columns that stand for the segment's number."""

    def read_rows(self, path: Path) -> Iterator[_Row]:
        """Read the whole file. The wanted columns are known once the first row has been given."""
        separator = "\t"
        is_in_special_block = False
        text = "\n"
        for line, text in enumerate(lines_of(read_blocks(path)), 1):
            if (line == 1 and text.startswith("LabVIEW Measurement,")) or text.startswith("Separator,"):
                separator = ","
            cells = text.rstrip("\r\n").split(separator)
            if cells[0] in ("***Start_Special***", "***End_Special***"):
                is_in_special_block = cells[0] == "***Start_Special***"
            elif is_in_special_block or not "".join(cells).strip():
                continue
            elif _SETTING.match(cells[0]):
                self._read_header_line(cells)
            elif self._is_between_segments():
                raise InputError(f"line {line} is a row of numbers inside a header. Check the line before it.")
            elif self._segment and self._ragged:
                self._ragged.note_rows([(line, cells)])
                yield from self._read_data_line(self._segment, line, cells)

        if self._is_between_segments():
            self._request.losses.lacks_end = True
            self._request.warnings.append("it ends inside a segment's header, so it was cut off.")
        if self._ragged:
            self._ragged.check_the_end(has_line_break=text[-1] in "\r\n")

    def _is_between_segments(self) -> bool:
        """Whether a segment has been read, and the next one's header has begun."""
        return self._segment is not None and self._segment.settings is not self._settings

    def _read_header_line(self, cells: list[str]) -> None:
        if cells[0] == X_VALUE:
            self._begin_segment([_unescape(cell) for cell in cells])
        elif cells[0] == "***End_of_Header***" and self._file_settings.is_empty:
            self._file_settings = self._settings
            self._settings = Settings()
        else:
            if self._segment and self._segment.settings is self._settings:
                self._settings = Settings()
            self._settings.add(cells)

    def _choose_columns(self, names: list[str]) -> None:
        """Find the wanted columns among the first segment's names."""
        header = [X_VALUE, SEGMENT, *(name for name in names if name not in (X_VALUE, ""))]
        for column, places in locate(self._request, header).items():
            if places == [header.index(X_VALUE)]:
                self.time_columns.append(column)
                self._request.units[column] = find_time_unit(self._file_settings, self._settings)
            elif places == [header.index(SEGMENT)]:
                self.segment_columns.append(column)
            else:
                self.channel_keys += [channel_key(column, channel) for channel in range(len(places))]

    def _locate_channels(self, names: list[str]) -> dict[str, int]:
        """Find the chosen channels among a segment's names."""
        columns = list(dict.fromkeys(map(column_of, self.channel_keys)))
        if not columns:
            return {}
        return places_by_key(locate(Request(columns), names))

    def _begin_segment(self, names: list[str]) -> None:
        previous = self._segment
        if previous is None:
            self._choose_columns(names)
        if previous is not None and previous.names == names:
            places = previous.places
        else:
            places = self._locate_channels(names)
            self._ragged = RaggedRows(
                names=names,
                used_places=set(places.values()),
                number_places={place for place in places.values() if names[place] != _COMMENT},
                separator="\t",
                request=self._request,
            )
        if list(places) != self.channel_keys:
            raise InputError("its segments have different channels. Save each kind in a file of its own.")

        clocks = []
        for place in places.values():
            if names[place] == _COMMENT:  # it has no times of its own, and goes by the first channel's
                place = FIRST_CHANNEL
            clocks.append(choose_clock(self._file_settings, self._settings, names, place))
        number = previous.number + 1 if previous else 1
        if previous and previous.lines_read:
            self._earlier = previous
        self._segment = _Segment(
            number=number,
            names=names,
            settings=self._settings,
            places=places,
            clocks=clocks,
            goes_by_first_column=all(clock == 0 for clock in clocks),
            stamp=self._settings.read_stamp(),
        )

    def _read_data_line(self, segment: _Segment, line: int, cells: list[str]) -> Iterator[_Row]:
        """Give a row for each time that the line's channels have."""
        values = [_cell_at(cells, place) for place in segment.places.values()]
        if segment.goes_by_first_column:
            yield _Row(line, segment.number, self._read_time(segment, 0, line, cells), values)
        else:
            by_time: dict[float, list[str | None]] = {}
            for channel, (value, clock) in enumerate(zip(values, segment.clocks, strict=False)):
                if value.strip():  # a channel with fewer samples than another ends early
                    time = self._read_time(segment, clock, line, cells)
                    by_time.setdefault(time, [None] * len(values))[channel] = value
            for time, sampled in by_time.items():
                yield _Row(line, segment.number, time, sampled)
        segment.lines_read += 1

    def _read_time(self, segment: _Segment, clock: ChannelClock, line: int, cells: list[str]) -> float:
        """Give one channel's time on this line, on the file's clock."""
        if isinstance(clock, Pace):
            time = clock.start + segment.lines_read * clock.delta
        else:
            written = _cell_at(cells, clock)
            try:
                time = float(written.replace(",", "."))
            except ValueError:
                raise InputError(
                    f'line {line} has {X_VALUE} = "{truncate(written)}", which is not a number. Mend it.'
                ) from None
        if segment.first_time is None:
            segment.first_time = time
            segment.offset = _find_offset(segment, time, self._earlier)
        return time + segment.offset


def _make_channel(key: str, cells: Sequence[str | None]) -> pl.Series:
    """Give a channel as floats if all of its cells are numbers, and otherwise as text."""
    text = pl.Series(key, cells, pl.String).str.strip_chars().replace("", None)
    # LabVIEW never groups thousands, so a comma in a number is its decimal mark.
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    return text


def read_labview(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    """Read the frames of a LabVIEW measurement file, with all of its segments on one clock."""
    reader = _Reader(request)
    rows = reader.read_rows(path)
    width = len(request.columns) or USUAL_WIDTH
    while batch := list(islice(rows, CELLS_AT_ONCE // width + 1)):
        lines, segments, times, cells = zip(*batch, strict=True)
        series = [pl.Series(LINE, lines, pl.Int64)]
        series += [pl.Series(channel_key(column), times, pl.Float64) for column in reader.time_columns]
        series += [pl.Series(channel_key(column), segments, pl.Int64) for column in reader.segment_columns]
        series += map(_make_channel, reader.channel_keys, zip(*cells, strict=True))
        yield pl.DataFrame(series)
