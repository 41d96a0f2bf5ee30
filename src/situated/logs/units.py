"""The unit of a log's times: as declared, as the file gives it, or as only one clock could have counted."""

import re

import polars as pl

from situated.core.errors import InputError
from situated.logs.layout import Layout

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / 3600}
_SPELLINGS = {
    "ms": r"ms|msecs?|millis?|millise[ck]\w*",
    "us": r"[u\u00b5\u03bc](s|secs?)|micros?|mi[ck]rose[ck]\w*",
    "ns": r"ns|nsecs?|nanos?|nanose[ck]\w*",
    "min": r"mins?|minut\w*",
    "h": r"h|hrs?|hours?",
    "s": r"s|secs?|seconds?|sekunden?",
}
SECONDS_IN_A_DAY = 86_400
_OTHER_UNITS = (
    r"[pnu\u00b5\u03bcmcdkhMG]?(s|V|A|W|N|Nm|J|m|g|Hz|Pa|T|L|l|rad|bar|Ah|Wh|[Oo]hms?|\u03a9)|K|C|F|%|dB[mV]?|[\u00b0\u00ba][CF]?"
    r"|(?i:(milli|kilo|centi)?(volts?|amps?|amperes?|watts?|newtons?|met(er|re)s?)|deg ?[cf]?|degrees?|radians?|celsius"
    r"|kelvin|rpm|rev|psi|in|ft|lbf?|mph|percent|counts?|ticks?|samples?|sequence|d|days?|frequency)"
)
_ONE_UNIT = rf"({_OTHER_UNITS}|(?i:{'|'.join(_SPELLINGS.values())}))(\^?-?[23]|\^?-1|[\u00b2\u00b3])?"
_UNIT = re.compile(rf"(1/)?{_ONE_UNIT}([/*.\u00b7 -]{_ONE_UNIT}){{0,3}}")
_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)[\])]")
_SCALED = re.compile(r"[x*]? ?(?!1 ?[^\d\s.,e/^])\d[\d.,e^/*-]* ?([^\W\d_]+)")
"""A unit such as `10 ms` or `0.1 s`."""
_TIME_NAME = re.compile(r"(?i)[%_]*(t|time\w*|\w*stamp|secs?|seconds?|zeit|millis|micros|elapsed\w*)(\W.*|_[mun]?s)?")
_EPOCH_SECONDS = (9e8, 4.2e9)
"""The years 1998 to 2103."""
_USUAL_STRIDES = (1e-4, 120.0)
"""The seconds from row to row in any robot's log."""
_LARGEST_SECONDS = 1e11
_DECLARE = 'Declare log.time_unit, such as "s" or "ms".'


def names_a_time(column: str) -> bool:
    return bool(_TIME_NAME.fullmatch(column.strip()))


def _without_brackets(cell: str) -> str:
    bracketed = _BRACKETS.fullmatch(cell.strip())
    return (bracketed[1] if bracketed else cell).strip()


def is_unit(cell: str) -> bool:
    """Whether it is a well-known unit, such as `rad/s` or `Volt`, or anything in brackets."""
    return bool(_BRACKETS.fullmatch(cell.strip()) or _UNIT.fullmatch(cell.strip()))


def time_unit(cell: str) -> str | None:
    """The key of `PER_SECOND` that a cell such as `[ms]` or `Second` stands for."""
    word = _without_brackets(cell).lower()
    return next((unit for unit, spelling in _SPELLINGS.items() if re.fullmatch(spelling, word)), None)


def named_unit(column: str) -> str | None:
    """The unit in a name such as `time_ms`, `timeMs`, `Time (milli seconds)` or `ms_since_boot`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=\bt)(?=[A-Z])", " ", column)
    words = re.findall(r"[^\W\d_]+", spaced.lower())
    bare = [re.sub(r"^(timestamp|stamp|time|elapsed)(?=..)", "", word) for word in words]
    for unit, spelling in _SPELLINGS.items():
        if any(re.fullmatch(spelling, word) for word in bare):
            return unit
    return None


def epoch_unit(time: float) -> str | None:
    """The unit in which it would be a date of our era, counted from 1970."""
    earliest, latest = _EPOCH_SECONDS
    return next((unit for unit in ("s", "ms", "us", "ns") if earliest < time / PER_SECOND[unit] < latest), None)


def usual_stride(times: pl.Series) -> float | None:
    strides = times.drop_nulls().diff()
    median = strides.filter(strides > 0).median()
    return median if isinstance(median, float) else None


def _undeclared(column: str, cause: str, remedy: str = _DECLARE) -> InputError:
    return InputError(f"the unit of {column} is in doubt: {cause}. {remedy}")


def _is_unusable(unit: str) -> bool:
    """Whether it is a unit, such as `days` or `10 ms`, but none in which a log's times can be."""
    scaled = _SCALED.fullmatch(unit)
    return bool(time_unit(scaled[1]) if scaled else _UNIT.fullmatch(unit) and not time_unit(unit))


def stated_unit(column: str, under_its_name: str | None, remedy: str = _DECLARE) -> str | None:
    """The unit that the file gives for a column of times, in its name or in a row of units."""
    below = _without_brackets(under_its_name or "")
    for unit in (below, *_BRACKETS.findall(column)):
        if _is_unusable(unit.strip()):
            raise _undeclared(column, f'the file gives it as "{unit}"', remedy)
    in_the_name, in_the_row = named_unit(column), named_unit(below) if ":" not in below else None
    if in_the_name and in_the_row and in_the_name != in_the_row:
        raise _undeclared(column, f"its name says {in_the_name}, and the row of units {in_the_row}", remedy)
    return in_the_row or in_the_name


def _check_declared_seconds(column: str, unit: str, stride: float, layout: Layout) -> None:
    """`dt` and `max_gap` are seconds, but may have been written in the column's own unit."""
    for key, seconds in (("dt", layout.dt), ("max_gap", layout.max_gap)):
        if seconds and PER_SECOND[unit] > 1 and seconds >= stride / 2:
            raise _undeclared(column, f"it looks like {unit}, but so does log.{key} = {seconds:g}, which is in seconds")


def unit_of(column: str, times: pl.Series, layout: Layout, under_its_name: str | None = None) -> str:
    """That of a column whose first `times` these are. It raises `InputError` where the signs disagree."""
    if "time_unit" in layout.model_fields_set:
        return layout.time_unit
    first = abs(times.drop_nulls()[0])
    named = stated_unit(column, under_its_name)
    dated = epoch_unit(first)
    unit = named or dated or "s"
    if not named and not dated and first > _LARGEST_SECONDS:
        raise _undeclared(column, f"no clock reads {first:.3g} seconds")
    if (stride := usual_stride(times)) is None:
        return unit
    _check_declared_seconds(column, unit, stride, layout)
    seconds = stride / PER_SECOND[unit]
    shortest, longest = _USUAL_STRIDES
    is_borne_out = (named and dated in (None, named)) or (layout.dt and 0.5 < seconds / layout.dt < 2)
    if not is_borne_out and (seconds > longest or (dated and unit != dated and seconds < shortest)):
        raise _undeclared(column, f"read as {unit}, its rows would be {seconds:.3g} s apart")
    return unit
