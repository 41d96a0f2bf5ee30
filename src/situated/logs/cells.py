"""Cells as people write them, turned into numbers, flags, times and names. What is ambiguous is refused."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from situated.core.errors import InputError
from situated.core.text import truncate
from situated.logs.durations import parse_clock_times
from situated.logs.layout import Layout
from situated.logs.roles import Kind
from situated.logs.units import PER_SECOND, SECONDS_IN_A_DAY, decide_unit, parse_time_unit

BLANKS = ["", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "--", "\u2013", "\u2014", "?"]
YES = ["1", "1.0", "1,0", "true", "t", "yes", "y", "on", "wahr", "vrai", "verdadero"]
NO = ["0", "0.0", "0,0", "false", "f", "no", "n", "off", "falsch", "faux", "falso"]

_FLAG_OF_WORD = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
_NO_BREAK_SPACE = "[\u00a0\u202f]"
"""A no-break space looks like a space, so two names must not differ by it alone."""
_ESCAPED_FORMULA = r"^'(\s*[=+\-@])"
"""`export` puts an apostrophe before text that a spreadsheet would take for a formula."""
_MINUS_SIGN = "\u2212"
_SPACED_THOUSANDS = r"(\d)[ '\u00a0\u202f](\d{3})"
"""A space or an apostrophe between thousands, as in 1 234 or 1'234."""
_ONLY_A_POINT = r"^[^,]*\.[^,]*$"
"""A number with a point and no comma, as in 1.5."""
_POINT_AFTER_COMMA = r",.*\.\d*$"
"""A number such as 1,234.5, whose decimal mark is the point."""
_COMMA_AFTER_POINT = r"\..*,\d*$"
"""A number such as 1.234,5, whose decimal mark is the comma."""
_AMBIGUOUS_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}$"
"""A number such as 1,234, whose comma may be a decimal mark or may group thousands."""
_CLOCK_TIME_OR_DURATION = r":|^-?P\w*T"
"""A time with a colon, as in 13:05:59, or an ISO 8601 duration, as in PT1.5S."""
_ENDS_IN_A_WORD = r"\d\s*\p{L}+$"
_NUMBER_AND_UNIT = r"^(?P<number>.*[\d.])\s*(?P<unit>\p{L}+)$"
"""A quantity such as 0.01 sec."""

_WHICH_MARK = 'Say which is the decimal mark under [log]: decimal = "." or decimal = ",".'
_ANY_TIME = "a time such as 12.5, 12.5 sec, 13:05:59.25 or 2026-01-31T13:05:59.25"


def begins_a_run(rows: pl.DataFrame) -> pl.Series:
    """Whether each row differs from the one before it. The first row does."""
    differs = (pl.nth(place).ne_missing(pl.nth(place).shift()) for place in range(rows.width))
    return rows.select(pl.any_horizontal(pl.int_range(pl.len()) == 0, *differs)).to_series()


class _Written(NamedTuple):
    """Some cells of one column as the file has them, from which a refusal quotes."""

    column: str
    text: pl.Series
    lines: pl.Series

    def quote_first(self, is_chosen: pl.Series) -> str | None:
        """Say where the first chosen cell is and what it holds. None if no cell is chosen."""
        places = is_chosen.arg_true()
        if not len(places):
            return None
        return f'line {self.lines[places[0]]} has {self.column} = "{truncate(self.text[places[0]], 40)}"'

    def check_parsed(self, values: pl.Series, text: pl.Series, expected: str) -> None:
        """Refuse a cell of `text` that gave no value and is not blank. `expected` says what it should have been."""
        if not values.has_nulls():
            return
        is_unparsed = values.is_null() & ~text.str.to_lowercase().is_in(BLANKS)
        if quotation := self.quote_first(is_unparsed):
            raise InputError(f"{quotation}, which is not {expected}. Mend it, or leave the cell empty.")


