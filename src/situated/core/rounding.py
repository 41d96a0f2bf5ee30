"""Rounding a number so that it is short to write."""


def round_to_digits(value: float, digits: int) -> float:
    """Round to some significant digits."""
    return float(f"{value:.{digits}g}")
