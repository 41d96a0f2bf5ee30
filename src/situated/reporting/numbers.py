"""Numbers as a report writes them. Rounding never makes a rate look perfect, or an interval look narrower."""

import math
from collections.abc import Mapping, Sequence

_MOST_WRITTEN_IN_FULL = 1e7
"""A number of this magnitude or more gets an exponent."""


def format_percent(rate: float | None) -> str:
    """Write a share as a percentage, or None as a dash.

    It has enough digits that only 1 is written as 100%, and only 0 as 0%.
    """
    if rate is None:
        return "-"
    if rate in (0, 1):
        return f"{rate:.0%}"
    points_from_an_end = 100 * min(rate, 1 - rate)
    digits = max(1, math.ceil(-math.log10(points_from_an_end)))
    return f"{rate:.{digits}%}"


def format_ends_outwards(interval: Sequence[float], *, as_percent: bool = True) -> tuple[str, str]:
    """Write the two ends of an interval, rounded outwards so that what is printed still covers.

    They have at least one decimal, and enough to show two significant figures of the interval's width.
    """
    factor = 100 if as_percent else 1
    low, high = (end * factor for end in interval)
    if math.isinf(high):
        low_text, _ = format_ends_outwards([low, low], as_percent=False)
        return low_text, "inf"
    width = 1 if high == low else high - low
    decimals = max(1, 1 - math.floor(math.log10(width)))
    scale = 10.0**decimals
    rounded_low = math.floor(low * scale) / scale
    rounded_high = math.ceil(high * scale) / scale
    unit = "%" if as_percent else ""
    return f"{rounded_low:z.10g}{unit}", f"{rounded_high:z.10g}{unit}"


def format_rate_interval(interval: Sequence[float]) -> str:
    """Write the interval of a rate, as in "96.3-100%"."""
    low, high = format_ends_outwards(interval)
    return f"{low}-{high}".replace("%", "", 1)


def format_points(difference: float) -> str:
    """Write a difference of rates in percentage points, without the unit."""
    return f"{100 * difference:z.3g}"


def format_points_interval(interval: Sequence[float]) -> str:
    """Write the interval of a difference of rates in percentage points, as in "-2.1 to 4.5"."""
    low, high = format_ends_outwards(interval)
    return f"{low} to {high}".replace("%", "")


def format_number(value: float | None, digits: int = 4) -> str:
    """Write a number to some significant digits, or as a whole number if it has more than those before the point.

    None is written as a dash.
    """
    if value is None:
        return "-"
    if 10**digits <= abs(value) < _MOST_WRITTEN_IN_FULL:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"  # Adding 0.0 turns -0.0 into 0.0.


def format_vector(values: Sequence[float] | None, symbols: Mapping[str, int], most: int = 6, digits: int = 4) -> str:
    """Write the channels of a signal with spaces between them.

    Args:
        values: The channels. None means that there was no such signal, and an empty list that it was not stored.
        symbols: The number that each symbol stands for. A value that has a symbol is written as that.
        most: How many channels to write. Dots stand for the rest.
        digits: The significant digits of each.
    """
    if values is None:
        return "none"
    if not values:
        return "(not stored)"
    names = {float(value): name for name, value in symbols.items()}
    texts = [names.get(value) or format_number(value, digits) for value in values[:most]]
    if len(values) > most:
        texts.append("...")
    return " ".join(texts)
