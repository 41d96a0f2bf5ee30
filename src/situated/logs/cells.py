"""Cells as people write them, turned into numbers, flags, times and names. What is ambiguous is refused."""

from collections.abc import Mapping

import polars as pl

from situated.core.errors import InputError
from situated.core.text import brief
from situated.logs.durations import seconds_of
from situated.logs.layout import Kind, Layout
from situated.logs.units import PER_SECOND, SECONDS_IN_A_DAY, time_unit, unit_of

BLANKS = ["", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "--", "\u2013", "\u2014", "?"]
YES = ["1", "1.0", "1,0", "true", "t", "yes", "y", "on", "wahr", "vrai", "verdadero"]
NO = ["0", "0.0", "0,0", "false", "f", "no", "n", "off", "falsch", "faux", "falso"]
_NO_BREAK_SPACE = "[\u00a0\u202f]"
"""It looks like a space, so it must not make two names of one."""
_WITH_A_UNIT = r"^(?P<number>.*[\d.])\s*(?P<unit>\p{L}+)$"
_WHICH_MARK = 'Say which is the decimal mark under [log]: decimal = "." or decimal = ",".'
_TIMES = "a time such as 12.5, 12.5 sec, 13:05:59.25 or 2026-01-31T13:05:59.25"


def begins_a_run(rows: pl.DataFrame) -> pl.Series:
    """Whether each row differs from the one before it."""
    differs = (pl.nth(place).ne_missing(pl.nth(place).shift()) for place in range(rows.width))
    return rows.select(pl.any_horizontal(pl.int_range(pl.len()) == 0, *differs)).to_series()


def _seconds_in(unit: str) -> float | None:
    if unit in ("d", "day", "days"):
        return SECONDS_IN_A_DAY
    known = time_unit(unit)
    return 1 / PER_SECOND[known] if known else None


