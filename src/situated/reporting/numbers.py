"""Figures as a report writes them."""

import math
from collections.abc import Mapping, Sequence


def percent(rate: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if rate is None:
        return "-"
    if rate in (0, 1):
        return f"{rate:.0%}"
    digits = max(1, math.ceil(-math.log10(100 * min(rate, 1 - rate))))
    return f"{rate:.{digits}%}"


def outward(interval: Sequence[float], *, as_percent: bool = True) -> tuple[str, str]:
    """Rounded outwards, so that what is printed still covers."""
    low, high = (value * (100 if as_percent else 1) for value in interval)
    if math.isinf(high):
        return outward([low, low], as_percent=False)[0], "inf"
    scale = 10.0 ** max(1, 1 - math.floor(math.log10(high - low or 1)))
    unit = "%" if as_percent else ""
    return f"{math.floor(low * scale) / scale:z.10g}{unit}", f"{math.ceil(high * scale) / scale:z.10g}{unit}"


def bounds(interval: Sequence[float]) -> str:
    return "-".join(outward(interval)).replace("%", "", 1)


def points(difference: float) -> str:
    """A difference of rates, in percentage points."""
    return f"{100 * difference:z.3g}"


def point_range(interval: Sequence[float]) -> str:
    return " to ".join(outward(interval)).replace("%", "")


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value + 0.0:.{digits}g}"


def vector(values: Sequence[float] | None, symbols: Mapping[str, int], most: int = 6, digits: int = 4) -> str:
    if not values:
        return "none" if values is None else "(not stored)"
    names = {float(value): name for name, value in symbols.items()}
    shown = [names.get(value) or number(value, digits) for value in values[:most]]
    return " ".join(shown) + (" ..." if len(values) > most else "")
