"""LabVIEW's measurement files: a header, and then segments, each of which may have a header of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.columns import CELLS_AT_ONCE, LINE, Request, locate
from situated.logs.formats.ragged import RaggedRows
from situated.logs.layout import SEGMENT
from situated.logs.text import lines_of, read_blocks

X_VALUE, _COMMENT = "X_Value", "Comment"
_SETTING = re.compile(r"(?!(?i:nan|inf)$)[A-Za-z*]")
"""How the first cell of a header's line begins. That of a row is a number, or blank."""
_STAMP = re.compile(r"(\d{4})/(\d\d)/(\d\d) (\d\d?):(\d\d):(\d\d(?:\.\d*)?)")
_MOST_ROUNDING = 0.005
"""As a share of Delta_X. One that is written as 0.01 is exact, and not rounded by half."""

Settings = dict[str, list[str]]
"""The lines of a header by their first cell. A channel's setting is in that channel's place."""


class _Pace(NamedTuple):
    """The times that a header gives for a channel, in seconds."""

    start: float
    delta: float
    rounding: float
    """By how much the `delta` may be out, given the digits with which it is written."""


class _Row(NamedTuple):
    line: int
    segment: int
    time: float
    cells: list[str | None]
    """One for each wanted channel, and None for those that have another time."""


def _unescaped(text: str) -> str:
    """A separator or a line break in a name is written as a backslash and two hexadecimal digits."""
    return re.sub(r"\\(09|0A|0D|2C|5C)", lambda code: chr(int(code[1], 16)), text)


def _setting(settings: Settings, key: str, place: int) -> str:
    cells = settings.get(key, [])
    return cells[place].strip().replace(",", ".") if place < len(cells) else ""


def _pace(settings: Settings, place: int) -> _Pace | None:
    try:
        delta = Decimal(_setting(settings, "Delta_X", place))
        last_digit = 10.0 ** int(delta.as_tuple().exponent)
        return _Pace(float(_setting(settings, "X0", place) or 0), float(delta), last_digit / 2)
    except (InvalidOperation, ValueError, OverflowError):
        return None


def _stamp(settings: Settings) -> float | None:
    """The seconds, from no particular day, at which a segment began."""
    parts = _STAMP.fullmatch(f"{_setting(settings, 'Date', 1)} {_setting(settings, 'Time', 1)}")
    try:
        if parts:
            year, month, day, hour, minute = map(int, parts.groups()[:5])
            return (datetime(year, month, day, hour, minute) - datetime(2000, 1, 1)).total_seconds() + float(parts[6])
    except ValueError:
        pass
    return None


@dataclass
class _Segment:
    """The rows under one header."""

    number: int
    names: list[str]
    settings: Settings
    channels: dict[str, int]
    """The place of each wanted one."""
    clocks: list[int | _Pace] = field(default_factory=list)
    """For each wanted channel, the place of the column that holds its times, or how to work them out."""
    stamp: float | None = None
    first_time: float | None = None
    """As it is written."""
    offset: float = 0.0
    """What is added to its times to put them on the file's clock."""
    count: int = 0