class Cells:
    """Reads one file's cells. Which mark is the decimal one can be settled only once all have been seen."""

    def __init__(self, layout: Layout, warnings: list[str], units: Mapping[str, str] | None = None) -> None:
        """`units` are those that the file states, by column. Its reader may fill them in later."""
        self._layout, self._warnings = layout, warnings
        self._units = {} if units is None else units
        self._per_second: float | None = None
        self._marks: dict[str, str] = {}
        """Where a decimal point, a decimal comma, and a comma that may group thousands, were first seen."""

    def read(self, column: str, kind: Kind, cells: pl.Series, lines: pl.Series) -> pl.Series:
        self._column, self._lines = column, lines
        if kind == "time" and cells.dtype.is_temporal():
            return (
                cells.dt.epoch("us") / 1e6
                if isinstance(cells.dtype, pl.Datetime | pl.Date)
                else cells.cast(pl.Duration("ns")).dt.total_nanoseconds() / 1e9
            )
        if kind in ("number", "vector", "time") and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            values = cells.cast(pl.Float64).fill_nan(None)
            if "point" not in self._marks and len(places := (values != values.round()).arg_true()):
                self._marks["point"] = f'line {lines[places[0]]} has {column} = "{values[places[0]]:g}"'
            return self._seconds(values) if kind == "time" else values
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise InputError(f'"{column}" holds {cells.dtype}, which is not a value or a list of numbers.')
        if kind in ("text", "flag") and 2 * (is_new := begins_a_run(cells.to_frame())).sum() < len(cells):
            once = self.read(column, kind, cells.filter(is_new), lines.filter(is_new))
            return once.gather(is_new.cum_sum() - 1)
        self._text = text = cells.cast(pl.String).str.strip_chars()
        if kind == "text":  # `export` puts an apostrophe before a formula
            return text.str.replace(r"^'(\s*[=+\-@])", "$1").str.replace_all(_NO_BREAK_SPACE, " ").replace("", None)
        return self._flags(text) if kind == "flag" else self._times(text) if kind == "time" else self._numbers(text)

    def _seconds(self, times: pl.Series) -> pl.Series:
        if self._per_second is None and times.is_finite().any():
            unit = unit_of(self._column, times.filter(times.is_finite()), self._layout, self._units.get(self._column))
            self._per_second = PER_SECOND[unit]
            if unit not in (self._layout.time_unit, time_unit(self._units.get(self._column, ""))):
                self._warnings.append(f"{self._column} was read as {unit}, since log.time_unit is not declared.")
        return times if self._per_second in (None, 1) else times / self._per_second

    def _first(self, chosen: pl.Series) -> str | None:
        places = chosen.arg_true()
        return (
            f'line {self._lines[places[0]]} has {self._column} = "{brief(self._text[places[0]], 40)}"'
            if len(places)
            else None
        )

    def _checked(self, values: pl.Series, text: pl.Series, wanted: str) -> pl.Series:
        if values.has_nulls() and (place := self._first(values.is_null() & ~text.str.to_lowercase().is_in(BLANKS))):
            raise InputError(f"{place}, which is not {wanted}. Mend it, or leave the cell empty.")
        return values

    def _flags(self, text: pl.Series) -> pl.Series:
        words = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
        plain = text.str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
        flags = self._checked(
            plain.replace_strict(words, default=None, return_dtype=pl.Boolean),
            text,
            "1 or 0, true or false, or yes or no",
        )
        return flags.fill_null(False) if self._layout.blank_is_no else flags

    def _numbers(self, text: pl.Series) -> pl.Series:
        decimal, plain = self._layout.decimal, text
        if (
            decimal is None
            and "point" not in self._marks
            and (place := self._first(text.str.contains(r"^[^,]*\.[^,]*$")))
        ):
            self._marks["point"] = place
        if decimal == "," or text.cast(pl.Float64, strict=False).null_count() > text.null_count():
            plain = text.str.replace("\u2212", "-").str.replace_all(r"(\d)[ '\u00a0\u202f](\d{3})", "$1$2")
            plain = self._without_groups(plain, decimal) if decimal else self._with_a_point(plain)
        values = self._checked(
            plain.cast(pl.Float64, strict=False),
            text,
            f"a number{f' with a decimal mark of {decimal}' if decimal else ''}",
        )
        return values.fill_nan(None)

    def _without_groups(self, text: pl.Series, decimal: str) -> pl.Series:
        group = "," if decimal == "." else "."
        is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?$")
        whole = text.str.replace_all(group, "", literal=True).zip_with(
            is_grouped, text.str.replace(group, "!", literal=True)
        )
        return whole.str.replace(",", ".", literal=True)

    def _with_a_point(self, text: pl.Series) -> pl.Series:
        """A number with both marks says itself which is which."""
        has_comma = text.str.contains(",", literal=True)
        ends_with_point, ends_with_comma = (text.str.contains(pattern) for pattern in (r",.*\.\d*$", r"\..*,\d*$"))
        may_group = text.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$")
        for mark, chosen in (
            ("point", ends_with_point),
            ("comma", has_comma & ~may_group & ~ends_with_point),
            ("either", may_group),
        ):
            if mark not in self._marks and (place := self._first(chosen)):
                self._marks[mark] = place
        plain = self._without_groups(text, ",").zip_with(ends_with_comma, text.str.replace(",", ".", literal=True))
        return self._without_groups(text, ".").zip_with(ends_with_point, plain)

    def _times(self, text: pl.Series) -> pl.Series:
        if text.str.contains(r":|^-?P\w*T").any():
            seconds = seconds_of(text)
            others = text.set(seconds.is_not_null(), None)
            return self._checked(seconds.fill_null(self._quantities(others)), text, _TIMES)
        if text.str.contains(r"\d\s*\p{L}+$").any() and (seconds := self._quantities(text)).count():
            return self._checked(seconds, text, "a number with a unit, as the other times are")
        return self._seconds(self._numbers(text))

    def _quantities(self, text: pl.Series) -> pl.Series:
        """The seconds in cells such as MATLAB's `0.01 sec`, and null for any others."""
        parts = text.str.extract_groups(_WITH_A_UNIT).struct.unnest()
        lengths = {unit: _seconds_in(unit) for unit in parts["unit"].drop_nulls().unique()}
        known = {unit: float(length) for unit, length in lengths.items() if length}
        if not known:
            return pl.Series([None] * len(text), dtype=pl.Float64)
        scales = parts["unit"].replace_strict(known, default=None, return_dtype=pl.Float64)
        numbers = parts.select(pl.when(scales.is_not_null()).then("number")).to_series()
        return self._numbers(numbers) * scales

    def check_marks(self, remedy: str = _WHICH_MARK) -> None:
        marks = self._marks
        if "point" in marks and (other := marks.get("comma") or marks.get("either")):
            raise InputError(f"{marks['point']}, and {other}. {remedy}")
        if "either" in marks and "comma" not in marks:
            raise InputError(f"{marks['either']}, whose comma may be a decimal mark or may group thousands. {remedy}")
