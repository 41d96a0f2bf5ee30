"""Times that are written as text: dates, times of day and durations."""

import polars as pl

_SECONDS = r"(?P<second>(?:[0-5]?\d|60)(?:[.,]\d+)?)"
_TIME_OF_DAY = rf"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d):{_SECONDS}"
_ZONE = r"(?:Z|UTC|(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
_DATE = r"(?P<date>\d{4}[-/]\d\d[-/]\d\d|\d\d-[A-Za-z]{3}-\d{4})"
"""Only those whose day cannot be taken for their month. The last is MATLAB's."""
_DATE_AND_TIME = rf"^{_DATE}[T ]{_TIME_OF_DAY} ?{_ZONE}$"
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y")
_ELAPSED = rf"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?P<hour>\d+):(?P<minute>[0-5]\d):{_SECONDS}$"
"""As pandas and Python write a timedelta, and as anyone writes a time of day."""
_MINUTES = r"^(?P<sign>-)?(?P<minute>\d+):(?P<second>[0-5]\d[.,]\d+)$"
"""Only with a fraction, since 12:30 may be hours and minutes."""
_ISO_DURATION = (
    r"^(?P<sign>-)?P(?:(?P<days>-?\d+)D)?T(?:(?P<hour>\d+)H)?(?:(?P<minute>\d+)M)?(?:(?P<second>\d+(?:\.\d+)?)S)?$"
)
_DAY, _HOUR, _MINUTE = 86_400, 3600, 60


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)


def _sign(name: str) -> pl.Expr:
    return pl.when(pl.col(name) == "-").then(-1).otherwise(1)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.extract_groups(pattern).struct.unnest()


def _since_1970(text: pl.Series) -> pl.Series:
    day = pl.coalesce(pl.col("date").str.to_date(form, strict=False) for form in _DATE_FORMATS).dt.epoch("s")
    zone = _sign("zone_sign") * (_HOUR * _number("zone_hours") + _MINUTE * _number("zone_minutes"))
    seconds = day + _HOUR * _number("hour") + _MINUTE * _number("minute") + _number("second") - zone
    return _parts(text, _DATE_AND_TIME).select(seconds).to_series()


def _duration(text: pl.Series, pattern: str) -> pl.Series:
    parts = _parts(text, pattern)
    lengths = {"days": _DAY, "hour": _HOUR, "minute": _MINUTE, "second": 1}
    seconds = pl.sum_horizontal(_number(name) * length for name, length in lengths.items() if name in parts.columns)
    has_matched = pl.any_horizontal(pl.all().is_not_null())
    return parts.select(pl.when(has_matched).then(_sign("sign") * seconds)).to_series()


def seconds_of(text: pl.Series) -> pl.Series:
    """The seconds that each cell stands for, and null where it is no such time."""
    seconds = _since_1970(text)
    for pattern in (_ELAPSED, _MINUTES, _ISO_DURATION):
        if seconds.null_count() > text.null_count():
            seconds = seconds.fill_null(_duration(text, pattern))
    return seconds
