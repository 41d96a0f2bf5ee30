"""A built-in fault, before it is fitted to a study's own stack."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """One parameter of the stack, and the way in which a scan moves it."""

    name: str
    path: str
    ends: tuple[float, float]
    """The value at which it is harmless, and the furthest that it is taken."""
    unit: str
    expected: float | None
    """The level that the controller must tolerate in service, if there is a rule of thumb."""
    reason: str | None
    """Where the expected level comes from."""
    others: Mapping[str, Any] = {}
    """The stage's other keys."""


def two_digits(value: float) -> float:
    """Round to two significant digits, as suits a rule of thumb."""
    return float(f"{value:.2g}")


def two_sided(
    name: str,
    path: str,
    *,
    harmless: float,
    furthest: tuple[float, float],
    expected: tuple[float, float],
    unit: str,
    reason: str,
    sides: tuple[str, str] = ("low", "high"),
    **others: Any,
) -> Iterator[Entry]:
    """Give a fault for each direction in which a parameter can be wrong. Each pair has the lower side first."""
    for side, end, level in zip(sides, furthest, expected, strict=True):
        yield Entry(f"{name}-{side}", path, (harmless, end), unit, level, reason, others)