def _temporal_to_seconds(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return cells.dt.epoch("us") / 1e6
    return cells.cast(pl.Duration("ns")).dt.total_nanoseconds() / 1e9


def _tidy_names(text: pl.Series) -> pl.Series:
    unescaped = text.str.replace(_ESCAPED_FORMULA, "$1")
    return unescaped.str.replace_all(_NO_BREAK_SPACE, " ").replace("", None)


def _seconds_in(unit: str) -> float | None:
    if unit in ("d", "day", "days"):
        return float(SECONDS_IN_A_DAY)
    if known_unit := parse_time_unit(unit):
        return 1 / PER_SECOND[known_unit]
    return None


def _normalise_marks(text: pl.Series, decimal: str) -> pl.Series:
    """Rewrite numbers that have this decimal mark with a point, and without the other mark between thousands."""
    group = "," if decimal == "." else "."
    # A number whose digits are in groups of three, as in 1,234,567.8.
    is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?$")
    ungrouped = text.str.replace_all(group, "", literal=True)
    # Where the other mark does not group thousands, the cell must fail to parse.
    spoilt = text.str.replace(group, "!", literal=True)
    return ungrouped.zip_with(is_grouped, spoilt).str.replace(",", ".", literal=True)


class CellReader:
    """Reads one file's cells. Call `check_marks` after the last, since it takes all of them to tell the decimal mark.

    Args:
        layout: The log's keys.
        warnings: The list to which it adds its own.
        units: The units that the file states, by column. The file's reader may fill them in later.
    """

    def __init__(self, layout: Layout, warnings: list[str], units: Mapping[str, str] | None = None) -> None:
        self._layout = layout
        self._warnings = warnings
        self._units = {} if units is None else units
        self._per_second: float | None = None
        """How many units of the file's times make a second, once the first of them have shown that."""
        self._first_point: str | None = None
        """A quotation of the first cell with a decimal point."""
        self._first_comma: str | None = None
        """A quotation of the first cell with a decimal comma."""
        self._first_ambiguous: str | None = None
        """A quotation of the first cell whose comma may be a decimal mark or may group thousands."""

    def read(self, column: str, kind: Kind, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Read some cells of one channel as values of a kind.

        Args:
            column: The column's name.
            kind: What to read the cells as.
            cells: The cells, of whatever type the format gives.
            lines: The line of each cell.

        Returns:
            Strings, booleans or floats, with null for a blank. Times are in seconds.

        Raises:
            InputError: If a cell is neither blank nor of that kind.
        """
        if kind == "time" and cells.dtype.is_temporal():
            return _temporal_to_seconds(cells)
        if kind in ("number", "vector", "time") and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            values = cells.cast(pl.Float64).fill_nan(None)
            self._note_fraction(column, values, lines)
            if kind == "time":
                return self._to_seconds(column, values)
            return values
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise InputError(f'"{column}" holds {cells.dtype}, which is not a value or a list of numbers.')
        if kind in ("text", "flag"):
            is_new = begins_a_run(cells.to_frame())
            if 2 * is_new.sum() < len(cells):  # it is quicker to read each run of equal cells once
                run_values = self.read(column, kind, cells.filter(is_new), lines.filter(is_new))
                return run_values.gather(is_new.cum_sum() - 1)

        written = _Written(column, cells.cast(pl.String).str.strip_chars(), lines)
        if kind == "text":
            return _tidy_names(written.text)
        if kind == "flag":
            return self._parse_flags(written)
        if kind == "time":
            return self._parse_times(written)
        return self._parse_numbers(written.text, written)

    def check_marks(self, remedy: str = _WHICH_MARK) -> None:
        """Refuse a file whose cells have both decimal marks, or leave open which they have."""
        with_a_comma = self._first_comma or self._first_ambiguous
        if self._first_point and with_a_comma:
            raise InputError(f"{self._first_point}, and {with_a_comma}. {remedy}")
        if self._first_ambiguous and not self._first_comma:
            raise InputError(
                f"{self._first_ambiguous}, whose comma may be a decimal mark or may group thousands. {remedy}"
            )

    def _note_fraction(self, column: str, values: pl.Series, lines: pl.Series) -> None:
        """Count a fraction that the format's reader has already parsed as a cell with a decimal point."""
        if self._first_point is not None:
            return
        places = (values != values.round()).arg_true()
        if len(places):
            self._first_point = f'line {lines[places[0]]} has {column} = "{values[places[0]]:g}"'

    def _parse_flags(self, written: _Written) -> pl.Series:
        # A spreadsheet may have written 1 as 1.00 or 1,00.
        words = written.text.str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
        flags = words.replace_strict(_FLAG_OF_WORD, default=None, return_dtype=pl.Boolean)
        written.check_parsed(flags, written.text, "1 or 0, true or false, or yes or no")
        if self._layout.blank_is_no:
            return flags.fill_null(False)
        return flags

    def _parse_numbers(self, text: pl.Series, written: _Written) -> pl.Series:
        """Parse the numbers in `text`, which is the `written` cells or the part of each that is a number."""
        decimal = self._layout.decimal
        if decimal is None and self._first_point is None:
            self._first_point = written.quote_first(text.str.contains(_ONLY_A_POINT))

        plain = text
        if decimal == "," or text.cast(pl.Float64, strict=False).null_count() > text.null_count():
            plain = text.str.replace(_MINUS_SIGN, "-").str.replace_all(_SPACED_THOUSANDS, "$1$2")
            plain = _normalise_marks(plain, decimal) if decimal else self._normalise_unknown_marks(plain, written)

        values = plain.cast(pl.Float64, strict=False)
        expected = f"a number with a decimal mark of {decimal}" if decimal else "a number"
        written.check_parsed(values, text, expected)
        return values.fill_nan(None)

    def _normalise_unknown_marks(self, text: pl.Series, written: _Written) -> pl.Series:
        """Rewrite numbers with a decimal point, and note which marks they had.

        A number with both marks says itself which is which. A lone comma is taken as a decimal mark, and
        `check_marks` refuses the file if that stays in doubt.
        """
        has_comma = text.str.contains(",", literal=True)
        ends_with_point = text.str.contains(_POINT_AFTER_COMMA)
        ends_with_comma = text.str.contains(_COMMA_AFTER_POINT)
        is_ambiguous = text.str.contains(_AMBIGUOUS_COMMA)
        if self._first_point is None:
            self._first_point = written.quote_first(ends_with_point)
        if self._first_comma is None:
            self._first_comma = written.quote_first(has_comma & ~is_ambiguous & ~ends_with_point)
        if self._first_ambiguous is None:
            self._first_ambiguous = written.quote_first(is_ambiguous)

        with_one_mark = text.str.replace(",", ".", literal=True)
        others = _normalise_marks(text, ",").zip_with(ends_with_comma, with_one_mark)
        return _normalise_marks(text, ".").zip_with(ends_with_point, others)

    def _parse_times(self, written: _Written) -> pl.Series:
        text = written.text
        if text.str.contains(_CLOCK_TIME_OR_DURATION).any():
            seconds = parse_clock_times(text)
            others = text.set(seconds.is_not_null(), None)
            seconds = seconds.fill_null(self._parse_quantities(others, written))
            written.check_parsed(seconds, text, _ANY_TIME)
            return seconds
        if text.str.contains(_ENDS_IN_A_WORD).any():
            seconds = self._parse_quantities(text, written)
            if seconds.count():
                written.check_parsed(seconds, text, "a number with a unit, as the other times are")
                return seconds
        return self._to_seconds(written.column, self._parse_numbers(text, written))

    def _parse_quantities(self, text: pl.Series, written: _Written) -> pl.Series:
        """Give the seconds in cells such as MATLAB's `0.01 sec`, and null for any others."""
        parts = text.str.extract_groups(_NUMBER_AND_UNIT).struct.unnest()
        seconds_in_unit = {}
        for unit in parts["unit"].drop_nulls().unique():
            if length := _seconds_in(unit):
                seconds_in_unit[unit] = length
        if not seconds_in_unit:
            return pl.Series([None] * len(text), dtype=pl.Float64)
        scales = parts["unit"].replace_strict(seconds_in_unit, default=None, return_dtype=pl.Float64)
        numbers = parts.select(pl.when(scales.is_not_null()).then("number")).to_series()
        return self._parse_numbers(numbers, written) * scales

    def _to_seconds(self, column: str, times: pl.Series) -> pl.Series:
        """Convert bare numbers to seconds. The first that are finite decide the unit for the whole file."""
        if self._per_second is None and times.is_finite().any():
            under_its_name = self._units.get(column, "")
            unit = decide_unit(column, times.filter(times.is_finite()), self._layout, under_its_name)
            self._per_second = PER_SECOND[unit]
            if unit not in (self._layout.time_unit, parse_time_unit(under_its_name)):
                self._warnings.append(f"{column} was read as {unit}, since log.time_unit is not declared.")
        if self._per_second is None or self._per_second == 1:
            return times
        return times / self._per_second
