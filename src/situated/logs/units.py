"""The unit of a log's times: as declared, as the column's name gives it, or as only one clock could have counted."""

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
_EPOCH_SECONDS = (9e8, 4.2e9)
"""The years 1998 to 2103."""
_USUAL_STRIDES = (1e-4, 120.0)
"""The seconds from row to row in any robot's log."""
_LARGEST_SECONDS = 1e11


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


def _undeclared(column: str, cause: str) -> InputError:
    return InputError(f'the unit of {column} is in doubt: {cause}. Declare log.time_unit, such as "s" or "ms".')


def _check_declared_seconds(column: str, unit: str, stride: float, layout: Layout) -> None:
    """`dt` and `max_gap` are seconds, but may have been written in the column's own unit."""
    for key, seconds in (("dt", layout.dt), ("max_gap", layout.max_gap)):
        if seconds and PER_SECOND[unit] > 1 and seconds >= stride / 2:
            raise _undeclared(column, f"it looks like {unit}, but so does log.{key} = {seconds:g}, which is in seconds")


def unit_of(column: str, times: pl.Series, layout: Layout) -> str:
    """That of a column whose first `times` these are. It raises `InputError` where the signs disagree."""
    if "time_unit" in layout.model_fields_set:
        return layout.time_unit
    first = abs(times.drop_nulls()[0])
    named = named_unit(column)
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
