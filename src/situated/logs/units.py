"""The unit of a log's times: as declared, as the file gives it, or as only one clock could have counted."""

import re

import polars as pl

from situated.core.errors import InputError
from situated.logs.layout import Layout
from situated.logs.periods import period_of_column

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / 3600}
"""The units in which a log's times can be, and how many of each make a second."""
SECONDS_IN_A_DAY = 86_400

_SPELLINGS = {
    "ms": r"ms|msecs?|millis?|millise[ck]\w*",
    "us": r"[u\u00b5\u03bc](s|secs?)|micros?|mi[ck]rose[ck]\w*",
    "ns": r"ns|nsecs?|nanos?|nanose[ck]\w*",
    "min": r"mins?|minut\w*",
    "h": r"h|hrs?|hours?",
    "s": r"s|secs?|seconds?|sekunden?",
}
"""Each unit's spellings. Seconds come last, so that a name such as `milli seconds` goes by its prefix."""
# The units that help to recognise a row of units: symbols with any SI prefix, and then words in any letter case.
_OTHER_UNITS = (
    r"[pnu\u00b5\u03bcmcdkhMG]?(s|V|A|W|N|Nm|J|m|g|Hz|Pa|T|L|l|rad|bar|Ah|Wh|[Oo]hms?|\u03a9)|K|C|F|%|dB[mV]?|[\u00b0\u00ba][CF]?"
    r"|(?i:(milli|kilo|centi)?(volts?|amps?|amperes?|watts?|newtons?|met(er|re)s?)|deg ?[cf]?|degrees?|radians?|celsius"
    r"|kelvin|rpm|rev|psi|in|ft|lbf?|mph|percent|counts?|ticks?|samples?|sequence|d|days?|frequency)"
)
_ONE_UNIT = rf"({_OTHER_UNITS}|(?i:{'|'.join(_SPELLINGS.values())}))(\^?-?[23]|\^?-1|[\u00b2\u00b3])?"
"""One unit with any power, such as `s^2`."""
_UNIT = re.compile(rf"(1/)?{_ONE_UNIT}([/*.\u00b7 -]{_ONE_UNIT}){{0,3}}")
"""A product or a quotient of up to four units, such as `rad/s`."""
_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)[\])]")
"""Text in round or square brackets, as in `(s)` or `[ms]`."""
_SCALED = re.compile(r"[x*]? ?(?!1 ?[^\d\s.,e/^])\d[\d.,e^/*-]* ?([^\W\d_]+)")
"""A unit with a factor other than 1, such as `10 ms` or `0.1 s`. The group is the bare unit."""
_TIME_NAME = re.compile(r"(?i)[%_]*(t|time\w*|\w*stamp|secs?|seconds?|zeit|millis|micros|elapsed\w*)(\W.*|_[mun]?s)?")
"""A common name for times, such as `t`, `%time` or `stamp`, perhaps followed by a unit."""
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\bt)(?=[A-Z])")
"""Where the words of `timeMs` or `tMs` meet. A unit such as `mS` is left whole."""
_TIME_PREFIX = re.compile(r"^(timestamp|stamp|time|elapsed)(?=..)")
"""A word for time that is run together with a unit, as in `timems`."""

_EARLIEST_EPOCH_S = 9e8
_LATEST_EPOCH_S = 4.2e9
"""Counted from 1970, these are the years 1998 and 2103."""
_SHORTEST_PERIOD_S = 1e-4
_LONGEST_PERIOD_S = 120.0
"""The rows of any robot's log come at a period between these."""
_LARGEST_SECONDS = 1e11
"""No clock reads more seconds than this."""
_DT_TOLERANCE = 2
"""A declared `dt` bears a unit out if the rows' period is within this factor of it."""
_DECLARE = 'Declare log.time_unit, such as "s" or "ms".'


def names_a_time(column: str) -> bool:
    """Whether a column's name is one that is commonly given to times."""
    return bool(_TIME_NAME.fullmatch(column.strip()))


def is_unit(cell: str) -> bool:
    """Whether a cell is a well-known unit, such as `rad/s` or `Volt`, or anything in brackets."""
    return bool(_BRACKETS.fullmatch(cell.strip()) or _UNIT.fullmatch(cell.strip()))


def _without_brackets(cell: str) -> str:
    if bracketed := _BRACKETS.fullmatch(cell.strip()):
        return bracketed[1].strip()
    return cell.strip()


def _find_spelt_unit(words: list[str]) -> str | None:
    for unit, spelling in _SPELLINGS.items():
        if any(re.fullmatch(spelling, word) for word in words):
            return unit
    return None


