"""What the headers of a LabVIEW measurement file say of its times. The file has a header, and so may each segment."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from situated.core.errors import InputError

X_VALUE = "X_Value"
"""The name of a column of times."""
FIRST_CHANNEL = 1
"""The place of the first channel, and of the value of a setting that is not of one channel."""

_DATE_AND_TIME = re.compile(r"(\d{4})/(\d\d)/(\d\d) (\d\d?):(\d\d):(\d\d(?:\.\d*)?)")
_ARBITRARY_DAY = datetime(2000, 1, 1)


class Pace(NamedTuple):
    """The times that a header gives for a channel, in seconds."""

    start: float
    delta: float
    rounding: float
    """By how much the `delta` may be out, given the digits with which it is written."""


ChannelClock = int | Pace
"""Where a channel's times come from: the place of the column that holds them, or how to work them out."""


class Settings:
    """The lines of one header, by their first cell. A channel's setting is in that channel's place."""

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._lines

    def add(self, cells: list[str]) -> None:
        self._lines[cells[0]] = cells

    def get(self, key: str, place: int = FIRST_CHANNEL) -> str:
        """Give a setting with any decimal comma as a point, or "" if the header lacks it."""
        cells = self._lines.get(key, [])
        if place >= len(cells):
            return ""
        return cells[place].strip().replace(",", ".")

    def read_pace(self, place: int = FIRST_CHANNEL) -> Pace | None:
        """Read a channel's X0 and Delta_X, if they are numbers."""
        try:
            delta = Decimal(self.get("Delta_X", place))
            last_digit = 10.0 ** int(delta.as_tuple().exponent)
            return Pace(start=float(self.get("X0", place) or 0), delta=float(delta), rounding=last_digit / 2)
        except (InvalidOperation, ValueError, OverflowError):
            return None

    def read_stamp(self) -> float | None:
        """Read the seconds, from no particular day, at which a segment began. None without a valid date and time."""
        parts = _DATE_AND_TIME.fullmatch(f"{self.get('Date')} {self.get('Time')}")
        if not parts:
            return None
        *whole_parts, seconds = parts.groups()
        try:
            year, month, day, hour, minute = map(int, whole_parts)
            return (datetime(year, month, day, hour, minute) - _ARBITRARY_DAY).total_seconds() + float(seconds)
        except ValueError:
            return None


def choose_clock(of_file: Settings, of_segment: Settings, names: Sequence[str], place: int) -> ChannelClock:
    """Work out where the times come from, for the channel in this place among a segment's `names`."""
    x_columns = of_file.get("X_Columns")
    if x_columns == "Multi":
        return max(earlier for earlier in range(place + 1) if names[earlier] == X_VALUE)

    pace = of_segment.read_pace(place)
    first_pace = of_segment.read_pace()
    if x_columns == "No":
        if pace is not None:
            return pace
        if first_pace is not None:
            return first_pace
        raise InputError("it has no X values, and its header gives no Delta_X. Save it with an X column.")

    # One column of times holds only for the first channel, and for those that are sampled as it is.
    is_waveform = of_segment.get("Samples", place) not in ("", "0", "1")
    if is_waveform and pace and first_pace and (pace.start, pace.delta) != (first_pace.start, first_pace.delta):
        return pace
    return 0


def find_time_unit(of_file: Settings, of_segment: Settings) -> str:
    """Find the unit of the X values, which is "samples" where they are no times."""
    if of_segment.get("X_Dimension") not in ("", "Time"):
        return "samples"
    # Values that were written one at a time, with no time of their own, get a Delta_X of 1.
    pace = of_segment.read_pace()
    is_one_at_a_time = of_segment.get("Samples") == "1" and pace is not None and pace.delta == 1
    has_no_times = of_file.get("X_Columns") == "No" and of_file.get("Multi_Headings") == "No"
    if is_one_at_a_time and has_no_times:
        return "samples"
    return of_segment.get("X_Unit_Label") or "s"