class _Reader:
    """Goes through a file line by line, and keeps the headers that are in force."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._separator = "\t"
        self._file_settings: Settings = {}
        self._settings: Settings = {}
        self._segment: _Segment | None = None
        self._earlier: _Segment | None = None
        self._ragged: RaggedRows | None = None
        self.channels: list[str] = []
        self.time_columns: list[str] = []
        self.segment_columns: list[str] = []

    def _clock(self, names: Sequence[str], place: int) -> int | _Pace:
        """Where the times of the channel in this place come from."""
        layout = _setting(self._file_settings, "X_Columns", 1)
        pace = _pace(self._settings, place)
        leading = _pace(self._settings, 1)
        if layout == "No":
            if (pace := pace or leading) is None:
                raise InputError("it has no X values, and its header gives no Delta_X. Save it with an X column.")
            return pace
        if layout == "Multi":
            return max(column for column in range(place + 1) if names[column] == X_VALUE)
        # One column of times holds only for the first channel, and for those that are sampled as it is.
        is_waveform = _setting(self._settings, "Samples", place) not in ("", "0", "1")
        if is_waveform and pace and leading and (pace.start, pace.delta) != (leading.start, leading.delta):
            return pace
        return 0

    def _time_unit(self) -> str:
        if _setting(self._settings, "X_Dimension", 1) not in ("", "Time"):
            return "samples"
        # Values that were written one at a time, with no time of their own, get a Delta_X of 1.
        pace = _pace(self._settings, 1)
        is_single = _setting(self._settings, "Samples", 1) == "1" and pace is not None and pace.delta == 1
        is_bare = all(_setting(self._file_settings, key, 1) == "No" for key in ("X_Columns", "Multi_Headings"))
        return "samples" if is_single and is_bare else _setting(self._settings, "X_Unit_Label", 1) or "s"

    def _choose_columns(self, names: list[str]) -> None:
        """From the first segment's names."""
        header = [X_VALUE, SEGMENT, *(name for name in names if name not in (X_VALUE, ""))]
        for column, places in locate(self._request, header).items():
            if places == [0]:
                self.time_columns.append(column)
                self._request.units[column] = self._time_unit()
            elif places == [1]:
                self.segment_columns.append(column)
            else:
                self.channels += [f"{column}\0{channel}" for channel in range(len(places))]

    def _places(self, names: list[str]) -> dict[str, int]:
        """Those of the chosen channels among a segment's names."""
        columns = list(dict.fromkeys(channel.rpartition("\0")[0] for channel in self.channels))
        places = locate(Request(columns), names) if columns else {}
        return {f"{column}\0{channel}": place for column in places for channel, place in enumerate(places[column])}

    def _begin_segment(self, cells: list[str]) -> None:
        names = [_unescaped(cell) for cell in cells]
        earlier = self._segment
        if earlier is None:
            self._choose_columns(names)
        if earlier is not None and earlier.names == names:
            channels = earlier.channels
        else:
            channels = self._places(names)
            numbers = {place for place in channels.values() if names[place] != _COMMENT}
            self._ragged = RaggedRows(names, set(channels.values()), numbers, "\t", self._request)
        if list(channels) != self.channels:
            raise InputError("its segments have different channels. Save each kind in a file of its own.")
        # A comment has no times of its own, and goes by the first channel's.
        places = [1 if names[place] == _COMMENT else place for place in channels.values()]
        clocks = [self._clock(names, place) for place in places]
        number = earlier.number + 1 if earlier else 1
        self._earlier = earlier if earlier and earlier.count else self._earlier
        self._segment = _Segment(number, names, self._settings, channels, clocks, _stamp(self._settings))

    def _offset(self, segment: _Segment, first_time: float) -> float:
        """A segment's times go on from those before it, or count from its own date and time."""
        earlier = self._earlier
        if earlier is None or earlier.first_time is None:
            return 0.0
        offset = earlier.offset
        if first_time <= earlier.first_time and segment.stamp is not None and earlier.stamp is not None:
            offset += segment.stamp - earlier.stamp
        pace = next(iter(earlier.clocks), None)
        if isinstance(pace, _Pace):  # a rounded Delta_X would leave a gap, or an overlap, between two segments
            due = earlier.offset + earlier.first_time + earlier.count * pace.delta
            if abs(first_time + offset - due) <= earlier.count * min(pace.rounding, _MOST_ROUNDING * pace.delta):
                return due - first_time
        return offset

    def _time(self, segment: _Segment, clock: int | _Pace, line: int, cells: list[str]) -> float:
        if isinstance(clock, _Pace):
            time = clock.start + segment.count * clock.delta
        else:
            written = cells[clock] if clock < len(cells) else ""
            try:
                time = float(written.replace(",", "."))
            except ValueError:
                raise InputError(
                    f'line {line} has {X_VALUE} = "{brief(written)}", which is not a number. Mend it.'
                ) from None
        if segment.first_time is None:
            segment.first_time = time
            segment.offset = self._offset(segment, time)
        return time + segment.offset

    def _data_rows(self, segment: _Segment, line: int, cells: list[str]) -> Iterator[_Row]:
        """One for each time that the line's channels have."""
        values = [cells[place] if place < len(cells) else "" for place in segment.channels.values()]
        if not any(segment.clocks):  # all are timed by the first column
            yield _Row(line, segment.number, self._time(segment, 0, line, cells), [*values])
        else:
            by_time: dict[float, list[str | None]] = {}
            for channel, (value, clock) in enumerate(zip(values, segment.clocks, strict=False)):
                if value.strip():  # a channel with fewer samples than another ends early
                    time = self._time(segment, clock, line, cells)
                    by_time.setdefault(time, [None] * len(values))[channel] = value
            for time, sampled in by_time.items():
                yield _Row(line, segment.number, time, sampled)
        segment.count += 1

    def _note_setting(self, cells: list[str]) -> None:
        if cells[0] == X_VALUE:
            self._begin_segment(cells)
        elif cells[0] == "***End_of_Header***" and not self._file_settings:
            self._file_settings = self._settings
            self._settings = {}
        else:
            if self._segment and self._segment.settings is self._settings:
                self._settings = {}
            self._settings[cells[0]] = cells

    def rows(self, path: Path) -> Iterator[_Row]:
        is_special = False
        text = "\n"
        for line, text in enumerate(lines_of(read_blocks(path)), 1):
            if (line == 1 and text.startswith("LabVIEW Measurement,")) or text.startswith("Separator,"):
                self._separator = ","
            cells = text.rstrip("\r\n").split(self._separator)
            if cells[0] in ("***Start_Special***", "***End_Special***"):
                is_special = cells[0] == "***Start_Special***"
            elif is_special or not "".join(cells).strip():
                continue
            elif _SETTING.match(cells[0]):
                self._note_setting(cells)
            elif self._segment and self._ragged and self._segment.settings is self._settings:
                self._ragged.note([(line, cells)])
                yield from self._data_rows(self._segment, line, cells)
            elif self._segment:
                raise InputError(f"line {line} is a row of numbers inside a header. Check the line before it.")
        if self._segment and self._segment.settings is not self._settings:
            self._request.losses.lacks_end = True
            self._request.warnings.append("it ends inside a segment's header, so it was cut off.")
        if self._ragged:
            self._ragged.check_the_end(is_ended=text[-1] in "\r\n")


def _channel(name: str, cells: Sequence[str | None]) -> pl.Series:
    """LabVIEW never groups thousands, so a comma in a number is its decimal mark."""
    text = pl.Series(name, cells, pl.String).str.strip_chars().replace("", None)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else text


def read_labview(path: Path, request: Request) -> Iterator[pl.DataFrame]:
    reader = _Reader(request)
    rows = reader.rows(path)
    while batch := list(islice(rows, CELLS_AT_ONCE // (len(request.columns) or 16) + 1)):
        lines, segments, times, cells = zip(*batch, strict=True)
        series = [pl.Series(LINE, lines, pl.Int64)]
        series += [pl.Series(f"{column}\0{0}", times, pl.Float64) for column in reader.time_columns]
        series += [pl.Series(f"{column}\0{0}", segments, pl.Int64) for column in reader.segment_columns]
        series += map(_channel, reader.channels, zip(*cells, strict=True))
        yield pl.DataFrame(series)