def parse_time_unit(cell: str) -> str | None:
    """Give the key of `PER_SECOND` that a cell such as `[ms]` or `Second` stands for, if any."""
    return _find_spelt_unit([_without_brackets(cell).lower()])


def _find_unit_in_name(name: str) -> str | None:
    """Find the unit in a name such as `time_ms`, `timeMs`, `Time (milli seconds)` or `ms_since_boot`."""
    spaced = _CAMEL_CASE_BREAK.sub(" ", name)
    words = re.findall(r"[^\W\d_]+", spaced.lower())
    return _find_spelt_unit([_TIME_PREFIX.sub("", word) for word in words])


def find_epoch_unit(time: float) -> str | None:
    """Find the unit in which a time would be a date of our era, counted from 1970."""
    for unit in ("s", "ms", "us", "ns"):
        if _EARLIEST_EPOCH_S < time / PER_SECOND[unit] < _LATEST_EPOCH_S:
            return unit
    return None


def _doubt_about(column: str, cause: str, remedy: str = _DECLARE) -> InputError:
    return InputError(f"the unit of {column} is in doubt: {cause}. {remedy}")


def _is_unusable(unit: str) -> bool:
    """Whether it is a unit, such as `days` or `10 ms`, but none in which a log's times can be."""
    if scaled := _SCALED.fullmatch(unit):
        return bool(parse_time_unit(scaled[1]))
    return bool(_UNIT.fullmatch(unit)) and not parse_time_unit(unit)


def find_stated_unit(column: str, under_its_name: str | None, remedy: str = _DECLARE) -> str | None:
    """Find the unit that a file gives for a column of times, in its name or in a row of units.

    Args:
        column: The column's name.
        under_its_name: Its cell in the file's row of units, if there is one.
        remedy: The sentence with which a refusal ends.

    Raises:
        InputError: If the unit is none that times can be in, or the name and the row disagree.
    """
    below = _without_brackets(under_its_name or "")
    for unit in (below, *_BRACKETS.findall(column)):
        if _is_unusable(unit.strip()):
            raise _doubt_about(column, f'the file gives it as "{unit}"', remedy)
    in_the_name = _find_unit_in_name(column)
    if ":" in below:  # a format such as hh:mm:ss is no unit
        return in_the_name
    in_the_row = _find_unit_in_name(below)
    if in_the_name and in_the_row and in_the_name != in_the_row:
        raise _doubt_about(column, f"its name says {in_the_name}, and the row of units {in_the_row}", remedy)
    return in_the_row or in_the_name


def _check_declared_seconds(column: str, unit: str, period: float, layout: Layout) -> None:
    """Refuse a `dt` or a `max_gap` that seems to be written in the column's own unit, as its `period` is."""
    for key, seconds in (("dt", layout.dt), ("max_gap", layout.max_gap)):
        if seconds and PER_SECOND[unit] > 1 and seconds >= period / 2:
            raise _doubt_about(
                column, f"it looks like {unit}, but so does log.{key} = {seconds:g}, which is in seconds"
            )


def decide_unit(column: str, times: pl.Series, layout: Layout, under_its_name: str | None = None) -> str:
    """Decide the unit of a column of times.

    Args:
        column: The column's name.
        times: Its first values, as they are written.
        layout: The log's keys. A declared `time_unit` stands, whatever the file says.
        under_its_name: Its cell in the file's row of units, if there is one.

    Raises:
        InputError: If the column's name, its values and the declared `dt` or `max_gap` leave the unit in doubt.
    """
    if "time_unit" in layout.model_fields_set:
        return layout.time_unit
    first = abs(times.drop_nulls()[0])
    stated_unit = find_stated_unit(column, under_its_name)
    epoch_unit = find_epoch_unit(first)
    if not stated_unit and not epoch_unit and first > _LARGEST_SECONDS:
        raise _doubt_about(column, f"no clock reads {first:.3g} seconds")
    unit = stated_unit or epoch_unit or "s"

    period = period_of_column(times)
    if period is None:
        return unit
    _check_declared_seconds(column, unit, period, layout)
    period_s = period / PER_SECOND[unit]
    if stated_unit and epoch_unit in (None, stated_unit):
        return unit
    if layout.dt and 1 / _DT_TOLERANCE < period_s / layout.dt < _DT_TOLERANCE:
        return unit
    is_too_fast = epoch_unit not in (None, unit) and period_s < _SHORTEST_PERIOD_S
    if period_s > _LONGEST_PERIOD_S or is_too_fast:
        raise _doubt_about(column, f"read as {unit}, its rows would be {period_s:.3g} s apart")
    return unit
