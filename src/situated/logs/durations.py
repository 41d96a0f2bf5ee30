"""Times that are written as text: dates, times of day and durations."""

import polars as pl

from situated.logs.units import SECONDS_IN_A_DAY

_SECONDS = r"(?P<second>(?:[0-5]?\d|60)(?:[.,]\d+)?)"
_TIME_OF_DAY = rf"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d):{_SECONDS}"
_ZONE = r"(?:Z|UTC|(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
"""An optional time zone: Z, UTC, or an offset such as +01:00."""
_DATE = r"(?P<date>\d{4}[-/]\d\d[-/]\d\d|\d\d-[A-Za-z]{3}-\d{4})"
"""The dates whose day cannot be taken for their month. The last form is MATLAB's."""
_DATE_AND_TIME = rf"^{_DATE}[T ]{_TIME_OF_DAY} ?{_ZONE}$"
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y")
_ELAPSED = rf"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?P<hour>\d+):(?P<minute>[0-5]\d):{_SECONDS}$"
"""A timedelta as pandas and Python write it, or a time of day."""
_MINUTES = r"^(?P<sign>-)?(?P<minute>\d+):(?P<second>[0-5]\d[.,]\d+)$"
"""Minutes and seconds, as in 12:30.5. They need a fraction, since 12:30 may be hours and minutes."""
# An ISO 8601 duration, such as P1DT2H3M4.5S.
_ISO_DURATION = (
    r"^(?P<sign>-)?P(?:(?P<days>-?\d+)D)?T(?:(?P<hour>\d+)H)?(?:(?P<minute>\d+)M)?(?:(?P<second>\d+(?:\.\d+)?)S)?$"
)
_HOUR_S = 3600
_MINUTE_S = 60
_SECONDS_IN_PART = {"days": SECONDS_IN_A_DAY, "hour": _HOUR_S, "minute": _MINUTE_S, "second": 1}


def _extract_parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    """Give a column for each named group of the pattern, which is null where a cell does not match."""
    return text.str.extract_groups(pattern).struct.unnest()


def _number_in(part: str) -> pl.Expr:
    return pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)


def _sign_in(part: str) -> pl.Expr:
    return pl.when(pl.col(part) == "-").then(-1).otherwise(1)


def _parse_dates(text: pl.Series) -> pl.Series:
    """Give the seconds since 1970 of each cell that holds a date and a time, and null for the others."""
    date = pl.coalesce(pl.col("date").str.to_date(form, strict=False) for form in _DATE_FORMATS)
    local = date.dt.epoch("s") + _HOUR_S * _number_in("hour") + _MINUTE_S * _number_in("minute") + _number_in("second")
    zone = _sign_in("zone_sign") * (_HOUR_S * _number_in("zone_hours") + _MINUTE_S * _number_in("zone_minutes"))
    return _extract_parts(text, _DATE_AND_TIME).select(local - zone).to_series()


def _parse_durations(text: pl.Series, pattern: str) -> pl.Series:
    """Give the seconds of each cell that matches the pattern, and null for the others."""
    parts = _extract_parts(text, pattern)
    seconds = pl.sum_horizontal(
        _number_in(part) * length for part, length in _SECONDS_IN_PART.items() if part in parts.columns
    )
    has_matched = pl.any_horizontal(pl.all().is_not_null())
    return parts.select(pl.when(has_matched).then(_sign_in("sign") * seconds)).to_series()


def parse_clock_times(text: pl.Series) -> pl.Series:
    """Give the seconds that each cell stands for, and null where it is no date, time of day or duration."""
    seconds = _parse_dates(text)
    for pattern in (_ELAPSED, _MINUTES, _ISO_DURATION):
        if seconds.null_count() > text.null_count():
            seconds = seconds.fill_null(_parse_durations(text, pattern))
    return seconds
